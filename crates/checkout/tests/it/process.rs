use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;
use workflow_checkout::process::{Ending, Finished, Spec, run};

use crate::support::{eventually, folder_of_helper, helper, mode};

/// Every process that the command then starts holds the named pipe open, for as long as it lives.
const HOLD_PIPE: &str = "exec 9>pipe";

fn spec(directory: &Path, text: &str) -> Spec {
    Spec {
        text: text.into(),
        directory: directory.into(),
        env: Vec::new(),
        hidden_env: Vec::new(),
        timeout: Duration::from_secs(300),
        log: directory.join("logs/step.log"),
    }
}

fn finish(spec: &Spec) -> Finished {
    run(spec, &mut || false)
}

fn run_text(text: &str) -> Finished {
    finish(&spec(tempfile::tempdir().unwrap().path(), text))
}

/// Returns a function that waits until nothing holds the pipe.
fn watch_pipe(directory: &Path) -> impl FnOnce() + use<> {
    assert_eq!(finish(&spec(directory, "mkfifo pipe")).ending, Ending::Exited(0));
    let (pipe, (closed, notice)) = (directory.join("pipe"), mpsc::channel());
    std::thread::spawn(move || closed.send(File::open(pipe).unwrap().read_to_end(&mut Vec::new()).unwrap()));
    move || {
        notice.recv_timeout(Duration::from_secs(60)).expect("a process was left behind");
    }
}

