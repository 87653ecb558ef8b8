//! A person uses the dashboard on a run that the launcher has, or had.

use serde_json::json;

use super::questions::APPROVAL;
use super::support::*;
use crate::dashboard::{Dashboard, between};
use crate::project::assert_has;

#[track_caller]
fn assert_shown_as(dashboard: &Dashboard, run: &str, badge: &str) {
    let (list, page) = (dashboard.get("/"), dashboard.get(&format!("/runs/{run}")));
    assert_has(between(&list, &format!("id=\"run-{run}\""), "</span>"), &[badge]);
    assert_has(between(&page, "id=\"status\"", "</span>"), &[badge]);
    assert!(!(list + &page).contains("Tell your agent"));
}

#[test]
fn a_note_going_back_and_stopping_take_effect_with_nobody_to_tell() {
    let project = with_workflow(APPROVAL);
    let mut launcher = Launcher::start(&project, &["--wait"]);
    let (dashboard, run, mut first) = (Dashboard::start(&project), launcher.run.clone(), worker(&project, 1));
    let steer = |form: &str| assert_eq!(dashboard.steer(&run, &format!("{}&{form}", dashboard.permit(&run))).0, 303);

    steer("how=note&note=Use+oak");
    assert_shown_as(&dashboard, &run, "running");
    first.send(json!({}));
    launcher.next("asked");
    dashboard.answer(&run, &format!("{}&option=approve", dashboard.hidden_fields(&run)));
    assert_shown_as(&dashboard, &run, "running");
    assert_has(&first.receive().text, &["Use oak", "Build it."]);

    steer("how=back&step=plan&note=No+nails");
    assert_shown_as(&dashboard, &run, "running");
    assert_has(&worker(&project, 2).prompt, &["Use oak", "No nails", "Plan it."]);

    steer("how=stop");
    launcher.end(1, "aborted");
    assert_shown_as(&dashboard, &run, "aborted");
}

#[test]
fn a_run_that_the_launcher_has_left_says_how_to_resume_it() {
    let project = with_workflow(APPROVAL);
    let mut launcher = Launcher::start(&project, &[]);
    worker(&project, 1).finish(json!({}));
    launcher.end(4, "waiting");

    let (dashboard, run) = (Dashboard::start(&project), &launcher.run);
    dashboard.answer(run, &format!("{}&option=approve", dashboard.hidden_fields(run)));
    assert_shown_as(&dashboard, run, "paused");
    assert_has(&dashboard.get(&format!("/runs/{run}")), &[&format!("workflow-server run --resume {run}")]);

    let _again = Launcher::resume(&project, run, &[]);
    assert_shown_as(&dashboard, run, "running");
}
