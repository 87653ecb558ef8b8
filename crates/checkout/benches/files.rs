//! Compares gathering evidence with `git status`: `cargo bench -p workflow-checkout --bench files`.
#![expect(clippy::print_stdout, reason = "the figures are this program's output")]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use workflow_checkout::git::Files;

const FILES: usize = 50_000;
const FILES_IN_A_FOLDER: usize = 20;
const CHANGED: usize = 5;
const ROUNDS: usize = 31;

fn main() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let project = &directory.path().join("project");
    let path = |number: usize| {
        let folder = number / FILES_IN_A_FOLDER;
        project.join(format!("package-{}/module-{folder}/source-{number}.txt", folder / 50))
    };
    for number in 0..FILES {
        fs::create_dir_all(path(number).parent().unwrap()).unwrap();
        fs::write(path(number), format!("{}\n", number % 1_000)).unwrap();
    }
    // Git reads again any file that is as new as the index, which would slow `git status`.
    std::thread::sleep(Duration::from_secs(2));
    git(project, &["init"]);
    git(project, &["add", "."]);
    git(project, &["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0", "commit", "-qm", "Start"]);

    let files = Files::new(project, &[project.join("planning")], &directory.path().join("cache"));
    let first = files.mark().unwrap();
    let mut previous = first.clone();
    let (mut status_times, mut evidence_times) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        for number in 0..CHANGED {
            fs::write(path(number * 9_001), format!("round {round}\n")).unwrap();
        }
        fs::write(project.join("untracked.txt"), format!("round {round}\n")).unwrap();

        let start = Instant::now();
        // Otherwise it would also write the index, and be easier to match.
        git(project, &["--no-optional-locks", "status"]);
        status_times.push(start.elapsed());

        let start = Instant::now();
        let mark = files.mark().unwrap();
        assert_eq!(files.changed(&first, &mark).unwrap().len(), CHANGED + 1);
        assert_eq!(files.changed(&previous, &mark).unwrap().len(), CHANGED + 1);
        evidence_times.push(start.elapsed());
        previous = mark;
    }

    let (status, evidence) = (median(status_times), median(evidence_times));
    println!("{FILES} files, {CHANGED} changed and 1 untracked; medians of {ROUNDS} rounds");
    println!("git status                {status:.1?}");
    println!("one mark and two changed  {evidence:.1?}");
    println!("ratio                     {:.2}", evidence.div_duration_f64(status));
}

fn git(directory: &Path, arguments: &[&str]) {
    let output = Command::new("git").args(arguments).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
