//! Access tokens and who holds them.
//!
//! Invariant: only digests are kept, and no message quotes the file, where any word may be a misplaced secret.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::limits::Allowance;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Calls tools and looks at the dashboard.
    Agent,
    /// Also answers and steers in the dashboard.
    Approver,
    /// Only looks.
    Viewer,
}

pub(super) struct Holder {
    /// Only a file names its tokens.
    pub(super) name: Option<String>,
    pub(super) role: Role,
    pub(super) has_token: bool,
    pub(super) allowance: Allowance,
}

pub struct Tokens {
    holders: Vec<([u8; 32], Arc<Holder>)>,
    /// Who every caller is, on a server that asks for no token.
    anonymous: Option<Arc<Holder>>,
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Approver => "approver",
            Self::Viewer => "viewer",
        }
    }
}

impl Holder {
    fn new(name: Option<String>, role: Role) -> Arc<Self> {
        Arc::new(Self { name, role, has_token: true, allowance: Allowance::default() })
    }
}

impl Tokens {
    pub fn open() -> Self {
        let anyone = Holder { name: None, role: Role::Approver, has_token: false, allowance: Allowance::default() };
        Self { holders: Vec::new(), anonymous: Some(Arc::new(anyone)) }
    }

    pub fn shared(token: &str) -> Result<Self> {
        Ok(Self { holders: vec![(checked_digest(token)?, Holder::new(None, Role::Approver))], anonymous: None })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display();
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the tokens in {file}"))?;
        let mut tokens = Self { holders: Vec::new(), anonymous: None };
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            tokens.add(line).with_context(|| format!("{file}, line {number}"))?;
        }
        ensure!(tokens.has_roles(), "{file} holds no token. Add a line `NAME ROLE TOKEN` for each");
        Ok(tokens)
    }

    fn add(&mut self, line: &str) -> Result<()> {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let (name, role, token) = match words.as_slice() {
            [] => return Ok(()),
            [name @ .., role, token] if !name.is_empty() => (name.join(" "), role.to_lowercase(), token),
            _ => bail!("write `NAME ROLE TOKEN`, with spaces between them. A `#` after a space starts a comment"),
        };
        let role = [Role::Agent, Role::Approver, Role::Viewer].into_iter().find(|known| known.name() == role);
        let role = role.context("the role must be agent, approver or viewer. Write `NAME ROLE TOKEN`")?;
        let digest = checked_digest(token)?;
        ensure!(self.holder(Some(token)).is_none(), "an earlier line has the same token. Give each its own");
        self.holders.push((digest, Holder::new(Some(name), role)));
        Ok(())
    }

    pub(super) fn is_open(&self) -> bool {
        self.anonymous.is_some()
    }

    pub(super) fn has_roles(&self) -> bool {
        self.holders.iter().any(|(_, holder)| holder.name.is_some())
    }

    pub(super) fn are_several(&self) -> bool {
        self.holders.len() > 1
    }

    /// Compares with every token, in constant time.
    pub(super) fn holder(&self, token: Option<&str>) -> Option<&Arc<Holder>> {
        let Some(offered) = token.map(Sha256::digest) else { return self.anonymous.as_ref() };
        self.holders.iter().fold(self.anonymous.as_ref(), |found, (digest, holder)| {
            if digest.ct_eq(&offered[..]).into() { Some(holder) } else { found }
        })
    }
}

fn checked_digest(token: &str) -> Result<[u8; 32]> {
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'".contains(&byte)),
        "a token is ASCII, with no spaces or quotes. `openssl rand -hex 32` makes one"
    );
    Ok(Sha256::digest(token).into())
}
