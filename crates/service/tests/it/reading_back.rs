//! What was acknowledged reads back: from the journal, from a snapshot, and from `session.json` alone.

use serde_json::{Value, json};
use workflow_engine::Amendment;
use workflow_service::{Failure, Service};
use workflow_store::runs::Access;
use workflow_store::runs::Blame;

use crate::workshop::{Workshop, call};

fn open(service: &Service) -> String {
    let reply = call(service, "start_session", json!({ "workflow_id": "stool" })).unwrap();
    reply.meta["session_index"].as_str().unwrap().to_owned()
}

fn report(service: &Service, index: &str, value: &Value) -> Result<(), Failure> {
    let report = json!({ "session_index": index, "activity_id": "saw", "variables_changed": { "leg_plan": value } });
    call(service, "next_activity", report).map(drop)
}

fn held(service: &Service, index: &str) -> Option<Value> {
    service.runs().unwrap().view(index).unwrap().session(index).unwrap().variables.get("leg_plan").cloned()
}

/// In a new process, both with the journal and without it.
#[track_caller]
fn assert_reads_back(workshop: &Workshop, index: &str, value: Option<&Value>) {
    assert_eq!(held(&workshop.service(), index).as_ref(), value);
    workshop.lose_journal();
    assert_eq!(held(&workshop.service(), index).as_ref(), value);
}

#[test]
fn odd_values_read_back() {
    let value =
        json!({ "big": 9_007_199_254_740_993_u64, "most": u64::MAX, "tenth": 0.1, "nul\0": "\0", "[\"{": "\\" });
    let workshop = Workshop::new();
    let index = open(&workshop.service());
    report(&workshop.service(), &index, &value).unwrap();
    assert_reads_back(&workshop, &index, Some(&value));
}

#[test]
fn the_json_readers_own_key_is_refused_but_may_be_quoted() {
    let key = "$serde_json::private::RawValue";
    let workshop = Workshop::new();
    let index = open(&workshop.service());
    let failure = report(&workshop.service(), &index, &json!({ "a": 1, key: 2 })).unwrap_err();
    assert_eq!(failure.blame(), Blame::Caller);
    assert_eq!(held(&workshop.service(), &index), None);

    let quoted = json!(format!("\"{key}\": 2"));
    report(&workshop.service(), &index, &quoted).unwrap();
    assert_reads_back(&workshop, &index, Some(&quoted));
}

/// No tool takes a value this deep, so it is written through the store.
#[test]
fn the_deepest_value_that_a_grandchild_may_hold_reads_back() {
    let workshop = Workshop::new();
    let service = workshop.service();
    let mut index = open(&service);
    for _ in 0..2 {
        let reply = call(&service, "dispatch_child", json!({ "session_index": index, "workflow_id": "stool" }));
        index = reply.unwrap().meta["session_index"].as_str().unwrap().to_owned();
    }
    let write = |value: &Value| {
        service.runs()?.update(&index, Access::Write, |transaction| {
            let variables = [("leg_plan".to_owned(), value.clone())].into_iter().collect();
            // With an agent's id, it is written to `session.json` at once.
            let amendment = Amendment { variables, agent_id: Some("joiner".to_owned()), ..Amendment::default() };
            transaction.draft.emit(&index, amendment);
            Ok::<_, Failure>(())
        })
    };
    let mut values = (100..130).rev().map(|depth| (0..depth).fold(json!(1), |inner, _| json!([inner])));
    assert!(write(&values.next().unwrap()).unwrap_err().to_string().contains("nested too deeply"));
    let deepest = values.find(|value| write(value).is_ok()).unwrap();
    drop(service);
    assert_reads_back(&workshop, &index, Some(&deepest));
}
