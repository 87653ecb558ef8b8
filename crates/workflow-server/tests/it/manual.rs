//! Runs the manual's examples.
//!
//! A block whose first line is a comment with a path is written there, or with `added to` appended. The commands of a
//! `console` block are run, and must print what it shows. Those of an `sh` block must at least parse.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::agents::Agents;
use crate::client::Server;
use crate::commands::support::{citing, done, report, run_of, sh};
use crate::project::{Project, assert_has};
use crate::short::misfit_with_schema;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// Its examples are mistakes and their mends, which the lint crate's own cases cover.
const GENERATED: &str = "rules.md";

struct Block {
    language: String,
    text: String,
}

fn pages() -> Vec<PathBuf> {
    let docs = Path::new(ROOT).join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md") && !path.ends_with(GENERATED));
    docs.chain([Path::new(ROOT).join("README.md")]).collect()
}

fn blocks(page: impl AsRef<Path>) -> Vec<Block> {
    let text = std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, text)| Block { language: language.to_owned(), text: format!("{text}\n") }).collect()
}

impl Block {
    /// Returns whether it names a file.
    fn save(&self, project: &Project) -> bool {
        let (first, rest) = self.text.split_once('\n').unwrap();
        let Some(path) = first.split(' ').find(|word| word.starts_with("workflows/")) else { return false };
        let earlier = if first.contains("added to") { project.read(path) } else { String::new() };
        project.write(path, &(earlier + rest));
        true
    }

    fn has_line_starting(&self, start: &str) -> bool {
        self.text.lines().any(|line| line.starts_with(start))
    }
}

/// The arguments of the line's `workflow-server` command, if it has one.
fn arguments(line: &str) -> Option<Vec<String>> {
    let command = line.strip_prefix("workflow-server ").or_else(|| line.strip_prefix("cargo run -- "))?;
    let command = if command.starts_with("--") { format!("serve {command}") } else { command.to_owned() };
    Some(shlex::split(&command).unwrap().into_iter().take_while(|word| !["--", ">", "|"].contains(&&**word)).collect())
}

fn run_line(project: &Project, line: &str, more: &[&str]) -> Option<String> {
    let arguments = arguments(line)?;
    Some(project.run(&[&arguments.iter().map(String::as_str).collect::<Vec<_>>(), more].concat()))
}

fn run_short_workflow(project: &Project, name: &str, text: &str) {
    assert_eq!(misfit_with_schema(project, "short", text), None, "{text}");
    assert_has(&project.run(&["check", "--strict"]), &["no findings"]);
    assert_has(&project.run(&["simulate", name]), &["Status: completed"]);
    project.run(&["simulate", "--coverage", name]);
}

/// A piece of the long format names techniques and activities that are not there, so it is only loaded.
fn load_long_piece(block: &Block) {
    let (mut workflow, mut activity) =
        ("id: w\nversion: 1.0.0\ntitle: W\n".to_owned(), "id: a\nversion: 1.0.0\nname: A\n".to_owned());
    let indented = block.text.replace('\n', "\n  ");
    match block.text.split([':', '\n']).next().unwrap() {
        "id" if block.has_line_starting("title:") => workflow.clone_from(&block.text),
        "id" => activity.clone_from(&block.text),
        "fragments" => workflow += &block.text,
        "- name" => workflow += &format!("variables:\n{}", block.text),
        "- kind" => activity += &format!("steps:\n{}", block.text),
        "when" | "condition" => activity += &format!("steps:\n- kind: action\n  id: s\n  {indented}"),
        _ => panic!("no test knows what to do with this example:\n{}", block.text),
    }
    let project = Project::new();
    assert_eq!(misfit_with_schema(&project, "workflow", &workflow), None, "{workflow}");
    assert_eq!(misfit_with_schema(&project, "activity", &activity), None, "{activity}");
    let files = [("w/workflow.yaml", workflow), ("w/activities/1-a.yaml", activity)];
    let corpus = workflow_corpus::Corpus::compile(files.into_iter().collect());
    let faults = corpus.workflow("w").unwrap().activity_errors.iter().map(|error| error.message());
    assert_eq!(Vec::from_iter(faults.filter(|fault| !fault.contains("fragment"))), [""; 0]);
}

