//! `add`, from a repository in the project's home folder.

use serde_json::{Value, json};

use super::TEA;
use crate::commands::support::{answer, assert_turn, done, evidence, report, run_of, serve, sh};
use crate::project::{Project, assert_has};
use crate::simulate::technique;

const BREW: &str = "workflows/prompts/brew.md";

/// A project, and a repository with `tea`, `chai` that extends it, and `toast` that uses a technique of `kitchen`.
struct Team {
    project: Project,
    url: String,
}

impl Team {
    fn new() -> Self {
        let project = Project::new();
        let team = Self { url: format!("file://{}/team", project.home.display()), project };
        team.write("workflows/tea.yaml", &TEA.replace("do: Brew the tea.", "file: prompts/brew.md"));
        team.write(BREW, "Brew the tea.\n");
        team.write("workflows/tests/tea/usual.yaml", "expect: { asked: [taste], ran: [warm] }");
        team.write("workflows/chai.yaml", "extends: tea\nrules: [Add spice.]");
        team.write("workflows/toast.yaml", "steps: [{ use: 'kitchen::grill' }]");
        team.write("workflows/kitchen/techniques/grill.md", &technique("Mind the [heat](../resources/heat.md).", ""));
        team.write("workflows/kitchen/techniques/fry.md", &technique("Fry it.", ""));
        team.write("workflows/kitchen/resources/heat.md", "Medium.");
        team.write("README.md", "Ours.");
        sh(&team.project, "git config --global user.name Ann; git config --global user.email ann@example.invalid");
        team.commit("git init -qb main");
        team
    }

    fn write(&self, path: &str, text: &str) {
        self.project.write(self.project.home.join("team").join(path), text);
    }

    /// Runs a script in the repository, and commits. Returns the commit.
    fn commit(&self, script: &str) -> String {
        let script = format!("cd ~/team; {script}; git add -A; git commit -qm more; git rev-parse HEAD");
        sh(&self.project, &script).trim().to_owned()
    }

    #[track_caller]
    fn add(&self, names: &[&str]) -> String {
        self.project.exits_with(0, &[&["add", &self.url], names].concat())
    }

    /// What an `add` that must fail, and change nothing, says.
    #[track_caller]
    fn refusal(&self, code: i32, arguments: &[&str]) -> String {
        let listing = || (self.project.files(), sh(&self.project, "find . ~/ -name .git -prune -o -print | sort"));
        let before = listing();
        let said = self.project.exits_with(code, &[&["add"], arguments].concat());
        assert_eq!(listing(), before);
        said
    }

    fn files(&self) -> Vec<String> {
        let folder = self.project.root.join("workflows");
        let relative = |(path, _): (std::path::PathBuf, _)| path.strip_prefix(&folder).unwrap().display().to_string();
        self.project.files().into_iter().map(relative).collect()
    }

    fn record(&self) -> Value {
        serde_json::from_str::<Value>(&self.project.read("workflows/added.json")).unwrap()["workflows"].take()
    }
}

#[test]
#[ignore = "needs git"]
fn an_added_workflow_passes_check_test_and_a_run_and_its_command_needs_consent() {
    let team = Team::new();
    let project = &team.project;
    assert_has(&team.add(&["tea"]), &["Added tea from", "only with your consent", "test -d ."]);
    assert_eq!(team.files(), ["added.json", "prompts/brew.md", "tea.yaml", "tests/tea/usual.yaml"]);
    assert_eq!(team.record()["tea"]["commit"], sh(project, "git -C ~/team rev-parse HEAD").trim());
    assert_has(&project.run(&["check", "--strict"]), &["1 workflow: no findings"]);
    assert_has(&project.run(&["test"]), &["1 passed"]);

    let server = &mut serve(project);
    let brew = server.call("start_run", json!({ "workflow": "tea" }));
    assert_has(&brew.text, &["Brew the tea."]);
    let consent = report(server, &brew, json!({ "strength": "weak", "cups": 1 }));
    assert_turn(&consent, "checkpoint", "allow-commands");
    project.run(&["runs", "answer", run_of(&brew), "allow"]);
    let taste = done(server, &consent);
    let ending = answer(server, &taste, "approve");
    assert_turn(&ending, "status", "completed");
    assert_eq!(evidence(&ending), ["Step `warm`: `test -d .` passed."]);
}

