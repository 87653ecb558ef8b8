//! What a call to one of a client's own tools would do.

use super::event::Call;

pub(crate) const EDIT_TOOLS: [&str; 7] =
    ["Write", "Edit", "MultiEdit", "NotebookEdit", "apply_patch", "write_file", "replace"];
pub(crate) const SHELL_TOOLS: [&str; 2] = ["Bash", "run_shell_command"];

const PATCH_OPENING: &str = "*** Begin Patch";
const PATCH_HEADINGS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
/// What ends a command's words, with or without a space before it.
const SHELL_MARKS: [char; 7] = [';', '&', '|', '(', ')', '`', '>'];
/// What may stand before the program that a command runs, besides flags and variables.
const LAUNCHERS: [&str; 11] = ["command", "do", "else", "env", "exec", "if", "pipx", "run", "sudo", "then", "uvx"];

impl Call<'_> {
    pub(super) fn edited_paths(&self) -> Vec<&str> {
        let is_edit = EDIT_TOOLS.contains(&self.tool);
        // Codex takes a patch through its shell too. After a `cd`, its paths cannot be told.
        let patch = self
            .argument(&["command"])
            .filter(|text| is_edit || (self.is_shell() && text.contains(PATCH_OPENING) && !text.starts_with("cd ")));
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
        let given = words.windows(3).filter(|words| words[0].ends_with("sh") && is_script_flag(&words[1]));
        let substituted = words.iter().filter_map(|word| Some(word.split_once("$(")?.1));
        let mut inner = given.map(|words| words[2].as_str()).chain(substituted);
        inner
            .find_map(users_command_in)
            .or_else(|| commands(&words).iter().find_map(|words| users_command_among(words)))
    })
}

fn commands(words: &[String]) -> Vec<Vec<&str>> {
    let (mut commands, mut current) = (Vec::new(), Vec::new());
    for word in words {
        for (position, piece) in word.split(SHELL_MARKS).enumerate() {
            if position > 0 {
                commands.push(std::mem::take(&mut current));
            }
            current.extend(Some(piece).filter(|piece| !piece.is_empty()));
        }
    }
    commands.push(current);
    commands
}

fn users_command_among(words: &[&str]) -> Option<&'static str> {
    let is_preamble = |word: &&str| LAUNCHERS.contains(word) || word.starts_with('-') || word.contains('=');
    let (program, arguments) = words[words.iter().position(|word| !is_preamble(word))?..].split_first()?;
    let has = |word: &str| arguments.contains(&word);
    match program.rsplit('/').next() == Some(env!("CARGO_PKG_NAME")) && !has("--help") {
        true if has("runs") && has("answer") => Some("runs answer"),
        true if has("allow") && !has("--list") => Some("allow"),
        _ => None,
    }
}
