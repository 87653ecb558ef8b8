//! From YAML trees to typed definitions, reporting every fault of a file at once.

pub(crate) mod activity;
mod branches;
mod command;
mod condition;
mod marks;
pub(crate) mod short;
mod step;
mod unknown_keys;
pub(crate) mod workflow;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use workflow_syntax::variables::type_name;
use workflow_syntax::yaml::{Kind, Member, Node};
use workflow_syntax::{Diagnostic, SourceFile, Span, clip, did_you_mean};

use crate::{Loaded, Spanned};

pub use unknown_keys::IgnoredKey;

/// Collects the faults of one file.
pub(crate) struct Faults<'a> {
    file: &'a Arc<SourceFile>,
    found: RefCell<Vec<Diagnostic>>,
    /// The keys that were looked up in each map.
    sought: RefCell<BTreeMap<Span, Vec<&'static str>>>,
    /// The maps whose unknown keys count as misplaced, not as ignored.
    strict_maps: RefCell<BTreeSet<Span>>,
    /// Unlike `found`, these do not keep the file from loading.
    misplaced: RefCell<Vec<Diagnostic>>,
}

impl<'a> Faults<'a> {
    /// Finding a line takes a scan of the file, so a file of nothing but faults must not report them all.
    const MAX: usize = 200;

    pub(crate) fn new(file: &'a Arc<SourceFile>) -> Self {
        Self {
            file,
            found: RefCell::default(),
            sought: RefCell::default(),
            strict_maps: RefCell::default(),
            misplaced: RefCell::default(),
        }
    }

    pub(crate) fn root(&'a self, node: &'a Node) -> Field<'a> {
        Field { faults: self, node, path: String::new() }
    }

    /// A reader that returns `None` has always recorded why.
    pub(crate) fn finish<T>(&self, lowered: Option<T>) -> Loaded<T> {
        let found = self.found.take();
        lowered.filter(|_| found.is_empty()).ok_or(found)
    }
}

/// A node, and the dotted path by which messages name it.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    faults: &'a Faults<'a>,
    pub(crate) node: &'a Node,
    path: String,
}

impl<'a> Field<'a> {
    pub(crate) fn fault<T>(&self, reason: impl AsRef<str>) -> Option<T> {
        self.fault_at(self.node.span, None, reason)
    }

    fn coded_fault<T>(&self, code: &'static str, reason: impl AsRef<str>) -> Option<T> {
        self.fault_at(self.node.span, Some(code), reason)
    }

    fn fault_at<T>(&self, span: Span, code: Option<&'static str>, reason: impl AsRef<str>) -> Option<T> {
        self.record(self.faults.file, span, code, reason.as_ref());
        None
    }

    /// A fault of this field that shows in another file.
    fn fault_in(&self, file: &SourceFile, span: Span, reason: impl AsRef<str>) {
        self.record(file, span, None, reason.as_ref());
    }

    fn record(&self, file: &SourceFile, span: Span, code: Option<&'static str>, reason: &str) {
        let mut found = self.faults.found.borrow_mut();
        if found.len() < Faults::MAX {
            let separator = if self.path.is_empty() { "" } else { ": " };
            found.push(Diagnostic { code, ..file.diagnostic(span, format!("{}{separator}{reason}", self.path)) });
        }
    }

    fn expected<T>(&self, what: &str) -> Option<T> {
        let found = match &self.node.kind {
            Kind::Map(_) => "a map".to_owned(),
            Kind::List(_) => "a list".to_owned(),
            Kind::Scalar(Value::Null) => "nothing".to_owned(),
            Kind::Scalar(value) => {
                let written = self.faults.file.text.get(self.node.span.range()).unwrap_or_default();
                format!("the {} {}", type_name(value), clip(written))
            }
        };
        self.fault(format!("expected {what}, found {found}"))
    }

    fn child(&self, name: impl std::fmt::Display, node: &'a Node) -> Self {
        let path = if self.path.is_empty() { name.to_string() } else { format!("{}.{name}", self.path) };
        Self { faults: self.faults, node, path }
    }

