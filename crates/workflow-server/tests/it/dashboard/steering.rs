use serde_json::json;

use super::{Dashboard, between};
use crate::gated::Gated;
use crate::project::assert_has;

#[test]
fn steering_that_arrives_twice_is_done_once() {
    let mut gated = Gated::new("Plan");
    let (dashboard, run) = (Dashboard::start(&gated.project), gated.run.clone());
    let permit = dashboard.permit(&run);
    for form in ["how=note&note=Use+oak", "how=back&step=plan&note=No+nails", "how=stop"] {
        assert_eq!([(); 2].map(|()| dashboard.steer(&run, &format!("{permit}&{form}")).0), [303; 2], "{form}");
    }
    let page = dashboard.get(&format!("/runs/{run}"));
    assert_eq!(["Use oak", "No nails"].map(|note| page.matches(note).count()), [1; 2]);
    assert_eq!(gated.turn(None)["status"], "aborted");
}

#[test]
fn steering_that_is_refused_changes_nothing_and_gives_the_note_back() {
    let mut gated = Gated::new("Plan");
    let (dashboard, run) = (Dashboard::start(&gated.project), gated.run.clone());
    let other = gated.server.call("start_run", json!({ "workflow": "ship", "request": "Other" }));
    let (permit, others) = (dashboard.permit(&run), dashboard.permit(other.turn()["run"].as_str().unwrap()));
    let before = gated.status();
    for (form, status, reason) in [
        ("how=stop".to_owned(), 403, "did not come from"),
        (format!("{others}&how=stop"), 403, "did not come from"),
        (permit.clone(), 422, "Choose what to do"),
        (format!("{permit}&how=back&step=carry-out"), 409, "Choose another"),
    ] {
        let refusal = dashboard.steer(&run, &format!("{form}&note=%3Cb%3Emine"));
        assert_eq!(refusal.0, status, "{form}");
        assert_has(&refusal.1, &[reason, "&lt;b&gt;mine"]);
    }
    assert_has(&dashboard.steer(&run, &format!("{permit}&how=note&note=+")).1, &["The note is empty"]);
    assert_eq!(gated.status(), before);
}

#[test]
fn a_run_that_has_ended_can_only_go_back() {
    let mut gated = Gated::new("Plan");
    let (dashboard, run) = (Dashboard::start(&gated.project), gated.run.clone());
    gated.project.run(&["runs", "abort", &run]);
    let permit = dashboard.permit(&run);
    assert_eq!(dashboard.steer(&run, &format!("{permit}&how=note&note=Late")).0, 409);
    assert_eq!(dashboard.steer(&run, &format!("{permit}&how=back&step=plan")).0, 303);
    assert_eq!(gated.turn(None)["steps"], json!(["write-plan"]));
}

#[test]
fn a_classic_session_goes_back_and_stops_but_takes_no_note() {
    let mut gated = Gated::started(json!({}));
    let session = gated.server.call("start_session", json!({ "workflow_id": "ship" })).json()["session_index"].clone();
    for activity in ["plan", "carry-out"] {
        gated.server.call("next_activity", json!({ "session_index": session, "activity_id": activity }));
    }
    let (dashboard, session) = (Dashboard::start(&gated.project), session.as_str().unwrap());
    let (permit, part) =
        (dashboard.permit(session), |id| between(&dashboard.get(&format!("/runs/{session}")), id, "</div>").to_owned());
    assert_has(&dashboard.steer(session, &format!("{permit}&how=note&note=Hello")).1, &["Tell its agent yourself"]);
    assert_eq!(dashboard.steer(session, &format!("{permit}&how=back&step=plan")).0, 303);
    assert_has(&part("id=\"position\""), &["<dd>plan</dd>"]);
    assert_eq!(dashboard.steer(session, &format!("{permit}&how=stop")).0, 303);
    assert_has(&part("id=\"status\""), &["aborted"]);
}
