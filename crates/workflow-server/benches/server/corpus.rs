//! Workflows to measure with.

use std::fs;
use std::path::{Path, PathBuf};

use workflow_corpus::Sources;

const ACTIVITIES: usize = 8;
const STEPS: usize = 6;

/// Workflows `w0`, `w1` and so on, with activities `a0`, `a1` and so on. The steps of `a0` are a loop without end.
pub(crate) fn generate(root: PathBuf, workflows: usize) -> PathBuf {
    const HEADER: &str = "---\nmetadata:\n  version: 1.0.0\n---\n";
    let mut random = fastrand::Rng::with_seed(1);
    let mut prose =
        |words| (0..words).map(|_| format!("{:x}", random.u32(..) >> random.u32(..24))).collect::<Vec<_>>().join(" ");
    for workflow in 0..workflows {
        let save = |path: &str, text: String| write(&root.join(format!("w{workflow}/{path}")), &text);
        save("workflow.yaml", format!("id: w{workflow}\nversion: 1.0.0\ntitle: Generated\ninitialActivity: a0\n"));
        save(
            "techniques/TECHNIQUE.md",
            format!("{HEADER}\n## Capability\n\nShared.\n\n## Rules\n\n### shared-rule\n\n{}.\n", prose(120)),
        );
        for activity in 0..ACTIVITIES {
            let sections: String = (0..STEPS).map(|step| format!("## Part {step}\n\n{}.\n\n", prose(120))).collect();
            save(&format!("resources/r{activity}.md"), sections);
            let mut steps = Vec::new();
            for step in 0..STEPS {
                let protocol: String = (1..6).map(|number| format!("{number}. Do {}.\n", prose(50))).collect();
                let link = format!("6. Follow the [guide](../resources/r{activity}.md#part-{step}).\n");
                let text = format!("{HEADER}\n## Capability\n\n{}.\n\n## Protocol\n\n{protocol}{link}", prose(30));
                save(&format!("techniques/t{activity}-{step}.md"), text);
                steps.push(format!("{{ kind: technique, technique: t{activity}-{step} }}"));
            }
            let mut steps = steps.join(", ");
            if activity == 0 {
                let always = "{ type: simple, variable: planning_folder_path, operator: exists }";
                steps = format!(
                    "{{ kind: loop, id: again, loopType: while, maxIterations: 100000, condition: {always}, steps: [{steps}] }}"
                );
            }
            let exit = format!("[{{ to: a{}, isDefault: true }}]", (activity + 1) % ACTIVITIES);
            let text =
                format!("id: a{activity}\nversion: 1.0.0\nname: Generated\nsteps: [{steps}]\ntransitions: {exit}\n");
            save(&format!("activities/0{activity}-a{activity}.yaml"), text);
        }
    }
    root
}

/// The corpus, and further copies of each of its workflows under other names.
pub(crate) fn multiply(folder: &Path, root: PathBuf, times: usize) -> PathBuf {
    for file in read(folder).files() {
        write(&root.join(&file.path), &file.text);
        for copy in 1..times {
            write(&root.join(format!("copy{copy}-{}", file.path)), &file.text);
        }
    }
    root
}

pub(crate) fn read(folder: &Path) -> Sources {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| {
            path.extension().is_some_and(|ending| ["md", "yaml", "yml"].iter().any(|known| ending == *known))
        })
        .map(|path| (path.strip_prefix(folder).unwrap().display().to_string(), fs::read_to_string(&path).unwrap()))
        .collect()
}

pub(crate) fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
