//! Our handlers among a client's hooks. The three clients that have hooks lay them out alike.

use std::path::Path;

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstObject};
use serde_json::json;

use super::json::{check_unique, get, input, objects};
use super::{Client, Launch, NAME, Scope, json, text_of};
use crate::hook::{EDIT_TOOLS, QUESTION_TOOLS, SHELL_TOOLS};

/// Each client spells our name in its own way, and a user may have changed it.
const OUR_TOOLS: &str = "mcp_.*workflow.*";

/// The events that we handle, each with the pattern of the tools that it is for.
fn wanted(client: Client, has_guards: bool) -> Vec<(&'static str, Option<String>)> {
    let pattern = |ours: &str, guarded: &[&str]| {
        let guarded = guarded.iter().copied().filter(|_| has_guards);
        Some(format!("^({})$", [ours].into_iter().chain(guarded).collect::<Vec<_>>().join("|")))
    };
    let before = pattern(OUR_TOOLS, &[&EDIT_TOOLS[..], &SHELL_TOOLS].concat());
    let after = pattern(&format!("{OUR_TOOLS}start_run"), &QUESTION_TOOLS);
    match (client, has_guards) {
        // It is sent everything with every turn, so there is nothing to keep track of.
        (Client::Gemini, false) => Vec::new(),
        (Client::Gemini, true) => {
            vec![
                ("SessionStart", None),
                ("BeforeAgent", None),
                ("BeforeTool", before),
                ("AfterTool", after),
                ("AfterAgent", None),
            ]
        }
        _ => {
            let mut events = vec![("PreCompact", None), ("SessionStart", None), ("SubagentStop", None)];
            events.extend([("PreToolUse", before), ("PostToolUse", after)]);
            events.extend([("UserPromptSubmit", None), ("Stop", None)].into_iter().filter(|_| has_guards));
            events
        }
    }
}

pub(super) fn add(text: &str, client: Client, launch: &Launch) -> Result<String> {
    let (command, wanted) = (json!(launch.hook_command()?), wanted(client, launch.has_guards));
    json::edit(text, |root| {
        remove_handlers(root, &launch.program, |event, group| {
            let matcher = wanted
                .iter()
                .find(|(name, _)| *name == event)
                .map(|(_, matcher)| matcher.as_ref().map(|text| json!(text)));
            matcher != Some(get(group, "matcher"))
        });
        for (event, matcher) in &wanted {
            let events = json::object(root, "hooks")?;
            check_unique(&events, event)?;
            let groups =
                events.array_value_or_create(event).with_context(|| format!("`{event}` should be an array"))?;
            let ours: Vec<_> = objects(&groups).flat_map(|group| our_handlers(&group, &launch.program)).collect();
            for handler in &ours {
                json::set(handler, "command", &command)?;
            }
            if ours.is_empty() {
                let hooks = json!([{ "type": "command", "command": command }]);
                let group = matcher
                    .as_ref()
                    .map_or(json!({ "hooks": hooks }), |only| json!({ "matcher": only, "hooks": hooks }));
                groups.append(input(&group));
            }
        }
        Ok(())
    })
}

pub(super) fn remove(text: &str, program: &str) -> Result<String> {
    json::edit(text, |root| {
        remove_handlers(root, program, |_, _| true);
        Ok(())
    })
}

/// Removes ours from the groups that `is_unwanted` picks, and whatever that leaves empty.
fn remove_handlers(root: &CstObject, program: &str, is_unwanted: impl Fn(&str, &CstObject) -> bool) {
    let Some(events) = root.object_value("hooks") else { return };
    for (event, groups) in groups_by_event(&events) {
        for group in objects(&groups).filter(|group| is_unwanted(&event, group)) {
            let ours = our_handlers(&group, program);
            let is_all_ours = group.array_value("hooks").is_some_and(|list| list.elements().len() == ours.len());
            if is_all_ours && !ours.is_empty() {
                group.remove();
                json::remove_if_empty(&events, &event);
                json::remove_if_empty(root, "hooks");
            } else {
                for handler in ours {
                    handler.remove();
                }
            }
        }
    }
}

fn groups_by_event(events: &CstObject) -> Vec<(String, CstArray)> {
    events.properties().iter().filter_map(|event| Some((event.decoded_name()?, event.value()?.as_array()?))).collect()
}

/// Those that run `hook` with this program, wherever it was installed then.
fn our_handlers(group: &CstObject, program: &str) -> Vec<CstObject> {
    let is_ours = |handler: &CstObject| matches!(&words_of(handler)[..], [first, verb, ..] if verb == "hook" && (first == program || Path::new(first).ends_with(NAME)));
    group.array_value("hooks").iter().flat_map(objects).filter(is_ours).collect()
}

fn words_of(handler: &CstObject) -> Vec<String> {
    get(handler, "command").and_then(|command| shlex::split(command.as_str()?)).unwrap_or_default()
}

/// The hooks that a client has of ours.
pub(crate) struct Installed {
    /// The command of one of them.
    pub(crate) words: Vec<String>,
    pub(crate) has_guards: bool,
    pub(crate) missing_events: Vec<&'static str>,
}

pub(crate) fn installed(client: Client, scope: Scope<'_>, program: &str) -> Result<Option<Installed>> {
    let Some(path) = client.hooks_file(scope) else { return Ok(None) };
    let mut found = Vec::new();
    json::edit(&text_of(&path), |root| {
        for (event, groups) in root.object_value("hooks").iter().flat_map(groups_by_event) {
            let ours = objects(&groups).flat_map(|group| our_handlers(&group, program));
            found.extend(ours.map(|handler| (event.clone(), words_of(&handler))));
        }
        Ok(())
    })
    .with_context(|| format!("cannot read {}", path.display()))?;
    let words = found.first().map(|(_, words)| words.clone()).unwrap_or_default();
    let has_guards = !words.is_empty() && words.iter().all(|word| word != "--no-guards");
    let wanted = wanted(client, has_guards).into_iter().map(|(event, _)| event);
    Ok(Some(Installed {
        words,
        has_guards,
        missing_events: wanted.filter(|event| found.iter().all(|(name, _)| name != event)).collect(),
    }))
}
