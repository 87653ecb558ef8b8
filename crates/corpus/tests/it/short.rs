//! The short format: what loads, and what each mistake is told.

use workflow_corpus::{Corpus, StepKind};

pub(crate) fn compile(files: &[(&str, &str)]) -> Corpus {
    Corpus::compile(files.iter().copied().collect())
}

/// The fault must be at `place`, such as `w.yaml:3`, and hold each of the words.
#[track_caller]
pub(crate) fn assert_fault(files: &[(&str, &str)], place: &str, words: &[&str]) {
    let message = compile(files).workflow("w").map(|_| ()).expect_err(files[0].1);
    for part in words.iter().chain([&format!("{place}:").as_str()]) {
        assert!(message.contains(part), "no `{part}` in:\n{message}\nfor:\n{}", files[0].1);
    }
}

/// Each case is the lines after `steps:`, the line of the fault, and words of its message.
#[track_caller]
fn assert_faults(cases: &[(&str, usize, &[&str])]) {
    for (steps, line, words) in cases {
        assert_fault(&[("w.yaml", &format!("steps:\n{steps}"))], &format!("w.yaml:{line}"), words);
    }
}

fn prompt_of(corpus: &Corpus) -> String {
    match &corpus.workflow("w").unwrap().activities[0].steps[0].kind {
        StepKind::Prompt(prompt) => prompt.text.clone(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_top_level_step_is_an_activity_wherever_the_file_stands() {
    for path in ["w.yaml", "w.yml", "w/workflow.yaml"] {
        let corpus =
            compile(&[(path, "steps:\n- {id: sow, do: Sow.}\n- do: Wait.\n- {id: step-4, say: Ripe.}\n- do: Reap.")]);
        let ids: Vec<_> = corpus.workflow("w").unwrap().activities.iter().map(|it| it.id.as_str()).collect();
        assert_eq!(ids, ["sow", "step-2", "step-4", "step-4-x"]);
    }
}

#[test]
fn a_prompt_file_arrives_whole_whatever_its_headings() {
    let text =
        "---\nname: sow\n---\n# Role\nYou farm.\n\n## Inputs\n- seed\n\n## Anything else\n```\n{ \"json\": 1 }\n```";
    let corpus = compile(&[("w/workflow.yaml", "steps: [{file: ../prompts/sow.md}]"), ("prompts/sow.md", text)]);
    assert_eq!(prompt_of(&corpus), text);
}

#[test]
fn files_as_editors_save_them_load_the_same() {
    let files = [
        ("w.yaml", "title: Farm\nsteps:\n  - do: |\n      Sow.\n\n      Wait.\n  - file: reap.md\n"),
        ("reap.md", "Reap.\n"),
    ];
    let clean = compile(&files);
    let saved =
        |save: fn(&str) -> String| Corpus::compile(files.iter().map(|(path, text)| (*path, save(text))).collect());
    assert_eq!(saved(|text| format!("\u{feff}{}", text.replace('\n', "  \r\n"))).hash, clean.hash);
    assert_eq!(prompt_of(&saved(|text| format!("---\n# A comment\n{}", text.trim_end()))), prompt_of(&clean));
}

#[test]
fn a_misshapen_step_names_its_line_and_the_likely_fix() {
    assert_faults(&[
        ("- do: Sow.\n  write: a.md", 3, &["unknown key `write`", "`writes`"]),
        ("- prompt: Sow.", 2, &["unknown key `prompt`", "`do`"]),
        ("- do: Sow.\n  fix: Again.", 3, &["`run` or `check`"]),
        ("- do: Sow.\n  run: make", 3, &["`do` and `run`", "two steps"]),
        ("- id: sow", 2, &["needs a verb"]),
        ("- Sow the field.", 2, &["write `do:`"]),
        ("- {id: sow, do: Sow.}\n- steps:\n  - {id: sow, do: Again.}", 4, &["used twice", "w.yaml:2"]),
        ("- file: sow.md", 2, &["no file sow.md"]),
        ("- file: ../sow.md", 2, &["inside the workflows folder"]),
        ("- {do: Sow., out: {seed: string}}", 2, &["write `text`"]),
        ("- {do: Sow., model: huge}", 2, &["small, medium, large"]),
        ("- {ask: Sow?, default: yes}", 2, &["approve, cancel"]),
        ("- {ask: Sow?, after: 30s}", 2, &["needs `default`"]),
        ("- parallel:\n  - {do: Sow., writes: a.md}\n  - {do: Buy., writes: a.md}", 4, &["both write `a.md`"]),
        ("- repeat: [{do: Sow.}]", 2, &["until"]),
    ]);
}

#[test]
fn text_that_yaml_would_drop_is_an_error() {
    assert_faults(&[
        ("- do: Paint door #12 first", 2, &["`#`", "quotes"]),
        ("- {do: Sow, then water it}", 2, &["then water it", "quotes"]),
        ("- do: {seed}", 2, &["quotes"]),
        ("- do: {seed} is sown", 2, &["quotes"]),
        ("- do: Note: be careful", 2, &["quotes"]),
        ("- check: ! grep -q weeds field", 2, &["`!`", "quotes"]),
        ("- {id: t, check: make}\n- when: !t.ok && t.observed\n  do: Weed.", 3, &["`!`", "quotes"]),
        ("- do: &then water it", 2, &["`&`", "quotes"]),
        ("- do: Sow.\nrules:\n- !important Shut the gate.", 4, &["`!`", "quotes"]),
    ]);
}

#[test]
fn a_reference_that_cannot_have_a_value_says_why() {
    let sow = "{id: sow, do: Sow., out: {seed: text}}";
    assert_faults(&[
        (&format!("- do: Water {{seed}}.\n- {sow}"), 2, &["`sow`", "later step"]),
        (&format!("- id: both\n  parallel:\n  - {sow}\n  - do: Water {{seed}}."), 5, &["another branch of `both`"]),
        (&format!("- {sow}\n- {{when: sead, do: Water.}}"), 3, &["`sead`", "`seed`"]),
        (&format!("- {sow}\n- {{each: seed, steps: [{{do: Water.}}]}}"), 3, &["make it a `list`"]),
        (&format!("- {sow}\n- {{id: seed, check: make}}"), 3, &["an output of `sow`", "`as`"]),
        (&format!("- parallel:\n  - {sow}\n  - {{do: Buy., out: {{seed: text}}}}"), 4, &["both write `seed`"]),
        ("- {id: soil, check: make}\n- {when: soil.passed, do: Sow.}", 3, &["no `passed`", "ok"]),
        (&format!("- {{ask: Sow?, revise: sow}}\n- {sow}"), 2, &["not an earlier step"]),
        (&format!("- {sow}\n- parallel:\n  - {{ask: Sow?, revise: sow}}"), 4, &["cannot go back out"]),
    ]);
}

#[test]
fn a_fault_in_a_prompt_file_is_placed_in_that_file() {
    let workflow = "steps:\n- file: sow.md\n- {do: Reap., out: {crop: text}}";
    assert_fault(&[("w.yaml", workflow), ("sow.md", "# Sow\n\nAs much as {crop}.")], "sow.md:3", &["later step"]);
}

#[test]
fn too_many_steps_are_refused() {
    assert_fault(&[("w.yaml", &format!("steps:\n{}", "- do: Sow.\n".repeat(501)))], "w.yaml:2", &["500 steps"]);
}
