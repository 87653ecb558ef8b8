//! What to call in a guided run where the definitions name a classic tool.

use workflow_corpus::Profile;
use workflow_delivery::Composer;

/// The words of a reply that the workflow's author wrote. A request or a value that names a tool gives no order.
#[derive(Default)]
pub(crate) struct Authored(String);

impl Authored {
    pub(crate) fn add(&mut self, text: &str) {
        self.0.push_str(text);
        self.0.push('\n');
    }

    /// Takes all that `write` adds to the reply as the author's.
    pub(crate) fn record<'c, T>(
        &mut self,
        composer: &mut Composer<'c>,
        write: impl FnOnce(&mut Composer<'c>) -> T,
    ) -> T {
        let start = composer.text().len();
        let result = write(composer);
        self.add(&composer.text()[start..]);
        result
    }

    pub(crate) fn write_stand_ins(&self, composer: &mut Composer<'_>, profile: &Profile, run: &str) {
        for stand_in in profile.stand_ins {
            let named: Vec<_> = stand_in.tools.iter().copied().filter(|tool| self.names(tool)).collect();
            if !named.is_empty() {
                composer.line(format!("In place of {}: {}.", named.join(", "), stand_in.instead.replace("{run}", run)));
            }
        }
    }

    fn names(&self, tool: &str) -> bool {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        self.0.match_indices(tool).any(|(at, _)| {
            let (before, after) = (&self.0[..at], &self.0[at + tool.len()..]);
            // Clients put a server's name before its tools, as in `mcp__server__tool`.
            (!before.ends_with(is_in_word) || before.ends_with("__")) && !after.starts_with(is_in_word)
        })
    }
}
