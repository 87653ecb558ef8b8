use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;
use workflow_checkout::settings_file::{FILE, commands, save_command};

use crate::support::mode;

fn project(settings: &str) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join(FILE), settings).unwrap();
    root
}

#[test]
fn the_first_command_makes_the_file() {
    let root = tempfile::tempdir().unwrap();
    assert!(commands(root.path()).unwrap().is_empty());
    save_command(root.path(), "checks", "make test").unwrap();
    assert_eq!(fs::read_to_string(root.path().join(FILE)).unwrap(), "[commands]\nchecks = \"make test\"\n");
}

#[test]
fn saving_keeps_the_rest_of_the_file() {
    for (before, after) in [
        ("# Ours\n[check]\nx  = 1 # why\n# end\n", "# Ours\n[check]\nx  = 1 # why\n# end\n\n[commands]\nb = \"2\"\n"),
        ("[commands]\na = '1' # why\n\n# next\n[check]\n", "[commands]\na = '1' # why\nb = \"2\"\n\n# next\n[check]\n"),
        ("\u{feff}[commands]\r\na = '1'\r\n", "\u{feff}[commands]\r\na = '1'\r\nb = \"2\"\r\n"),
        ("commands.a = '1'", "commands.a = '1'\ncommands.b = \"2\"\n"),
        ("# Only this", "# Only this\n\n[commands]\nb = \"2\"\n"),
    ] {
        let root = project(before);
        let file = root.path().join(FILE);
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        save_command(root.path(), "b", "2").unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), after);
        assert_eq!(mode(&file), 0o640);
    }
}

#[test]
fn any_text_is_read_back_exactly() {
    for settings in ["[commands]\r\n", "commands = { a = '1' }\n"] {
        let root = project(settings);
        for (name, text) in [("two lines", "a\nb\r\u{7f}"), ("quo.tes", r#"echo "it's" \ '''"#), ("é", "\u{1b}[2J")] {
            save_command(root.path(), name, text).unwrap();
            assert_eq!(commands(root.path()).unwrap()[name], text);
        }
    }
}

#[test]
fn an_entry_is_never_replaced() {
    let root = project("[commands]\nchecks = 'make test'\n");
    assert!(save_command(root.path(), "checks", "true").unwrap_err().contains("already has"));
    save_command(root.path(), "checks", "make test").unwrap();
    assert_eq!(fs::read_to_string(root.path().join(FILE)).unwrap(), "[commands]\nchecks = 'make test'\n");
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (settings, expected) in [
        ("[commands]\n\na = make test\n", "workflow-server.toml:3: "),
        ("[commands]\r\na = ' '\r\n", "workflow-server.toml:2: the command `a` should be text"),
        ("\u{feff}[commands]\na = ['x']\n", "workflow-server.toml:2: the command `a` should be text"),
        ("\ncommands = 1\n", "workflow-server.toml:2: `commands` should be a table"),
    ] {
        let root = project(settings);
        let message = commands(root.path()).unwrap_err();
        assert!(message.contains(expected), "{message}");
        assert_eq!(save_command(root.path(), "b", "2"), Err(message));
    }
}

#[test]
fn a_command_of_several_lines_is_the_same_whatever_the_files_line_ends() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("workflow-server.toml"), "[commands]\r\na = '''\r\nx\r\ny\r\n'''\r\n").unwrap();
    assert_eq!(commands(folder.path()).unwrap()["a"], "x\ny\n");
}
