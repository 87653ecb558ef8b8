use std::collections::BTreeSet;

use serde_json::json;
use workflow_corpus::{Corpus, Sources};
use workflow_delivery::Linked;

use crate::bakery::shared_dir;
use crate::client::Server;
use crate::project::{Project, assert_has};

#[test]
#[ignore = "needs the reference corpus"]
fn every_activity_step_technique_and_linked_resource_is_delivered() {
    let root = shared_dir().join("corpus");
    let files =
        walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let sources: Sources = files
        .map(|path| {
            (path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned(), std::fs::read_to_string(&path).unwrap())
        })
        .collect();
    let (corpus, project) = (Corpus::compile(sources), Project::new());
    let mut server = Server::start(project.server_command().env("WORKFLOW_DIR", &root), json!({}));
    assert_eq!(corpus.workflows.keys().len(), 17);

    for workflow in corpus.workflows.values().map(|workflow| workflow.as_ref().unwrap()) {
        let index = server.call("start_session", json!({ "workflow_id": workflow.name })).index();
        let mut call = |tool, mut arguments: serde_json::Value| {
            arguments["session_index"] = index.as_str().into();
            server.call(tool, arguments).text
        };
        call("get_workflow", json!({}));
        let mut linked = Linked::default();
        for activity in &workflow.activities {
            call("next_activity", json!({ "activity_id": activity.id }));
            assert_has(&call("get_activity", json!({ "context_tokens": 200_000 })), &[&format!("id: {}", activity.id)]);
            for (step, binding) in activity.all_steps().into_iter().filter_map(|step| Some((step, step.binding()?))) {
                assert_has(&call("get_technique", json!({ "step_id": step.id })), &[&step.id]);
                linked.add(&corpus, binding.resolved.as_ref().unwrap());
            }
        }
        for id in linked.parts.iter().map(|part| part.id(&workflow.name)).collect::<BTreeSet<_>>() {
            assert_has(&call("get_resource", json!({ "resource_id": id })), &[&id]);
        }
    }
}
