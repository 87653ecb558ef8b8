use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Dashboard, between};
use crate::gated::Gated;
use crate::project::{Project, assert_has};

const HOSTILE: &str = "<script>alert(1)</script><img src=x onerror=alert(2)>\"'";

#[test]
fn a_form_from_one_process_is_taken_by_another_and_the_agent_goes_on() {
    let mut gated = Gated::new("Add a CSV export.");
    let hidden = Dashboard::start(&gated.project).hidden_fields(&gated.run);
    let dashboard = Dashboard::start(&gated.project);
    assert_eq!(dashboard.answer(&gated.run, &format!("{hidden}&option=approve&note=Two%0D%0Alines")).0, 303);
    assert_eq!(gated.turn(None)["activity"], "carry-out");
    assert_eq!(gated.status()["decisions"][0]["note"], "Two\nlines");
    assert_has(&dashboard.get(&format!("/runs/{}", gated.run)), &["by the user", "Two\nlines", "follow-plan"]);
}

#[test]
fn an_answer_to_an_earlier_question_is_refused_and_its_note_given_back() {
    let mut gated = Gated::new("Plan");
    let dashboard = Dashboard::start(&gated.project);
    let earlier = dashboard.hidden_fields(&gated.run);
    dashboard.answer(&gated.run, &format!("{earlier}&option=revise"));
    assert_eq!(gated.work(None, json!({ "plan_summary": "Another plan" }))["kind"], "ask");

    let (status, page) = dashboard.answer(&gated.run, &format!("{earlier}&option=approve&note=%3Cb%3Emine"));
    assert_eq!(status, 409);
    assert_has(&page, &["answered already", "&lt;b&gt;mine"]);
    assert_eq!(gated.turn(None)["kind"], "ask");
}

#[test]
fn foreign_and_forged_requests_change_nothing() {
    let mut gated = Gated::new("Plan");
    let (dashboard, run) = (Dashboard::start(&gated.project), gated.run.clone());
    let hidden = dashboard.hidden_fields(&run);
    let foreign =
        ["Host: shop.example", "Host: localhost\r\nOrigin: https://shop.example", "Host: localhost\r\nOrigin: null"];
    for headers in foreign {
        assert_eq!(dashboard.send("GET /", headers, "").0, 403);
        assert_eq!(
            dashboard.send(&format!("POST /runs/{run}/answer"), headers, &format!("{hidden}&option=approve")).0,
            403
        );
    }
    let other = Gated::new("Plan");
    let theirs = Dashboard::start(&other.project).hidden_fields(&other.run);
    for forged in ["serial=1", "serial=1&token=00", &theirs, &hidden.replace("serial=1", "serial=2")] {
        assert_eq!(dashboard.answer(&run, &format!("{forged}&option=approve")).0, 403, "{forged}");
    }
    assert_eq!(dashboard.answer(&run, &format!("{hidden}&option=unheard-of")).0, 409);
    assert_eq!(gated.turn(None)["kind"], "ask");
    assert_eq!(dashboard.send("GET /runs/AAAAAA", "Host: localhost", "").0, 404);
    assert_has(&dashboard.get("/"), &["default-src 'none'", "frame-ancestors 'none'", "nosniff"]);
}

#[test]
fn users_and_agents_text_stays_text() {
    let gated = Gated::new(HOSTILE);
    gated.project.write(gated.folder().join("<img src=x>.md"), HOSTILE);
    let (dashboard, path) = (Dashboard::start(&gated.project), format!("/runs/{}", gated.run));
    let mut pages = ["/", &path, &format!("{path}?file=%3Cscript%3Ealert(1)")].map(|path| dashboard.get(path)).to_vec();
    gated.project.run(&["runs", "answer", &gated.run, "approve", "--note", HOSTILE]);
    pages.push(dashboard.get(&path));
    for page in pages {
        assert_has(&page, &["&lt;script&gt;alert(1)"]);
        assert!(!page.contains("<script>") && !page.contains("<img src=x"), "{page}");
    }
}

#[test]
fn a_document_links_only_to_safe_places_and_loads_nothing() {
    let gated = Gated::new("Plan");
    gated.project.write(gated.folder().join("notes/risk list.md"), "Risks");
    let plan = "\u{feff}# Title\r\n\r\n[a](javascript:alert(1)) [b]( JaVa&#83;cript:x) <data:text/html,x> [c](//shop.example) \
                ![d](https://shop.example/d.png) [e](./notes/risk%20list.md#top) [f](../x/plan.md)\n\n|g|\n|-:|\n|h|\n";
    gated.project.write(gated.folder().join("plan.md"), plan);
    let page = Dashboard::start(&gated.project).get(&format!("/runs/{}", gated.run));
    let document = between(&page, "<article", "</article>");
    let links: Vec<_> = document.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    let risks = format!("/runs/{0}?file=notes%2Frisk%20list.md&amp;at={0}-1#section-top", gated.run);
    assert_eq!(links, ["https://shop.example/d.png", &risks]);
    assert_has(document, &[">Title</h3>", "<td>h</td>"]);
    assert!(!document.contains("<img") && !page.contains("style=\""));
}

