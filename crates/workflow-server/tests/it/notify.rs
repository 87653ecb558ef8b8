//! `--notify`. Each command here appends what it is given to a file.

use serde_json::{Value, json};

use crate::bakery::column;
use crate::client::Server;
use crate::commands::support::eventually;
use crate::dashboard::Dashboard;
use crate::gated::Gated;
use crate::project::Project;

const COMMAND: &str = "read -r question; printf '%s\\n' \"$question\" >>~/told";

fn told(project: &Project, count: usize) -> Value {
    let text = || std::fs::read_to_string(project.home.join("told")).unwrap_or_default();
    eventually("the command runs", || text().matches('\n').count() >= count);
    text().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn the_command_gets_the_question_as_data_and_cannot_disturb_the_server() {
    let words = "'; touch owned; $(touch owned)\n\"";
    let mut gated = Gated::started(json!({ "request": words }));
    let noisy = format!("echo not JSON; {COMMAND}; exit 1");
    gated.server = Server::start(gated.project.server_command().args(["--notify", &noisy]), json!({}));
    gated.work(None, json!({ "plan_summary": words }));

    let question = &told(&gated.project, 1)[0];
    assert_eq!([&question["run"], &question["workflow"], &question["request"]], [&gated.run, "ship", words]);
    assert_eq!(column(&question["options"], "id"), json!(["approve", "revise", "stop"]));
    assert!(question["message"].as_str().unwrap().contains(words) && !gated.project.root.join("owned").exists());
    let answer = question["answer_command"].as_str().unwrap().replace("OPTION", "approve");
    gated.project.run(&answer.split(' ').skip(1).collect::<Vec<_>>());
    assert_eq!(gated.turn(None)["activity"], "carry-out");
}

#[test]
fn of_several_processes_one_tells_of_each_new_question() {
    let mut gated = Gated::new("Asked before anyone watched");
    let _dashboards = [(); 2].map(|()| Dashboard::start_with(&gated.project, &["--notify", COMMAND]));
    for count in 1..=3 {
        gated.project.run(&["runs", "answer", &gated.run, "revise"]);
        gated.work(None, json!({ "plan_summary": "Again" }));
        told(&gated.project, count);
    }
    assert_eq!(column(&told(&gated.project, 3), "serial"), json!([2, 3, 4]));
}
