//! A question in the terminal: how it is shown, and what a typed line means.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use console::style;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::getpgrp;
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use workflow_engine::questions::{Decision, Question};
use workflow_engine::{Decider, Offer, duration_text};

use super::lines::{dim, quoted};
use crate::terminal::{one_line, printable};

const FIRST_LINES: usize = 30;
const DOCUMENT_BYTES: u64 = 1 << 20;
const WHOLE_DOCUMENT: &str = "?";

pub(super) struct Asking {
    question: Question,
    document: Option<PathBuf>,
    /// The option that has been chosen, and still needs its note.
    chosen: Option<String>,
    pub(super) has_begun: bool,
}

/// What came of a typed line.
pub(super) enum Typed {
    Answer(Decision),
    /// These lines are shown, and then the prompt again.
    Again(Vec<String>),
}

impl Asking {
    pub(super) fn new(question: Question, planning_folder: &Path) -> Self {
        let document = question.document.as_ref().map(|name| planning_folder.join(name));
        Self { question, document, chosen: None, has_begun: false }
    }

    pub(super) fn is_about(&self, checkpoint: &str) -> bool {
        self.question.checkpoint == checkpoint
    }

    /// The document comes first, so that the question and its options are what stays on the screen.
    pub(super) fn lines(&self, can_ask: bool, default_in_ms: Option<u64>) -> Vec<String> {
        let Question { checkpoint, message, options, evidence, default_option, .. } = &self.question;
        let mut lines =
            vec![String::new(), format!("{} {}", style('?').cyan().bold(), style(one_line(checkpoint)).bold())];
        let document = self.document_lines();
        if !document.is_empty() {
            lines.extend(document.iter().take(FIRST_LINES).cloned());
            let (more, how) =
                (document.len().saturating_sub(FIRST_LINES), if can_ask { ". Type ? for all" } else { "" });
            lines.extend((more > 0).then(|| dim(format!("  … {more} more lines{how}"))));
            lines.push(String::new());
        }
        lines.extend(printable(message).lines().map(|line| format!("  {line}").trim_end().to_owned()));
        lines.extend((!evidence.is_empty()).then(String::new));
        lines.extend(evidence.iter().map(|line| format!("  * {}", one_line(line))));
        lines.push(String::new());
        for (index, Offer { id, label, description, .. }) in options.iter().enumerate() {
            let description =
                description.as_ref().map(|text| dim(format!(" — {}", one_line(text)))).unwrap_or_default();
            let number = if can_ask { format!("{}.", index + 1) } else { "-".to_owned() };
            lines.push(format!("  {number} {}: {}{description}", style(one_line(id)).bold(), one_line(label)));
        }
        if let Some((option, millis)) = default_option.as_ref().zip(default_in_ms) {
            let holding = if can_ask { ", unless you press Enter" } else { "" };
            lines.push(dim(format!("  In {}, `{}` is taken{holding}.", duration_text(millis), one_line(option))));
        }
        lines
    }

    fn document_lines(&self) -> Vec<String> {
        // Opening a pipe would wait for ever.
        let file = self.document.as_ref().filter(|path| path.is_file()).and_then(|path| std::fs::File::open(path).ok());
        let mut bytes = Vec::new();
        let _ = file.map(|file| file.take(DOCUMENT_BYTES).read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).lines().map(quoted).collect()
    }

    pub(super) fn prompt(&self) -> String {
        match &self.chosen {
            Some(option) => format!("Your note for `{}` (or Enter to choose again): ", one_line(option)),
            None => "Your choice, or CHOICE: NOTE > ".to_owned(),
        }
    }

    pub(super) fn read(&mut self, typed: &str) -> Typed {
        self.has_begun = true;
        let typed = typed.trim();
        let (option, note) = match self.chosen.take() {
            _ if typed.is_empty() => return Typed::Again(Vec::new()),
            Some(option) => (option, typed),
            None if typed == WHOLE_DOCUMENT => return Typed::Again(self.document_lines()),
            None => match self.choice_in(typed) {
                Some((offer, "")) if offer.needs_note => {
                    self.chosen = Some(offer.id.clone());
                    return Typed::Again(Vec::new());
                }
                Some((offer, note)) => (offer.id.clone(), note),
                None => {
                    let ids: Vec<_> = self.question.options.iter().map(|offer| one_line(&offer.id)).collect();
                    return Typed::Again(vec![format!(
                        "Type a number, or one of: {}. Put a colon before a note.",
                        ids.join(", ")
                    )]);
                }
            },
        };
        Typed::Answer(Decision { note: Some(note.to_owned()), ..Decision::new(option, Decider::User) })
    }

    /// The option that a line names, whole or by its first word, and the rest of the line.
    fn choice_in<'t>(&self, typed: &'t str) -> Option<(&Offer, &'t str)> {
        let named = |name: &str| {
            let by_number = || self.question.options.get(name.parse::<usize>().ok()?.checked_sub(1)?);
            self.question.option(self.question.option_meant(name)).ok().or_else(by_number)
        };
        let (first, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let name = first.trim_end_matches(['.', ':', ',']);
        // "Cancel button should stay" and "1 more thing" choose nothing.
        let is_meant = |offer: &&Offer| offer.needs_note || name != first;
        let by_first_word = || Some((named(name).filter(is_meant)?, rest.trim()));
        named(typed).map(|offer| (offer, "")).or_else(by_first_word)
    }
}

/// A process in the background would be suspended for touching the terminal.
pub(super) fn is_in_background() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|foreground| foreground != getpgrp())
}

/// Whatever was typed before a question was shown is no answer to it.
pub(super) fn discard_typing() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

/// The lines that have been entered, without waiting for any. A paste may be several. It is empty at the end of input.
pub(super) fn entered() -> Option<String> {
    let (stdin, mut bytes, mut line) = (io::stdin(), None::<Vec<u8>>, [0; 4096]);
    while poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default())).is_ok_and(|ready| ready > 0) {
        let length = rustix::io::read(&stdin, &mut line).unwrap_or_default();
        bytes.get_or_insert_default().extend(&line[..length]);
        if length == 0 {
            break;
        }
    }
    Some(String::from_utf8_lossy(&bytes?).into_owned())
}