#[test]
#[ignore = "needs git"]
fn what_a_workflow_refers_to_comes_with_it_and_nothing_else() {
    let team = Team::new();
    team.add(&["toast"]);
    assert_eq!(team.files(), ["added.json", "kitchen/resources/heat.md", "kitchen/techniques/grill.md", "toast.yaml"]);
    assert_has(&team.add(&["chai"]), &["Added chai, tea from"]);
    assert_has(&team.project.run(&["check", "--strict"]), &["3 workflows: no findings"]);
    assert_has(&team.add(&[]), &["Already up to date: chai, tea, toast"]);
}

#[test]
#[ignore = "needs git"]
fn a_branch_a_tag_and_a_commit_can_be_named() {
    let team = Team::new();
    let second = team.commit(&format!("git tag v1; git branch stable; echo Second. >{BREW}"));
    team.commit(&format!("echo Third. >{BREW}"));
    for (reference, text) in [("v1", "Brew the tea.\n"), (&second[..10], "Second.\n"), ("stable", "Brew the tea.\n")] {
        team.project.exits_with(0, &["add", &format!("{}#{reference}", team.url), "tea"]);
        assert_eq!((&*team.project.read(BREW), &team.record()["tea"]["ref"]), (text, &json!(reference)));
    }
}

#[test]
#[ignore = "needs git"]
fn adding_again_updates_and_never_overwrites_a_local_edit() {
    let team = Team::new();
    let project = &team.project;
    team.add(&["tea"]);
    project.write(BREW, "Brew it our way.\n");
    // This is no edit: git checks files out so on Windows.
    for path in ["workflows/tea.yaml", "workflows/added.json"] {
        project.edit(path, "\n", "\r\n");
    }
    let commit = team.commit("echo 'rules: [Sit down.]' >>workflows/tea.yaml; git rm -qr workflows/tests");
    assert_has(&team.add(&["tea"]), &["updated workflows/tea.yaml", "kept your edit of workflows/prompts/brew.md"]);
    assert_eq!(team.files(), ["added.json", "prompts/brew.md", "tea.yaml"]);
    assert_has(&project.read("workflows/tea.yaml"), &["Sit down."]);
    assert_eq!(team.record()["tea"]["commit"], commit);

    team.commit(&format!("echo Theirs. >{BREW}; echo 'description: Hot.' >>workflows/tea.yaml"));
    assert_has(&team.refusal(1, &[&team.url, "tea"]), &["prompts/brew.md was edited here", "move them away"]);
    sh(project, &format!("rm {BREW}"));
    team.add(&["tea"]);
    assert_eq!(project.read(BREW), "Theirs.\n");
}

#[test]
#[ignore = "needs git"]
fn a_file_or_a_name_of_the_projects_own_is_not_taken() {
    let team = Team::new();
    team.project.write(BREW, "Brew beer.");
    assert_has(&team.refusal(1, &[&team.url]), &["brew.md is the project's own"]);
    team.project.write("workflows/toast/workflow.yaml", "steps: [{ do: Raise a glass. }]");
    assert_has(&team.refusal(2, &[&team.url, "toast"]), &["already has the name `toast`"]);
}

