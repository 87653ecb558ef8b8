//! Commands that take a while: waiting for them, ending them, and losing the server that runs them.

use serde_json::json;

use super::support::*;
use crate::client::{Reply, Server};
use crate::project::{Project, assert_has};

fn slow(purpose: &str) -> Project {
    allowed(&[WORK, &command(purpose, &format!("{} {COUNT}; {HOLD}", Tether::TIE), "")])
}

/// A server whose calls soon give up waiting for a command.
fn impatient(project: &Project) -> Server {
    Server::start(server_command(project).env("COMMAND_WAIT_SECONDS", "0.1"), json!({}))
}

fn reach_command(project: &Project, server: &mut Server) -> Reply {
    let waiting = work(server, json!({}));
    assert_turn(&waiting, "waiting", true);
    eventually("the command starts", || starts(project) == 1);
    waiting
}

fn begin_advance(server: &mut Server, turn: &Reply) {
    let meta = json!({ "progressToken": "p" });
    server.begin("tools/call", json!({ "name": "advance", "arguments": citing(turn, json!({})), "_meta": meta }));
}

fn next_result(server: &mut Server) -> Reply {
    std::iter::from_fn(|| server.receive()).find(|message| message.get("result").is_some()).unwrap().into()
}

#[test]
fn a_call_reports_progress_while_it_waits() {
    let project = slow("check");
    let mut server = serve(&project);
    let first = start(&mut server);
    begin_advance(&mut server, &first);
    let progress = server.receive().unwrap();
    assert_eq!(progress["method"], "notifications/progress");
    assert_eq!(progress["params"]["progressToken"], "p");
    release(&project);
    assert_turn(&next_result(&mut server), "status", "completed");
}

#[test]
fn citing_a_waiting_turn_waits_again() {
    let project = slow("run");
    let mut server = impatient(&project);
    let waiting = reach_command(&project, &mut server);
    assert_turn(&waiting, "kind", "work");
    assert_turn(&waiting, "steps", json!([]));
    let mut turn = done(&mut server, &waiting);
    assert_turn(&turn, "waiting", true);
    release(&project);
    eventually("the wait ends", || {
        turn = done(&mut server, &turn);
        turn.turn()["waiting"] != true
    });
    assert_turn(&turn, "status", "completed");
    assert_eq!(starts(&project), 1);
}

#[test]
fn a_time_out_ends_the_group() {
    let project = allowed(&[&command("check", &format!("{} {HOLD}", Tether::TIE), "timeout: 2s")]);
    let (tether, mut server) = (Tether::new(&project), serve(&project));
    assert_has(&start(&mut server).text, &["timed out after 2"]);
    tether.assert_all_ended();
}

#[test]
fn an_abort_from_another_process_ends_the_group() {
    let project = slow("run");
    let (tether, mut server) = (Tether::new(&project), impatient(&project));
    let waiting = reach_command(&project, &mut server);
    project.run(&["runs", "abort", run_of(&waiting)]);
    tether.assert_all_ended();
    let end = done(&mut server, &waiting);
    assert_turn(&end, "status", "aborted");
    assert_has(evidence(&end)[0], &["has not been seen to finish"]);
}

#[test]
fn a_server_that_is_told_to_end_does_not_wait_for_its_command() {
    let project = slow("run");
    let (tether, mut server) = (Tether::new(&project), impatient(&project));
    reach_command(&project, &mut server);
    sh(&project, &format!("kill -s TERM {}", server.process.id()));
    tether.assert_all_ended();
}

/// Kills the server in the middle of the command, and returns the turn that its agent was left with.
fn crash(project: &Project) -> Reply {
    let (tether, mut server) = (Tether::new(project), impatient(project));
    let waiting = reach_command(project, &mut server);
    drop(server);
    tether.assert_all_ended();
    sh(project, "rm ~/tether");
    release(project);
    waiting
}

#[test]
fn after_a_crash_a_check_runs_again() {
    let project = slow("check");
    let waiting = crash(&project);
    assert_turn(&done(&mut serve(&project), &waiting), "status", "completed");
    assert_eq!(starts(&project), 2);
}

#[test]
fn after_a_crash_a_run_asks() {
    for (option, expected_starts) in [("retry", 2), ("continue", 1)] {
        let project = slow("run");
        let waiting = crash(&project);
        let mut server = serve(&project);
        let ask = done(&mut server, &waiting);
        assert_has(&ask.text, &["not known how far"]);
        assert_eq!(starts(&project), 1);
        assert_turn(&answer(&mut server, &ask, option), "status", "completed");
        assert_eq!(starts(&project), expected_starts);
    }
}

#[test]
fn two_processes_on_one_run_start_a_command_once() {
    let project = slow("run");
    let mut servers = [serve(&project), serve(&project)];
    let first = start(&mut servers[0]);
    for server in &mut servers {
        begin_advance(server, &first);
    }
    for server in &mut servers {
        assert_eq!(server.receive().unwrap()["method"], "notifications/progress");
    }
    release(&project);
    for server in &mut servers {
        assert_turn(&next_result(server), "status", "completed");
    }
    assert_eq!(starts(&project), 1);
}
