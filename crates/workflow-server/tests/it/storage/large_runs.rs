//! A large run's `session.json` is written less often, and is whole when that matters.

use serde_json::{Value, json};

use crate::client::{Reply, Server};
use crate::commands::support::{done, run_of, serve};
use crate::project::Project;

const STEPS: usize = 60;

struct Large {
    project: Project,
    server: Server,
    turn: Reply,
    file: String,
}

impl Large {
    fn start(settings: &str) -> Self {
        let project = Project::new();
        let steps: String = (0..STEPS).map(|number| format!("  - {{ id: s{number}, do: Work. }}\n")).collect();
        let workflow = format!("inputs: {{ load: text }}\nsteps:\n{steps}  - {{ id: sure, ask: Sure? }}");
        project.write("workflows/long.yaml", &workflow);
        project.write("workflow-server.toml", settings);
        let mut server = serve(&project);
        let turn = server.call("start_run", json!({ "workflow": "long", "inputs": { "load": "x".repeat(300_000) } }));
        let folder = turn.text.lines().find_map(|line| line.strip_prefix("Planning folder: ")).unwrap();
        Self { file: format!("{folder}/session.json"), project, server, turn }
    }

    fn saved(&self) -> Value {
        serde_json::from_str(&self.project.read(&self.file)).unwrap()
    }

    /// Returns how many steps the file shows as finished after each.
    fn work_to_the_question(&mut self) -> Vec<usize> {
        let step = |_| {
            self.turn = done(&mut self.server, &self.turn);
            self.saved()["completedActivities"].as_array().unwrap().len()
        };
        (0..STEPS).map(step).collect()
    }
}

#[test]
fn it_lags_by_a_bounded_share_loses_nothing_and_is_whole_at_the_end() {
    let mut large = Large::start("");
    let mut shown = large.work_to_the_question();
    assert!(shown.iter().zip(1..).all(|(shown, finished)| finished - shown <= finished / 8 + 1), "{shown:?}");
    shown.dedup();
    assert!(shown.len() <= STEPS / 2, "{shown:?}");

    let run = run_of(&large.turn).to_owned();
    large.project.run(&["runs", "answer", &run, "approve"]);
    done(&mut large.server, &large.turn);
    let saved = large.saved();
    assert_eq!(
        (&saved["status"], saved["completedActivities"].as_array().unwrap().len()),
        (&json!("completed"), STEPS + 1)
    );
}

#[test]
fn a_project_that_commits_it_has_it_whole_at_each_question() {
    let shown = ["", "commit-state = true"].map(|settings| Large::start(settings).work_to_the_question()[STEPS - 1]);
    assert!(shown[0] < STEPS && shown[1] == STEPS, "{shown:?}");
}

#[test]
fn it_is_whole_when_a_child_that_outlasts_its_parent_ends() {
    let mut large = Large::start("");
    large.project.write("workflows/short.yaml", "steps: [{ id: only, do: Work. }]");
    let (parent, mut other) = (run_of(&large.turn).to_owned(), serve(&large.project));
    let child = other.call("start_run", json!({ "workflow": "short", "parent": parent }));
    large.turn = large.server.call("advance", json!({ "run": parent }));
    large.work_to_the_question();
    large.project.run(&["runs", "answer", &parent, "approve"]);
    done(&mut large.server, &large.turn);
    done(&mut other, &child);
    assert_eq!(large.saved()["triggeredWorkflows"][0]["state"]["status"], "completed");
}
