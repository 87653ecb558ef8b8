use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const HELPER_FOLDER: &str = "CHECKOUT_TEST_FOLDER";

pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs one test again in a process of its own, where [`folder_of_helper`] gives it `folder`.
pub(crate) fn helper(test: &str, folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--include-ignored"]).env(HELPER_FOLDER, folder).stdout(Stdio::null());
    command
}

pub(crate) fn folder_of_helper() -> Option<PathBuf> {
    std::env::var_os(HELPER_FOLDER).map(PathBuf::from)
}

pub(crate) fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}
