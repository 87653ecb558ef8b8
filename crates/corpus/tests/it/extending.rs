//! `extends`.

use crate::short::{assert_fault, compile};

const BASE: (&str, &str) = (
    "base.yaml",
    "title: Farm
inputs: {field: text}
rules: [Shut the gate.]
steps:
- {id: sow, do: Sow., out: {seed: text}}
- id: tend
  steps: [{id: water, do: 'Water {seed}.'}, {id: weed, do: Weed.}]
- {id: reap, do: Reap.}",
);

fn steps_after(changes: &str) -> String {
    let corpus = compile(&[("w.yaml", &format!("extends: base\nsteps:\n{changes}")), BASE]);
    let steps = corpus.workflow("w").unwrap().activities.iter().flat_map(|activity| activity.all_steps());
    let named = steps.map(|step| if step.file.path == "w.yaml" { step.id.to_uppercase() } else { step.id.clone() });
    named.collect::<Vec<_>>().join(" ")
}

#[test]
fn steps_are_replaced_skipped_and_placed_at_any_depth() {
    for (changes, steps) in [
        ("- {id: reap, do: Mow.}", "sow tend water weed REAP"),
        ("- {id: weed, do: Hoe.}", "sow tend water WEED reap"),
        ("- {id: tend, skip: true}", "sow reap"),
        ("- {id: sow, skip: true}", "tend water weed reap"),
        ("- {id: dig, do: Dig., before: sow}", "DIG sow tend water weed reap"),
        ("- {id: a, do: A., following: water}\n- {id: b, do: B., following: water}", "sow tend water A B weed reap"),
    ] {
        assert_eq!(steps_after(changes), steps, "{changes}");
    }
}

#[test]
fn rules_and_inputs_are_added() {
    let corpus = compile(&[("w.yaml", "extends: base\nrules: [Wear boots.]\ninputs: {acres: number}"), BASE]);
    let workflow = corpus.workflow("w").unwrap();
    assert_eq!(workflow.worker_rules, ["Shut the gate.", "Wear boots."]);
    assert!(workflow.is_input("field") && workflow.is_input("acres"));
    assert_eq!(workflow.summary.title, "Farm");
}

#[test]
fn a_prompt_file_is_relative_to_the_file_that_names_it() {
    let base = [("base/workflow.yaml", "steps: [{file: sow.md}]"), ("base/sow.md", "Sow.")];
    assert!(compile(&[("w.yaml", "extends: base"), base[0], base[1]]).workflow("w").is_ok());
}

#[test]
fn mistakes_name_their_line_and_the_likely_fix() {
    for (text, line, words) in [
        ("extends: bsae", 1, ["no workflow `bsae`", "`base`"]),
        ("extends: w", 1, ["itself", "cycle"]),
        ("extends: base\nsteps:\n- {id: rep, do: Mow.}", 3, ["`before: ID`", "`reap`"]),
        ("extends: base\nsteps:\n- {id: dig, do: Dig., before: sew}", 3, ["no step `sew`", "`sow`"]),
        ("extends: base\nsteps:\n- {id: dig, do: 'Dig for {seed}.', before: sow}", 3, ["`seed`", "later step"]),
        ("steps:\n- {do: Dig., before: sow}", 2, ["`before`", "`extends`"]),
    ] {
        assert_fault(&[("w.yaml", text), BASE], &format!("w.yaml:{line}"), &words);
    }
    let asking = ("base.yaml", "steps: [{id: sow, do: Sow.}, {id: good, ask: Good?, revise: sow}]");
    assert_fault(
        &[("w.yaml", "extends: base\nsteps:\n- {id: sow, skip: true}"), asking],
        "w.yaml:3",
        &["`good` goes back"],
    );
    assert_fault(&[("w.yaml", "extends: v"), ("v.yaml", "extends: w")], "v.yaml:1", &["cycle", "w → v → w"]);
}
