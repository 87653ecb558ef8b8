use serde::Deserialize;
use workflow_corpus::Technique;
use workflow_syntax::Span;

use super::prelude::*;
use crate::config::Glob;
use crate::file_set::{Index, STALE_SETTING, members};
use crate::query::pattern;

pub(crate) const RULE: Rule = Rule {
    id: "harness-adapter-set",
    summary: "Techniques that stand in for each other are all mapped, and declare the same rules.",
    explanation: "When a variable's value picks a technique and one of its rules, no binding names either, so no other check\n\
        sees a gap. The pattern's group `name` is a technique's file name without its extension. It runs only if configured:\n\n\
        ```toml\n\
        [[harness-adapter-set]]\n\
        files = \"meta/techniques/hosts/*.md\"\n\
        except = [\"**/TECHNIQUE.md\", \"**/choose.md\"]\n\
        index = { files = [\"meta/techniques/hosts/choose.md\"], pattern = '\\]\\(\\./(?<name>[^)]+)\\.md\\)' }\n\
        rules = [\"spawn\", \"resume\"]\n\
        delivered = true   # each must be among the techniques that its workflow's orchestrator is sent\n\
        ```",
    checks: &[MISSING, ALIASED, UNMAPPED, UNDELIVERED, UNPARSEABLE, NO_SLICE, AMBIGUOUS, UNREACHABLE, STALE_SETTING],
    run,
};

const MISSING: Check = Check::error("adapter-missing", "the index names a file that is not there", "add the file");
const ALIASED: Check = Check::error("adapter-aliased", "the index names one file twice", "give each row its own file");
const UNMAPPED: Check =
    Check::error("adapter-unmapped", "the index omits a file of the set", "add a row, or list it under `except`");
const UNDELIVERED: Check = Check::error(
    "adapter-undelivered",
    "with `delivered`, the orchestrator is not sent an adapter",
    "list it under `techniques.workflow`",
);
const UNPARSEABLE: Check =
    Check::error("name-unparseable", "an adapter or its rule is not named in lower case with hyphens", "rename it");
const NO_SLICE: Check = Check::error("slice-missing", "an adapter lacks one of the rules", "add it under `## Rules`");
const AMBIGUOUS: Check = Check::error("slice-ambiguous", "an adapter has one of the rules twice", "merge the two");
const UNREACHABLE: Check =
    Check::error("slice-unreachable", "an adapter has a rule that is not listed", "fold it into a listed rule");

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setting {
    files: Glob,
    #[serde(default)]
    except: Vec<Glob>,
    index: Index,
    rules: Vec<String>,
    #[serde(default)]
    delivered: bool,
}

fn run(context: &Context<'_>, report: &mut Report) {
    for table in report.settings(&context.config.settings.harness_adapter_set) {
        if let Err(why) = check(context, table.get_ref(), report) {
            report.add(&STALE_SETTING, context.config.place(table), table.get_ref().files.text(), why);
        }
    }
}

fn check(context: &Context<'_>, setting: &Setting, report: &mut Report) -> Result<(), String> {
    let files = members(context, &setting.files)?;
    let rows = setting.index.mentions(context)?;
    for (position, row) in rows.iter().enumerate() {
        let (check, why) = match row.name {
            name if !is_plain(name) => (&UNPARSEABLE, "is not in lower case with hyphens"),
            name if files.iter().all(|(known, _)| *known != name) => (&MISSING, "has no file"),
            name if rows[..position].iter().any(|earlier| earlier.name == name) => (&ALIASED, "is mapped twice"),
            _ => continue,
        };
        report.add(check, row.place, row.name, format!("the adapter `{}` {why}", row.name));
    }
    for (name, file) in files.iter().filter(|(_, file)| !setting.except.iter().any(|glob| glob.matches(&file.path))) {
        let top = (*file, Span::default());
        if rows.iter().all(|row| row.name != *name) {
            report.add(&UNMAPPED, top, *name, format!("no row of the index leads to `{name}`"));
        }
        let Some(Ok(adapter)) = context.corpus.library.files.get(&file.path) else { continue };
        slices(adapter, &setting.rules, report);
        if setting.delivered
            && let Ok(workflow) = context.corpus.workflow(&adapter.workflow)
            && context
                .corpus
                .orchestrator_bundle(workflow)
                .techniques
                .iter()
                .all(|sent| sent.technique.file.path != file.path)
        {
            report.add(
                &UNDELIVERED,
                top,
                *name,
                format!("the orchestrator of `{}` is not sent `{name}`", workflow.name),
            );
        }
    }
    Ok(())
}

fn slices(adapter: &Technique, required: &[String], report: &mut Report) {
    for name in required.iter().filter(|name| adapter.rules.iter().all(|rule| rule.name != **name)) {
        report.add(
            &NO_SLICE,
            (&adapter.file, Span::default()),
            name,
            format!("`{}` has no rule `{name}`", adapter.name),
        );
    }
    for (position, rule) in adapter.rules.iter().enumerate() {
        let (check, why) = match &rule.name {
            name if !is_plain(name) => (&UNPARSEABLE, "is not in lower case with hyphens"),
            name if !required.contains(name) => (&UNREACHABLE, "is never selected"),
            name if adapter.rules[..position].iter().any(|earlier| earlier.name == *name) => {
                (&AMBIGUOUS, "appears twice")
            }
            _ => continue,
        };
        report.add(check, (&adapter.file, rule.span), &rule.name, format!("the rule `{}` {why}", rule.name));
    }
}

fn is_plain(name: &str) -> bool {
    pattern!("^[a-z0-9]+(-[a-z0-9]+)*$").is_match(name)
}