#[test]
#[ignore = "needs git"]
fn bad_input_says_what_to_do_and_changes_nothing() {
    let team = Team::new();
    let url = &team.url;
    team.commit("echo 'steps: [{ doo: It. }]' >workflows/torn.yaml");
    for (arguments, part) in [
        (&[&format!("{url}-gone"), "tea"][..], "cannot fetch"),
        (&[&format!("{url}#v9"), "tea"], "v9"),
        (&[&format!("{url}#abc123"), "tea"], "has no commit `abc123`"),
        (&[&format!("{url}#--all"), "tea"], "is not a branch"),
        (&["--", "--bare"], "is not the address"),
        (&[url, "../tea"], "It has: chai, tea, toast, torn"),
        (&[url], "To leave a workflow out, name the others"),
    ] {
        assert_has(&team.refusal(2, arguments), &[part]);
    }
    for (record, part) in [
        ("<<<<<<< HEAD", "Mend it"),
        (r#"{"format": 2}"#, "Upgrade"),
        (&include_str!("added_1.json").replace("old/note.md", "../note.md"), "no file among the workflows"),
    ] {
        team.project.write("workflows/added.json", record);
        assert_has(&team.refusal(2, &[url, "tea"]), &["added.json", part]);
    }
}

#[test]
#[ignore = "needs git"]
fn a_stored_record_is_read_and_its_entries_are_kept() {
    let (team, stored) = (Team::new(), include_str!("added_1.json"));
    team.project.write("workflows/added.json", &format!("\u{feff}{stored}"));
    team.project.write("workflows/toast.yaml", "steps: [{ do: Toast it. }]\n");
    assert_has(&team.refusal(1, &[&team.url, "toast"]), &["was added from https://example.com/others.git"]);
    team.add(&["tea"]);
    assert_eq!(team.record()["toast"], serde_json::from_str::<Value>(stored).unwrap()["workflows"]["toast"]);
}

#[test]
#[ignore = "needs git"]
fn no_link_is_followed_out_of_the_source_or_out_of_the_folder() {
    let team = Team::new();
    sh(&team.project, "echo Private. >~/diary.md; mkdir ~/elsewhere");
    for target in ["~/diary.md", "../../../diary.md", "../../README.md"] {
        team.commit(&format!("ln -sf {target} {BREW}"));
        assert_has(&team.refusal(2, &[&team.url, "tea"]), &["prompts/brew.md", "symbolic link"]);
    }
    team.commit(&format!("ln -sf ../kitchen/resources/heat.md {BREW}"));
    sh(&team.project, "mkdir workflows; ln -s ~/elsewhere workflows/prompts");
    assert_has(&team.refusal(2, &[&team.url, "tea"]), &["workflows/prompts is a symbolic link"]);
    sh(&team.project, "rm workflows/prompts");
    team.add(&["tea"]);
    assert!(!team.project.root.join(BREW).is_symlink());
    assert_eq!(team.project.read(BREW), "Medium.");
}

#[test]
#[ignore = "needs git"]
fn nothing_of_the_source_is_run_and_its_hidden_files_stay_behind() {
    let team = Team::new();
    team.write("workflows/soup/workflow.yaml", "steps: [{ run: touch ~/ran }]");
    team.write("workflows/soup/.gitattributes", "* filter=note");
    team.commit("true");
    sh(&team.project, "git config --global filter.note.smudge 'touch ~/ran; cat'");
    team.add(&["soup"]);
    assert_eq!(team.files(), ["added.json", "soup/workflow.yaml"]);
    assert!(!team.project.home.join("ran").exists());
}

#[test]
#[ignore = "needs git"]
fn a_write_that_fails_halfway_is_undone() {
    let team = Team::new();
    team.add(&["tea"]);
    // No file system takes such a name, but git does. The folder that is made for it must go again too.
    let entry = format!("100644,$(git rev-parse HEAD:README.md),workflows/tea/{}.md", "x".repeat(300));
    team.commit(&format!("echo Second. >{BREW}"));
    sh(&team.project, &format!("cd ~/team; git update-index --add --cacheinfo {entry}; git commit -qm long"));
    assert_has(&team.refusal(2, &[&team.url, "tea"]), &["cannot write"]);
}

#[test]
#[ignore = "needs git"]
fn with_user_they_are_added_for_every_project() {
    let team = Team::new();
    team.add(&["tea", "--user"]);
    assert_eq!(team.files(), [""; 0]);
    assert_has(&team.project.run(&["test", "tea"]), &[".config/workflow-server/workflows/tests/tea/usual.yaml"]);
}

#[test]
#[ignore = "needs git"]
fn a_script_that_a_command_names_comes_too_and_a_workflow_that_has_gone_is_named() {
    let team = Team::new();
    team.write("workflows/wash.yaml", "steps: [{ run: 'sh \"./workflows/scripts/wash.sh\" --hot' }]");
    team.write("workflows/scripts/wash.sh", "true");
    team.write("workflows/scripts/dry.sh", "true");
    team.commit("true");
    team.add(&["wash"]);
    assert_eq!(team.files(), ["added.json", "scripts/wash.sh", "wash.yaml"]);

    team.commit("git mv workflows/wash.yaml workflows/rinse.yaml");
    assert_has(&team.add(&["rinse"]), &["no longer has `wash`"]);
}
