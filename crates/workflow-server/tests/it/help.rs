use crate::project::{Project, assert_has};

#[test]
fn help_gives_examples() {
    for command in [
        "add",
        "allow",
        "completions",
        "connect",
        "dashboard",
        "graph",
        "hook",
        "init",
        "new",
        "profile",
        "report",
        "runs",
        "test",
    ] {
        assert_has(&Project::new().run(&[command, "--help"]), &["Examples:", &format!("  workflow-server {command} ")]);
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert_has(&Project::new().run(&["completions", shell]), &["workflow-server", "connect", "dry-run"]);
    }
}
