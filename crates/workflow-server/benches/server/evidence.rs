//! What looking at a large checkout adds to a call, beside `git status`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::Server;
use crate::{median, time};

const FILES_IN_A_FOLDER: usize = 20;
const CHANGED: usize = 5;
const ROUNDS: usize = 21;
const CALLS: [&str; 3] = ["advance to a work turn", "advance to a question", "advance through a check to a question"];

pub(crate) fn measure(scratch: &Path, files: usize) {
    let corpus = scratch.join("evidence-corpus");
    write_workflow(&corpus);
    let (plain, checkout) = (scratch.join("evidence-plain"), scratch.join("evidence-checkout"));
    fs::create_dir_all(&plain).unwrap();
    make_checkout(&checkout, files);

    let mut runs = [&plain, &checkout].map(|workspace| Run::start(&corpus, workspace));
    let (mut status_times, mut call_times) = (Vec::new(), [Vec::new(), Vec::new()]);
    for round in 0..ROUNDS {
        for number in 0..CHANGED {
            fs::write(source(&checkout, number * files / CHANGED), format!("round {round}\n")).unwrap();
        }
        // Without the flag it would also write the index, and be easier to match.
        status_times.push(time(|| git(&checkout, &["--no-optional-locks", "status"])));
        for (run, times) in runs.iter_mut().zip(&mut call_times) {
            times.push(run.play_round());
        }
    }
    let evidence = runs[1].turn["evidence"].to_string();
    assert!(evidence.contains("passed") && evidence.contains("source-0.txt"), "{evidence}");

    let status = median(status_times.into_iter());
    println!(
        "\n{:<48}{:>10}{:>10}{:>20}",
        format!("Evidence on {files} files, ms"),
        "no git",
        "git",
        "added / git status"
    );
    println!("  {:<46}{:>10}{status:>10.1}", "git status", "");
    for (position, label) in CALLS.iter().enumerate() {
        let [without, with] = call_times.each_ref().map(|times| median(times.iter().map(|round| round[position])));
        println!("  {label:<46}{without:>10.1}{with:>10.1}{:>20.2}", (with - without) / status);
    }
}

fn write_workflow(corpus: &Path) {
    let activity = format!(
        "id: edit\nversion: 1.0.0\nname: Edit\nsteps:
- {{ kind: loop, id: rounds, loopType: doWhile, maxIterations: {ROUNDS}, steps: [
    {{ kind: checkpoint, id: begin, message: 'Begin?', options: [{{ id: go, label: Go }}] }},
    {{ kind: technique, id: first, technique: work }},
    {{ kind: technique, id: second, technique: work, when: is_done }},
    {{ kind: checkpoint, id: plain, message: 'Go on?', options: [{{ id: go, label: Go }}] }},
    {{ kind: technique, id: third, technique: work }},
    {{ kind: command, id: tests, check: 'true' }} ] }}\n"
    );
    for (path, text) in [
        ("workflow.yaml", "id: edits\nversion: 1.0.0\ntitle: Edits\n"),
        ("activities/01-edit.yaml", &activity),
        (
            "techniques/work.md",
            "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nWork.\n## Outputs\n### is_done\n",
        ),
    ] {
        let path = corpus.join("edits").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

fn source(checkout: &Path, number: usize) -> PathBuf {
    let folder = number / FILES_IN_A_FOLDER;
    checkout.join(format!("package-{}/module-{folder}/source-{number}.txt", folder / 50))
}

fn make_checkout(checkout: &Path, files: usize) {
    for number in 0..files {
        let path = source(checkout, number);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{}\n", number % 1_000)).unwrap();
    }
    // Git reads again any file that is as new as the index, which would slow `git status`.
    std::thread::sleep(Duration::from_secs(2));
    git(checkout, &["init"]);
    git(checkout, &["add", "."]);
    git(
        checkout,
        &["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0", "commit", "-qm", "Start"],
    );
}

fn git(directory: &Path, arguments: &[&str]) {
    let output = Command::new("git").args(arguments).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

struct Run {
    server: Server,
    turn: Value,
}

impl Run {
    fn start(corpus: &Path, workspace: &Path) -> Self {
        let mut server = Server::start_with(corpus, workspace, &["--allow-commands"]);
        let turn = server.call("start_run", json!({ "workflow": "edits" }))["turn"].take();
        Self { server, turn }
    }

    /// The time of each of `CALLS`.
    fn play_round(&mut self) -> [f64; 3] {
        self.take_turn();
        let (to_work, to_question) = (self.take_turn(), self.take_turn());
        self.take_turn();
        [to_work, to_question, self.take_turn()]
    }

    fn take_turn(&mut self) -> f64 {
        let (run, number) = (&self.turn["run"], &self.turn["number"]);
        let (tool, arguments) = match self.turn["kind"].as_str() {
            Some("ask") => ("answer_checkpoint", json!({ "run": run, "turn": number, "option": "go" })),
            _ => ("advance", json!({ "run": run, "turn": number, "outputs": { "is_done": true } })),
        };
        time(|| self.turn = self.server.call(tool, arguments)["turn"].take())
    }
}