    fn spanned<T>(&self, value: T) -> Spanned<T> {
        Spanned { value, span: self.node.span }
    }

    fn members(&self) -> Option<&'a [Member]> {
        if let Kind::Map(members) = &self.node.kind {
            Some(members)
        } else {
            self.expected("a map of `key: value` lines")
        }
    }

    /// Checks for a map that has no keys but these.
    fn closed(&self, known: &[&str]) -> Option<()> {
        for member in self.members()?.iter().filter(|member| !known.contains(&member.key.as_str())) {
            let close = did_you_mean(&member.key, known);
            let hint = if close.is_empty() { format!(" Allowed here: {}.", known.join(", ")) } else { close };
            self.fault_at::<()>(member.key_span, None, format!("unknown key `{}`.{hint}", clip(&member.key)));
        }
        Some(())
    }

    pub(crate) fn get(&self, key: &'static str) -> Option<Self> {
        self.faults.sought.borrow_mut().entry(self.node.span).or_default().push(key);
        self.node.get(key).map(|node| self.child(key, node))
    }

    fn optional<T>(&self, key: &'static str, read: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        read(&self.get(key)?)
    }

    fn required<T>(&self, key: &'static str, read: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        match self.get(key) {
            Some(field) => read(&field),
            None => {
                let first_key = self.node.members().first().map_or(self.node.span, |member| member.key_span);
                self.child(key, self.node).fault_at(first_key, None, "this required key is missing")
            }
        }
    }

    fn optional_list<T>(&self, key: &'static str, read: impl FnMut(&Self) -> Option<T>) -> Vec<T> {
        self.optional(key, |field| field.list(0, read)).unwrap_or_default()
    }

    fn list<T>(&self, at_least: usize, mut read: impl FnMut(&Self) -> Option<T>) -> Option<Vec<T>> {
        let Kind::List(items) = &self.node.kind else { return self.expected("a list") };
        if items.len() < at_least {
            return self.fault(format!("needs at least {at_least} item{}", if at_least == 1 { "" } else { "s" }));
        }
        Some(items.iter().enumerate().filter_map(|(index, item)| read(&self.child(index, item))).collect())
    }

    fn entries<T, C: FromIterator<(String, T)>>(&self, read: impl Fn(&Self) -> Option<T>) -> Option<C> {
        let read =
            |member: &'a Member| Some((member.key.clone(), read(&self.child(clip(&member.key), &member.value))?));
        Some(self.members()?.iter().filter_map(read).collect())
    }

    fn string(&self) -> Option<String> {
        let is_bare_scalar = self.node.scalar().is_some_and(|value| !value.is_null());
        let text = self.node.as_str().map(str::to_owned);
        text.or_else(|| self.expected(if is_bare_scalar { "text in quotes" } else { "text" }))
    }

    fn filled_string(&self) -> Option<String> {
        let text = self.string()?;
        if text.trim().is_empty() { self.fault("is empty") } else { Some(text) }
    }

    fn spanned_string(&self) -> Option<Spanned<String>> {
        Some(self.spanned(self.string()?))
    }

    fn boolean(&self) -> Option<bool> {
        self.node.scalar().and_then(Value::as_bool).or_else(|| self.expected("true or false"))
    }

    fn integer(&self, at_least: u64) -> Option<u64> {
        let number = self.node.scalar().and_then(Value::as_u64).filter(|number| *number >= at_least);
        number.or_else(|| self.expected(&format!("a whole number of {at_least} or more")))
    }

    fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let chosen = choices.iter().find(|(name, _)| self.node.as_str() == Some(name)).map(|(_, value)| *value);
        let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        chosen.or_else(|| self.expected(&format!("one of {}", names())))
    }

    fn version(&self) -> Option<String> {
        let version = self.node.as_str().filter(|text| is_version(text)).map(str::to_owned);
        version.or_else(|| self.expected("a version of three numbers, such as 1.0.0"))
    }
}

pub(crate) fn is_version(text: &str) -> bool {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.split('.').count() == 3 && text.split('.').all(is_number)
}
