use std::collections::BTreeSet;

use serde_json::json;

use super::usage;
use crate::bakery::Bakery;
use crate::client::{Reply, Server};
use crate::project::Project;

/// Gives each of several server processes a thread.
fn in_parallel<T: Send>(project: &Project, processes: usize, work: impl Fn(usize, &mut Server) -> T + Sync) -> Vec<T> {
    let (servers, work): (Vec<_>, _) = ((0..processes).map(|_| project.serve()).collect(), &work);
    std::thread::scope(|scope| {
        let spawn = |(number, mut server)| scope.spawn(move || work(number, &mut server));
        let threads: Vec<_> = servers.into_iter().enumerate().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn four_processes_keep_all_of_a_thousand_writes() {
    let mut bakery = Bakery::at("mix");
    let index = bakery.index.clone();
    in_parallel(&bakery.project, 4, |process, server| {
        for number in process * 250..(process + 1) * 250 {
            server.call("record_usage", usage(&index, number));
            if number % 50 == 0 {
                server.call("dispatch_child", json!({ "session_index": index, "workflow_id": "bakery" }));
            }
        }
    });
    assert!(bakery.is_sealed());
    assert_eq!(bakery.saved()["triggeredWorkflows"].as_array().unwrap().len(), 20);
    assert_eq!(bakery.usage_numbers(), Vec::from_iter(0..1000));
}

#[test]
fn fifty_pipelined_calls_on_a_parent_and_its_child_are_all_kept() {
    let mut bakery = Bakery::at("mix");
    let child = bakery.call("dispatch_child", json!({ "workflow_id": "bakery" })).index();
    for number in 0..50 {
        let transition = json!({ "session_index": child, "activity_id": "mix", "variables_changed": { format!("v{number}"): number } });
        bakery.server.begin("tools/call", json!({ "name": "record_usage", "arguments": usage(&bakery.index, number) }));
        bakery.server.begin("tools/call", json!({ "name": "next_activity", "arguments": transition }));
    }
    for _ in 0..100 {
        let reply = Reply::from(bakery.server.receive().unwrap());
        assert!(!reply.is_error, "{}", reply.text);
    }
    bakery.restart();
    assert_eq!(bakery.usage_numbers(), Vec::from_iter(0..50));
    let variables = &bakery.saved()["triggeredWorkflows"][0]["state"]["variables"];
    assert!((0..50).all(|number| variables[format!("v{number}")] == number), "{variables}");
}

#[test]
fn processes_that_race_to_a_new_folder_share_one_session() {
    let project = Project::bakery();
    let opened = in_parallel(&project, 4, |_, server| {
        let open_both = |day| {
            let meta = server.call("start_session", json!({})).index();
            let dispatch =
                json!({ "session_index": meta, "workflow_id": "bakery", "planning_slug": format!("night-{day}") });
            (server.open(&project.plan(&format!("day-{day}"))), server.call("dispatch_child", dispatch).index())
        };
        (0..10).map(open_both).collect::<Vec<_>>()
    });
    assert_eq!(BTreeSet::from_iter(&opened).len(), 1, "{opened:?}");
}
