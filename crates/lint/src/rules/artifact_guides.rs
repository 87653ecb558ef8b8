use workflow_corpus::{META, Resource, ResourcePart, join_path};
use workflow_syntax::markdown;

use super::prelude::*;

pub(crate) const RULE: Rule = Rule {
    id: "artifact-guides",
    summary: "Every artifact has a template.",
    explanation: "With no template, each run lays the document out differently.\n\n\
        A row for the file name in the table under \"Planning artifact to guide map\", in the workflow's\n\
        `resources/README.md`, settles it if the guide that it links to exists. Otherwise a resource of the workflow or of\n\
        `meta` must have a heading that ends in Template, Skeleton, Artifact, Format or Structure, and must name the file\n\
        before its first `##` or after the words \"creation guide for\".",
    checks: &[MAPPED],
    run,
};

const MAPPED: Check = Check::error(
    "artifact-guide-mapped",
    "no resource is the guide for an artifact",
    "add a resource that names the file and has a `## Template` section",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    let guides: Vec<_> = context.corpus.resources.values().filter(|resource| has_template(resource)).collect();
    for technique in context.techniques() {
        let near = || guides.iter().filter(|guide| guide.workflow == technique.workflow || guide.workflow == META);
        for output in &technique.outputs {
            let Some(name) = &output.artifact else { continue };
            if !by_map(context, &technique.workflow, name).unwrap_or_else(|| near().any(|guide| names(guide, name))) {
                report.add(&MAPPED, (&technique.file, output.span), name, format!("`{name}` has no guide"));
            }
        }
    }
}

/// What the workflow's map says, if it has a row for the artifact.
fn by_map(context: &Context<'_>, workflow: &str, artifact: &str) -> Option<bool> {
    let resource = context.corpus.resources.get(&format!("{workflow}/resources/README.md"))?;
    let map = ResourcePart { resource, section: Some(resource.section("planning-artifact-to-guide-map")?) };
    let row = map.text().lines().find(|row| {
        let first_cell = row.strip_prefix('|').and_then(|cells| cells.split('|').next()).unwrap_or_default();
        first_cell.split(',').any(|name| name.trim_matches([' ', '`']) == artifact)
    })?;
    let targets = markdown::links(row).into_iter().filter_map(|link| link.target.split('#').next());
    let guides: Vec<_> = targets.filter(|target| target.ends_with(".md")).collect();
    let exists = |guide: &&str| join_path(&resource.file.path, guide).is_some_and(|path| context.file(&path).is_some());
    Some(guides.is_empty() || guides.iter().any(exists))
}

fn has_template(resource: &Resource) -> bool {
    let endings = ["template", "skeleton", "artifact", "format", "structure"];
    let mut titles = resource.sections.iter().filter(|section| (2..=4).contains(&section.level));
    resource.stem != "README"
        && titles.any(|section| endings.iter().any(|ending| section.title.to_lowercase().ends_with(ending)))
}

fn names(guide: &Resource, artifact: &str) -> bool {
    let text = &guide.file.text;
    let opening = text.split("\n## ").next().unwrap_or_default();
    let declares = |line: &str| {
        let start = line.to_ascii_lowercase().find("creation guide for");
        start.is_some_and(|start| line[start..].contains(artifact))
    };
    opening.contains(artifact) || (text.contains(artifact) && text.lines().any(declares))
}
