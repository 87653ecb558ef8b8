//! Whose fault a failure is, and what it says to do.

use std::sync::Arc;

use serde_json::json;
use workflow_engine::{Settings, ToolSet};
use workflow_service::tools::offered;
use workflow_service::{Config, Service};
use workflow_store::ids::Ids;
use workflow_store::runs::Blame;

use crate::workshop::{Workshop, call, start};

struct Broken;

impl Ids for Broken {
    fn new_id(&self) -> String {
        panic!("a planted bug")
    }
}

#[test]
fn a_panic_is_the_servers_fault_and_the_run_goes_on() {
    let workshop = Workshop::new();
    let run = start(&workshop.service());
    let mut config = workshop.config();
    config.world.ids = Arc::new(Broken);
    let service = Service::new(config);
    assert_eq!(call(&service, "advance", json!({ "run": run })).unwrap_err().blame(), Blame::Server);
    assert_eq!(service.status(&run).unwrap()["status"], "running");
}

#[test]
fn a_folder_that_cannot_be_made_is_the_servers_fault_and_a_bad_name_the_callers() {
    let workshop = Workshop::new();
    std::fs::write(workshop.root.join(".engineering"), "not a folder").unwrap();
    let service = workshop.service();
    assert_eq!(call(&service, "start_run", json!({ "workflow": "stool" })).unwrap_err().blame(), Blame::Server);
    let bad_repo = json!({ "workflow_id": "stool", "repo": "no owner" });
    assert_eq!(call(&service, "start_session", bad_repo).unwrap_err().blame(), Blame::Caller);
}

fn offering(workshop: &Workshop, tools: ToolSet) -> Service {
    let config = workshop.config();
    Service::new(Config { settings: Settings { tools, ..config.settings.clone() }, ..config })
}

#[test]
fn a_refusal_names_a_tool_that_is_offered_and_none_that_is_not() {
    let workshop = Workshop::new();
    let cases = [
        (ToolSet::Guided, ToolSet::Classic, "run_status", "run", "start_run"),
        (ToolSet::Classic, ToolSet::Guided, "get_workflow_status", "session_index", "start_session"),
    ];
    for (tools, others, tool, parameter, next) in cases {
        let service = offering(&workshop, tools);
        for arguments in [json!({ parameter: "AAAAAA" }), json!({ parameter: "too long by far" }), json!({})] {
            let failure = call(&service, tool, arguments).unwrap_err();
            let message = failure.to_string();
            assert_eq!(failure.blame(), Blame::Caller);
            assert!(message.contains(next), "{message}");
            assert!(offered(others).all(|other| !message.contains(other.name)), "{message}");
        }
    }
    let guided = offering(&workshop, ToolSet::Guided);
    assert!(call(&guided, "discover", json!({})).unwrap_err().to_string().contains("start_run"));
}
