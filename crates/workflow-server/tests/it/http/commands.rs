//! Over HTTP, commands run only if the operator says so.

use serde_json::json;

use super::replica::Replica;
use crate::commands::support::{COUNT, allowed, assert_turn, command, server_command, starts};

#[test]
fn even_an_allowed_command_runs_only_with_the_flag() {
    let project = allowed(&[&command("check", COUNT, "")]);
    let start = |flags: &[&str]| {
        let replica = Replica::start(server_command(&project).env("TRANSPORT", "http").env("PORT", "auto").args(flags));
        replica.client().call("start_run", json!({ "workflow": "ship" }))
    };
    assert_turn(&start(&[]), "expects", ["tests_exit_code"].as_slice());
    assert_eq!(starts(&project), 0);
    assert_turn(&start(&["--allow-commands"]), "status", "completed");
    assert_eq!(starts(&project), 1);
}
