//! What is stored beside the runs, for lists and for the dashboard, is read in each of its formats.

use std::path::Path;

use serde_json::{Value, json};

use super::phases::project_with_journal;
use crate::bakery::{FIXTURES, column};
use crate::dashboard::{Dashboard, between};
use crate::project::{Project, assert_has};

fn search(project: &Project, words: &str) -> Value {
    project.json(&["runs", "list", "--search", words])["runs"].take()
}

#[test]
fn listings_of_format_1_are_searched_and_upgraded() {
    let project = project_with_journal(&Path::new(FIXTURES).join("format-1-phases"));
    // It was answered from the command line, and its agent has not called since.
    let (run, found) = ("ZVX3TS", search(&project, "zvx3ts garden"));
    assert_eq!([column(&found, "index"), column(&found, "awaits_agent")], [json!([run]), json!([true])]);
    let page = Dashboard::start(&project).get(&format!("/runs/{run}"));
    assert_has(between(&page, "id=\"decisions\"", "</section>"), &["by the user", "<strong>Sow it</strong>"]);

    project.run(&["runs", "abort", run]);
    let query = "SELECT listing ->> 'format' FROM sessions WHERE session = ?1";
    assert_eq!(project.journal().query_row(query, [run], |row| row.get(0)), Ok(2));
}

#[test]
fn listings_of_format_2_and_memos_of_format_1_are_read() {
    let project = project_with_journal(&Path::new(FIXTURES).join("format-2-memos"));
    let found = search(&project, "marzipan");
    let page = Dashboard::start(&project).get(&format!("/runs/{}", found[0]["index"].as_str().unwrap()));
    assert_has(between(&page, "id=\"decisions\"", "</section>"), &["One tier. Bake it?", "Revise", "Taller"]);
    assert_has(between(&page, "class=\"revision\"", "</details>"), &["One tier of sponge", "Two tiers of sponge"]);
}