#[test]
fn only_documents_inside_the_planning_folder_are_read() {
    let gated = Gated::new("Plan");
    let (project, folder) = (&gated.project, gated.folder());
    let seal = project.read(folder.join(".session-token"));
    let outside = folder.with_file_name("private.md");
    project.write(&outside, "not for the page");
    symlink(&outside, folder.join("out.md")).unwrap();
    fs::create_dir(folder.join("logs")).unwrap();
    symlink(&outside, folder.join("logs/out.log")).unwrap();
    symlink(folder.parent().unwrap(), folder.join("up")).unwrap();
    symlink(folder.join(".session-token"), folder.join("seal.md")).unwrap();
    project.write(folder.join("big.md"), &"not for the page ".repeat(40_000));
    fs::write(folder.join("picture.png"), [0x89, b'P', 0xff]).unwrap();

    let dashboard = Dashboard::start(project);
    let show = |name: &str| dashboard.get(&format!("/runs/{}?file={name}", gated.run));
    let absolute = outside.to_str().unwrap().replace(' ', "%20").replace('\'', "%27");
    for name in [
        "../private.md",
        "%2E%2E%2Fprivate.md",
        &absolute,
        "out.md",
        "up/private.md",
        ".session-token",
        "seal.md",
        "session.json",
    ] {
        let page = show(name);
        assert_has(&page, &["is not among"]);
        assert!(!page.contains("not for the page") && !page.contains(seal.trim()), "{name}");
        for log in [name.to_owned(), format!("logs/../{name}"), "logs/out.log".to_owned()] {
            assert_eq!(
                dashboard.send(&format!("GET /runs/{}/log?name={log}", gated.run), "Host: localhost", "").0,
                404
            );
        }
    }
    assert_has(&show("big.md"), &["over 512 KB"]);
    assert_has(&show("picture.png"), &["not UTF-8"]);
}

#[test]
fn documents_are_found_after_their_folder_has_moved() {
    let gated = Gated::new("Plan");
    let folder = gated.folder();
    gated.project.write(folder.join("plan.md"), "Still here");
    fs::rename(&folder, folder.with_file_name("renamed")).unwrap();
    assert_has(&Dashboard::start(&gated.project).get(&format!("/runs/{}", gated.run)), &["Still here"]);
}

#[test]
fn a_classic_childs_question_is_answered_on_its_parents_page() {
    let mut gated = Gated::started(json!({}));
    let server = &mut gated.server;
    let parent = server.call("start_session", json!({ "workflow_id": "ship" })).json()["session_index"].clone();
    let child = server.call("dispatch_child", json!({ "session_index": parent, "workflow_id": "ship" })).json();
    let (parent, child) = (parent.as_str().unwrap(), child["session_index"].as_str().unwrap());
    server.call("next_activity", json!({ "session_index": child, "activity_id": "plan" }));
    server.call("yield_checkpoint", json!({ "session_index": child, "checkpoint_id": "plan-review" }));

    let dashboard = Dashboard::start(&gated.project);
    let list = dashboard.get("/");
    let order: Vec<_> = list.split("id=\"run-").skip(1).map(|rest| &rest[..6]).collect();
    assert_eq!(order, [parent, child, &gated.run]);
    assert_eq!(dashboard.answer(child, &format!("{}&option=approve", dashboard.hidden_fields(parent))).0, 303);
    assert_has(&server.call("resume_checkpoint", json!({ "session_index": child })).text, &["approve"]);
}

#[test]
fn the_list_is_paged_with_those_waiting_first() {
    let mut gated = Gated::new("Oldest");
    for _ in 0..51 {
        gated.server.call("start_run", json!({ "workflow": "ship", "request": "Later" }));
    }
    let dashboard = Dashboard::start(&gated.project);
    let pages = ["/", "/?page=2", "/?status=aborted"].map(|path| dashboard.get(path));
    let shape = |page: &String| (page.matches("id=\"run-").count(), page.contains("rel=\"next\""));
    assert_eq!(pages.each_ref().map(shape), [(50, true), (2, false), (0, false)]);
    assert_eq!(between(&pages[0], "id=\"run-", "\""), gated.run);
}

#[test]
fn a_fault_of_the_server_is_a_500_and_exit_code_2() {
    let gated = Gated::new("Add a CSV export.");
    let journal = rusqlite::Connection::open(gated.project.state_dir().join("journal.sqlite")).unwrap();
    journal.execute("UPDATE entries SET mac = 'damaged'", []).unwrap();
    let dashboard = Dashboard::start(&gated.project);
    assert_eq!(dashboard.send(&format!("GET /runs/{}", gated.run), "Host: localhost", "").0, 500);
    gated.project.refusal(&["runs", "abort", &gated.run], 2);
    gated.project.refusal(&["runs", "abort", "AAAAAA"], 1);
}

#[test]
fn commands_and_evidence_are_shown_as_written() {
    let steps = "- {kind: command, id: heat, check: 'echo \"**hot** <b> [a](b)\" `true`; exit 3'}
- {kind: command, id: cool, check: exit 4, on_fail: fail}";
    let written = "echo &quot;**hot** &lt;b&gt; [a](b)&quot; `true`; exit 3";
    let project = Project::kiln("[]", steps);
    let mut server = project.serve();
    let run = server.start_kiln()["run"].as_str().unwrap().to_owned();
    let dashboard = Dashboard::start(&project);
    let page = || dashboard.get(&format!("/runs/{run}"));
    let mut answer = |option: &str| {
        assert_eq!(dashboard.answer(&run, &format!("{}&option={option}", dashboard.hidden_fields(&run))).0, 303);
        server.call("advance", json!({ "run": run }));
    };
    assert_has(between(&page(), "<pre class=\"verbatim\">", "</pre>"), &["sandbox", written]);

    answer("allow");
    assert_has(between(&page(), "<pre class=\"verbatim\">", "</pre>"), &["**hot** &lt;b&gt; [a](b)"]);
    assert_has(between(&page(), "<ul class=\"evidence\"", "</ul>"), &[written, "exit code 3"]);

    answer("continue");
    assert_has(between(&page(), "id=\"ending\"", "</section>"), &["Step `cool` failed with exit code 4.", written]);
    assert_has(&dashboard.get("/?status=failed"), &[&run, "badge failed", "aria-current=\"page\">Failed"]);
    assert!(!dashboard.get("/?status=aborted").contains(&run));
}
