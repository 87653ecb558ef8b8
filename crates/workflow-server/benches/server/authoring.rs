//! How `check` and `simulate` grow with a workflow: the whole process, from its start to its exit.

use std::path::Path;

use crate::client::command;
use crate::corpus::write;
use crate::{STARTS, compare, heading, median, time};

pub(crate) fn measure(scratch: &Path, activities: usize) {
    let sizes = [activities / 10, activities];
    let folders = sizes.map(|size| {
        let folder = scratch.join(format!("chain-{size}"));
        write_chain(&folder.join("chain"), size);
        folder
    });
    heading("Activities in a workflow, ms", &sizes[0].to_string(), &sizes[1].to_string());
    for arguments in [&["check"][..], &["simulate", "chain"]] {
        let [few, many] = folders.each_ref().map(|folder| {
            let run = || command(folder, &scratch.join("authoring")).args(arguments).output().unwrap();
            median((0..STARTS).map(|_| time(|| assert!(run().status.success()))))
        });
        compare(arguments[0], few, many);
    }
}

/// Each activity has a technique of its own, which reads what the one before gave, and an exit that tests its output.
fn write_chain(folder: &Path, activities: usize) {
    let variables = "[{ name: part_0, type: string, defaultValue: none }]";
    write(&folder.join("workflow.yaml"), &format!("id: chain\nversion: 1.0.0\ntitle: Chain\nvariables: {variables}\n"));
    for number in 1..=activities {
        let next = if number == activities { "__terminal__".to_owned() } else { format!("a{}", number + 1) };
        let activity = format!(
            "id: a{number}\nversion: 1.0.0\nname: Link\nsteps: [{{ kind: technique, technique: t{number} }}]
transitions: [{{ to: a{number}, when: part_{number} == 'faulty' }}, {{ to: {next}, isDefault: true }}]\n"
        );
        let technique = format!(
            "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nGo on from {{part_{}}}.\n## Outputs\n### part_{number}\n",
            number - 1
        );
        write(&folder.join(format!("activities/{number}-a{number}.yaml")), &activity);
        write(&folder.join(format!("techniques/t{number}.md")), &technique);
    }
}
