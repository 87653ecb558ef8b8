use serde_json::json;

use crate::workshop::{Workshop, call, start};

#[test]
fn classic_sessions_do_not_hide_a_guided_run() {
    let workshop = Workshop::new();
    let service = workshop.service();
    let run = start(&service);
    for _ in 0..25 {
        call(&service, "start_session", json!({ "workflow_id": "stool" })).unwrap();
    }
    let menu = call(&service, "start_run", json!({})).unwrap().text();
    assert!(menu.contains(&run) && !menu.contains("There are more"), "{menu}");
}

#[test]
fn a_list_that_is_cut_short_says_so() {
    let workshop = Workshop::new();
    let service = workshop.service();
    let runs: Vec<_> = (0..21).map(|_| start(&service)).collect();
    let menu = call(&service, "start_run", json!({})).unwrap().text();
    assert_eq!(runs.iter().filter(|run| menu.contains(*run)).count(), 20);
    assert!(menu.contains("There are more"), "{menu}");
}
