use serde::Deserialize;
use workflow_syntax::Span;

use super::prelude::*;
use crate::config::Glob;
use crate::file_set::{Index, STALE_SETTING, members};

pub(crate) const RULE: Rule = Rule {
    id: "prism-lens-reachability",
    summary: "An index names every file of a set, and only files that exist.",
    explanation: "When an agent picks a resource from a list in prose, one that the list omits is never used, and a name with\n\
        no file behind it fails mid-run. A pattern's group `name` is a file's name without its extension. If it also has a\n\
        group `key`, a catalog can say which name each key belongs to. It runs only if configured:\n\n\
        ```toml\n\
        [[prism-lens-reachability]]\n\
        files = \"audit/resources/*.md\"\n\
        except = [\"**/README.md\"]   # need not be named\n\
        index = { files = [\"audit/techniques/choose.md\"], pattern = '(?<name>[a-z-]+) \\((?<key>\\d+)\\)' }\n\
        catalog = { files = [\"audit/resources/README.md\"], pattern = '(?<key>\\d+): (?<name>[a-z-]+)' }   # optional\n\
        ```",
    checks: &[COVERAGE, FIDELITY, STALE_SETTING],
    run,
};

const COVERAGE: Check =
    Check::error("coverage", "no index names a file of the set", "add it to an index, or list it under `except`");
const FIDELITY: Check = Check::error(
    "name-fidelity",
    "an index has a name with no file, or with a key that the catalog gives to another",
    "correct the index",
);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setting {
    files: Glob,
    #[serde(default)]
    except: Vec<Glob>,
    index: Index,
    catalog: Option<Index>,
}

fn run(context: &Context<'_>, report: &mut Report) {
    for table in report.settings(&context.config.settings.prism_lens_reachability) {
        if let Err(why) = check(context, table.get_ref(), report) {
            report.add(&STALE_SETTING, context.config.place(table), table.get_ref().files.text(), why);
        }
    }
}

fn check(context: &Context<'_>, setting: &Setting, report: &mut Report) -> Result<(), String> {
    let files = members(context, &setting.files)?;
    let mentions = setting.index.mentions(context)?;
    let catalog = setting.catalog.as_ref().map(|catalog| catalog.mentions(context)).transpose()?.unwrap_or_default();
    for (name, file) in files.iter().filter(|(_, file)| !setting.except.iter().any(|glob| glob.matches(&file.path))) {
        if mentions.iter().all(|mention| mention.name != *name) {
            report.add(&COVERAGE, (file, Span::default()), *name, format!("no index names `{name}`"));
        }
    }
    for mention in &mentions {
        let (name, names) = (mention.name, || files.iter().map(|(name, _)| *name));
        let listed = catalog.iter().find(|entry| entry.key.is_some() && entry.key == mention.key);
        if names().all(|known| known != name) {
            let message = format!("no file of `{}` is named `{name}`", setting.files.text());
            report.add(&FIDELITY, mention.place, name, message).suggest(name, names());
        } else if let Some(listed) = listed.filter(|listed| listed.name != name) {
            let message =
                format!("the catalog gives {} to `{}`, not `{name}`", listed.key.unwrap_or_default(), listed.name);
            report.add(&FIDELITY, mention.place, name, message);
        }
    }
    Ok(())
}