#[test]
fn a_command_gives_its_code_output_json_and_log() {
    let root = tempfile::tempdir().unwrap();
    let mut spec = spec(root.path(), r#"echo "[\"$GIVEN\", \"$CARGO_PKG_NAME\"]"; echo warning >&2; exit 3"#);
    spec.env.push(("GIVEN".into(), "$(false)".into()));
    assert_eq!(finish(&spec).stdout_json, Some(json!(["$(false)", "workflow-checkout"])));
    spec.hidden_env.push("CARGO_PKG_NAME".into());
    let finished = finish(&spec);
    assert_eq!(finished.ending, Ending::Exited(3));
    assert_eq!(finished.output, "[\"$(false)\", \"\"]\nwarning\n");
    assert!(finished.has_log);
    assert_eq!(fs::read_to_string(&spec.log).unwrap(), finished.output);
    assert_eq!(mode(&spec.log), 0o600);
    assert_eq!(fs::read_to_string(root.path().join("logs/.gitignore")).unwrap(), "*\n");
}

#[test]
fn odd_commands_end_clearly() {
    assert_eq!(run_text("cat").ending, Ending::Exited(0));
    assert_eq!(run_text("no-such-program-here").ending, Ending::Exited(127));
    assert_eq!(run_text("-x").ending, Ending::Exited(127));
    assert_eq!(run_text("kill 0").ending, Ending::Signalled(15));
    assert_eq!(run_text("kill -s KILL 0").ending, Ending::Signalled(9));
    assert_eq!(run_text(r"printf 'a\377b'").output, "a\u{fffd}b");
    assert_eq!(run_text("yes é | head -n 9000").output, "é\n".repeat(2_000));
}

#[test]
fn json_is_bounded() {
    let nested = |depth| run_text(&format!("echo '{}{}'", "[".repeat(depth), "]".repeat(depth))).stdout_json;
    assert!(nested(30).is_some());
    assert_eq!(nested(31), None);
    let padded = |bytes: usize| run_text(&format!("printf 1; yes '' | head -c {}", bytes - 1)).stdout_json;
    assert_eq!(padded(256 * 1024), Some(json!(1)));
    assert_eq!(padded(256 * 1024 + 1), None);
}

#[test]
fn what_cannot_start_says_why() {
    let root = tempfile::tempdir().unwrap();
    let with_value = |value: String| Spec { env: vec![("NOTES".into(), value)], ..spec(root.path(), "true") };
    for (spec, expected) in [
        (spec(&root.path().join("gone"), "true"), "gone does not exist"),
        (spec(root.path(), "a\0b"), "its text holds a NUL"),
        (with_value("a\0b".into()), "NOTES holds a NUL"),
        (with_value("a".repeat(8 << 20)), "NOTES is too long"),
    ] {
        let ending = finish(&spec).ending;
        assert!(matches!(&ending, Ending::NotStarted(why) if why.contains(expected)), "{ending:?}");
    }
}

#[test]
fn a_gigabyte_of_output_keeps_both_ends() {
    let root = tempfile::tempdir().unwrap();
    let spec = spec(root.path(), "echo first; head -c 1073741824 /dev/zero; echo last");
    assert!(finish(&spec).output.ends_with("\0last\n"));
    let log = fs::read_to_string(&spec.log).unwrap();
    assert_eq!(log.replace('\0', ""), format!("first\n\n[{} bytes left out]\nlast\n", (1 << 30) + 11 - (1 << 20)));
}

#[test]
fn a_log_that_fits_is_whole() {
    let root = tempfile::tempdir().unwrap();
    let spec = spec(root.path(), "seq 120000");
    finish(&spec);
    assert!(fs::read_to_string(&spec.log).unwrap().lines().eq((1..=120_000).map(|number| number.to_string())));
}

#[test]
fn the_log_is_not_written_through_a_link() {
    let root = tempfile::tempdir().unwrap();
    let (spec, other) = (spec(root.path(), "echo output"), root.path().join("other"));
    fs::create_dir(&other).unwrap();
    symlink(&other, root.path().join("logs")).unwrap();
    let finished = finish(&spec);
    assert_eq!((finished.has_log, finished.output.as_str()), (false, "output\n"));

    fs::remove_file(root.path().join("logs")).unwrap();
    fs::create_dir(root.path().join("logs")).unwrap();
    symlink(other.join("a"), &spec.log).unwrap();
    symlink(other.join("b"), root.path().join("logs/.gitignore")).unwrap();
    assert!(finish(&spec).has_log);
    assert_eq!(other.read_dir().unwrap().count(), 0);
}

#[test]
fn an_exit_ends_the_children() {
    let root = tempfile::tempdir().unwrap();
    let all_ended = watch_pipe(root.path());
    assert_eq!(finish(&spec(root.path(), &format!("{HOLD_PIPE}; sleep 600 &"))).ending, Ending::Exited(0));
    all_ended();
}

#[test]
fn a_child_that_left_the_group_does_not_hold_us_up() {
    // `timeout` moves to a group of its own. `yes` ends when we close its output.
    let finished = run_text("timeout 600 sh -c ': >moved; exec yes' & until [ -e moved ]; do sleep 0.01; done");
    assert_eq!(finished.ending, Ending::Exited(0));
}

#[test]
fn a_time_out_ends_a_command_that_prints_for_ever() {
    let root = tempfile::tempdir().unwrap();
    let spec = Spec { timeout: Duration::from_millis(300), ..spec(root.path(), "yes") };
    assert_eq!(finish(&spec).ending, Ending::TimedOut);
}

#[test]
fn a_stop_ends_even_those_that_ignore_it() {
    let work = "sh -c \"trap '' TERM; sleep 600 & : >ready; wait\"";
    for text in [format!("{HOLD_PIPE}; {work}"), format!("{HOLD_PIPE}; exec timeout 600 {work}")] {
        let root = tempfile::tempdir().unwrap();
        let all_ended = watch_pipe(root.path());
        assert_eq!(run(&spec(root.path(), &text), &mut || root.path().join("ready").exists()).ending, Ending::Stopped);
        all_ended();
    }
}

#[test]
fn killing_us_leaves_nothing() {
    if let Some(folder) = folder_of_helper() {
        finish(&spec(&folder, &format!("trap '' TERM; kill 0; {HOLD_PIPE}; sleep 600 & : >ready; wait")));
        return;
    }
    let root = tempfile::tempdir().unwrap();
    let all_ended = watch_pipe(root.path());
    let mut runner = helper("process::killing_us_leaves_nothing", root.path()).spawn().unwrap();
    eventually("the command runs", || root.path().join("ready").exists());
    runner.kill().unwrap();
    runner.wait().unwrap();
    all_ended();
}

#[test]
#[cfg(target_os = "linux")]
fn no_zombie_is_left() {
    let root = tempfile::tempdir().unwrap();
    let children = || fs::read_to_string("/proc/thread-self/children").unwrap();
    let mut while_running = String::new();
    run(&spec(root.path(), "sleep 600"), &mut || {
        while_running = children();
        true
    });
    finish(&Spec { env: vec![("A".into(), "a".repeat(8 << 20))], ..spec(root.path(), "true") });
    assert_eq!(while_running.split_whitespace().count(), 2);
    assert_eq!(children(), "");
}