fn run_page(page: &Path) -> usize {
    let (project, blocks) = (Project::new(), blocks(page));
    for block in blocks.iter().filter(|block| block.language == "markdown") {
        block.save(&project);
    }
    for block in &blocks {
        match block.language.as_str() {
            // `scripts/test-outside` lints these.
            "yaml" if block.text.starts_with("# .github/") => {}
            "yaml" if block.save(&project) => {
                let path = block.text.lines().next().unwrap().rsplit(' ').next().unwrap();
                match path.split(['/', '.']).nth(1).unwrap() {
                    "tests" => assert_has(&project.run(&["test"]), &[&format!("ok      {path}")]),
                    name => run_short_workflow(&project, name, &project.read(path)),
                }
            }
            "yaml" if page.ends_with("definitions.md") => load_long_piece(block),
            "yaml" if page.ends_with("scenarios.md") => {
                project.write("scenario.yaml", &block.text);
                assert_eq!(
                    project.json(&["simulate", "implement", "--scenario", "scenario.yaml"])["unused"],
                    json!([])
                );
            }
            "yaml" => {
                project.write("workflows/example.yaml", &block.text);
                run_short_workflow(&project, "example", &block.text);
            }
            "console" => {
                for (line, shown) in block.text.split("$ ").filter_map(|command| command.split_once('\n')) {
                    assert_has(&run_line(&project, line, &[]).unwrap(), &[shown]);
                }
            }
            "sh" => {
                for help in block.text.lines().filter_map(|line| run_line(&project, line, &["--help"])) {
                    assert_has(&help, &["Usage:"]);
                }
            }
            _ => {}
        }
    }
    blocks.len()
}

#[test]
fn every_example_works() {
    assert!(pages().iter().map(|page| run_page(page)).sum::<usize>() > 50);
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let prose: String = text.split("\n```").step_by(2).flat_map(|part| part.split('`').step_by(2)).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (path, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            assert!(target.exists(), "{page:?}: {link}");
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            assert!(fragment.is_empty() || has_heading(), "{page:?}: {link}");
        }
    }
}

#[test]
#[ignore = "needs git"]
fn the_run_in_the_readme_and_the_concepts_page_is_a_real_one() {
    let project = Project::new();
    blocks("README.md")[0].save(&project);
    project.write(project.home.join("npm"), "#!/bin/sh\ngrep -q import cli.js");
    std::fs::set_permissions(project.home.join("npm"), PermissionsExt::from_mode(0o755)).unwrap();
    sh(&project, "git init -q; touch cli.js");
    let path = format!("{}:{}", project.home.display(), std::env::var("PATH").unwrap());
    let server = &mut Server::start(project.server_command().env("PATH", path), json!({}));

    let plan = server.call("start_run", json!({ "workflow": "upgrade", "request": "Move to chalk 5" }));
    let folder = plan.text.lines().find_map(|line| line.strip_prefix("Planning folder: ")).unwrap();
    let summary = json!({ "summary": "Chalk 5 needs `import` in two files." });
    let too_early = server.refusal("advance", citing(&plan, json!({ "outputs": summary })));
    project.write(format!("{folder}/plan.md"), "Convert them.");
    let consent = report(server, &plan, summary);
    project.run(&["runs", "answer", run_of(&plan), "allow"]);
    let approval = done(server, &consent);
    let upgrade = server.call("answer_checkpoint", citing(&approval, json!({ "option": "approve" })));
    project.write("package.json", "{}");
    let fix = done(server, &upgrade);
    project.write("cli.js", "import");
    let dispatch = done(server, &fix);
    let mut agents = Agents::default();
    let review = server.call("advance", agents.hand_to_worker(dispatch.turn()));
    server.call("advance", agents.report(review.turn(), json!({ "verdict": "Both imports are converted." })));
    let ending = done(server, &dispatch);

    let all =
        [&plan, &consent, &approval, &fix, &dispatch, &ending].map(|turn| turn.text.as_str()).join("\n") + &too_early;
    let all = all.replace(folder, ".engineering/artifacts/planning/2026-12-29-upgrade-move-to-chalk-5");
    let all = all.replace(run_of(&plan), "K3F7QA");
    for block in ["README.md", "docs/concepts.md"].iter().flat_map(blocks).filter(|block| block.language == "text") {
        assert_has(&all, &[block.text.trim_end()]);
    }
}
