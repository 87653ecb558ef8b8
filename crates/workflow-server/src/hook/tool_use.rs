//! What a call to one of a client's own tools would do.

use super::event::Call;

pub(crate) const EDIT_TOOLS: [&str; 7] =
    ["Write", "Edit", "MultiEdit", "NotebookEdit", "apply_patch", "write_file", "replace"];
pub(crate) const SHELL_TOOLS: [&str; 2] = ["Bash", "run_shell_command"];

const PATCH_OPENING: &str = "*** Begin Patch";
const PATCH_HEADINGS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
/// What may stand next to a word with no space between.
const SHELL_MARKS: [char; 6] = [';', '&', '|', '(', ')', '`'];

impl Call<'_> {
    pub(super) fn edited_paths(&self) -> Vec<&str> {
        let is_edit = EDIT_TOOLS.contains(&self.tool);
        // Codex takes a patch through its shell too.
        let patch =
            self.argument(&["command"]).filter(|text| is_edit || (self.is_shell() && text.contains(PATCH_OPENING)));
        let lines = patch.into_iter().flat_map(str::lines);
        let patched = lines.filter_map(|line| PATCH_HEADINGS.iter().find_map(|heading| line.strip_prefix(heading)));
        patched.map(str::trim).chain(self.argument(&["file_path", "notebook_path"]).filter(|_| is_edit)).collect()
    }

    /// The command of ours in a shell's text that speaks for the user, if there is one.
    pub(super) fn users_command(&self) -> Option<&'static str> {
        users_command_in(self.argument(&["command"]).filter(|_| self.is_shell())?)
    }

    fn is_shell(&self) -> bool {
        SHELL_TOOLS.contains(&self.tool)
    }
}

fn users_command_in(script: &str) -> Option<&'static str> {
    script.replace("\\\n", " ").lines().find_map(|line| {
        let words = shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect());
        let is_script_flag = |flag: &str| flag.starts_with('-') && flag.ends_with('c');
        let inner = words.windows(3).filter(|words| words[0].ends_with("sh") && is_script_flag(&words[1]));
        let in_inner = inner.into_iter().find_map(|words| users_command_in(&words[2]));
        // A mark ends a command, which an empty word stands for here.
        let words: Vec<_> = words.iter().flat_map(|word| word.split(SHELL_MARKS)).collect();
        in_inner.or_else(|| words.split(|word| word.is_empty()).find_map(users_command_among))
    })
}

fn users_command_among(words: &[&str]) -> Option<&'static str> {
    let program = words.iter().position(|word| word.rsplit('/').next() == Some(env!("CARGO_PKG_NAME")))?;
    let arguments = &words[program + 1..];
    let mut after_runs = arguments.iter().skip_while(|word| **word != "runs");
    match arguments.contains(&"runs") {
        true => after_runs.any(|word| *word == "answer").then_some("runs answer"),
        false => arguments.contains(&"allow").then_some("allow"),
    }
}
