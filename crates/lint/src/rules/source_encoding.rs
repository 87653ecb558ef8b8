use std::collections::HashSet;

use workflow_syntax::Span;

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "source-encoding",
    summary: "Every definition is readable text.",
    explanation: "A file that cannot be read is missing from the corpus. One with control characters loads, but `grep`\n\
        and `git diff` may treat it as binary.",
    checks: &[UNREADABLE, CONTROL],
    run,
};

pub(super) const UNREADABLE: Check = Check::error(
    "unreadable-file",
    "a file is not UTF-8, is too large, may not be read, or is a link out of the corpus",
    "make it a readable UTF-8 file inside the corpus",
);
const CONTROL: Check = Check::error(
    "control-character",
    "a file has a control character other than tab and line ends",
    "delete it, or write it as an escape",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    for fault in context.corpus.sources.iter().filter_map(|(_, file)| file.as_ref().err()) {
        report.add_fault(&UNREADABLE, fault);
    }
    for file in context.corpus.sources.files().filter(|_| context.runs(&RULE, &CONTROL)) {
        let mut seen = HashSet::new();
        for (at, byte) in file.text.bytes().enumerate() {
            if byte.is_ascii_control() && !matches!(byte, b'\t' | b'\n') && seen.insert(byte) {
                let code = format!("0x{byte:02X}");
                report.add(&CONTROL, (file, Span::new(at, at + 1)), &code, format!("control character {code}"));
            }
        }
    }
}
