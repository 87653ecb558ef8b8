//! `get_activity`: everything that a worker needs for the current activity, less what it holds.

use serde::Deserialize;
use serde_json::{Map, json};
use workflow_corpus::{Activity, Corpus, ResourcePart, Workflow};
use workflow_delivery::{Composer, Linked, Presence, Rules, Snippet};
use workflow_syntax::{ContentHash, yaml};

use super::audience::{self, Audience, is_reference_mode};
use super::fetches::StepTechnique;
use super::gates::{Forecast, LazyGates};
use super::guards::{check_steppable, current_activity, version_warning};
use super::overview::write_bundle;
use super::replies::{stamped, write_separator, write_warnings, write_way_back};
use crate::change::Change;
use crate::fetch::{Reader, offer_piece, resource_heading, size};
use crate::json::{present, pruned};
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{BatchRefusal, Delivery, Dispatch, DispatchKind, History};

const MAX_INLINE_RESOURCE_CHARS: u64 = 80_000;

const STEPS_NOTE: &str = "step_techniques_note: Each entry equals a get_technique reply, so make no call for it. Work in \
    step order, printing `▶ step <step_id>` before each. One entry serves every pass of a loop.";
const RESOURCES_NOTE: &str =
    "resources_note: Fetch resource_refs (id and size) and link targets with get_resource as needed.";
const ACTIONS_NOTE: &str = "You perform actions; the server runs none and sets no variable from one.";
const SHORT_NOTE: &str = "Skip a step whose `when` is false. `do` is work and `use` a technique: report `out` as \
    variables, and leave `writes` in the planning folder. Run `check` and `run` yourself, with `sh -c`; their result is \
    {ok, exit_code}, and after a failure do `fix` and run it again. Yield an `ask` as a checkpoint by its id, in a loop as \
    `id#pass`. `each`, `repeat`, `parallel` and `steps` hold more steps. Tell the user a `say`; at a `fail`, do so and stop. \
    `{name}` is a variable, and `{request}` the user's request.";
const TIMER_NOTE: &str = "The server times it and applies the default, unless blocking.";

#[derive(Debug, Clone, Deserialize)]
pub struct GetActivity {
    pub context_tokens: u64,
    #[serde(flatten)]
    pub audience: Audience,
}

pub fn get_activity(change: &mut Change<'_>, request: &GetActivity) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    let workflow = change.workflow()?;
    let reader = audience::reader(change, &request.audience)?;
    let activity = current_activity(change, workflow)?;
    check_batch_bound(change, &reader, activity, request.context_tokens)?;

    let composer = Composer::new(change.env.corpus, &workflow.name, reader.held());
    let mut brief = Brief {
        is_retake: !composer.is_new(activity.text_hash),
        composer,
        corpus: change.env.corpus,
        workflow,
        activity,
        reader: &reader,
        budget: change.env.settings.inline_budget(request.context_tokens),
        contents: Contents { warnings: version_warning(change, workflow), ..Contents::default() },
    };
    brief.write(is_reference_mode(change, &request.audience));
    let (document, contents) = (brief.composer.finish(), brief.contents);

    let context = reader.session.context(&reader.agent_id);
    let dispatch = if context.dispatches == 0 { DispatchKind::Fresh } else { DispatchKind::Resume };
    let (agent_id, chars) = (reader.agent_id.clone(), size(&document));
    let prior =
        reader.session.tally.last_taker.get(&activity.id).filter(|_| !context.activities.contains(&activity.id));
    let redelivered = prior.map(|prior| History::ActivityRedelivered {
        agent_id: agent_id.clone(),
        prior_agent_id: prior.clone(),
        chars,
    });
    let dispatched = Dispatch {
        agent_id,
        dispatch,
        chars: Some(chars),
        saved_chars: Some(document.saved_chars),
        ..Dispatch::default()
    };
    reader.emit_on_first_page(
        change,
        [History::ActivityDispatched(dispatched)].into_iter().chain(redelivered).chain(contents.events),
    );

    let standing = change.session().standing(&reader.agent_id, request.context_tokens, change.env.settings);
    let reply = reader.send(change, &format!("{}\n", yaml::emit(&json!({ "batch": standing }))), &document)?;
    let reply = stamped(change, reply, &contents.warnings);
    if !reader.is_on_first_page() {
        return Ok(reply);
    }
    Ok(reply
        .with_any("artifact_prefix", &activity.artifact_prefix)
        .with("artifacts", activity.artifacts())
        .with("activity_rules", &workflow.worker_rules)
        .with("dispatch", dispatch)
        .with("batch", standing)
        .with_any("lazy_gates", Some(contents.lazy_gates).filter(|counts| *counts != LazyGates::default()))
        .with_any("bundled_steps", contents.bundled_steps)
        .with_any("bundled_resources", contents.bundled_resources)
        .with_any("resource_refs", contents.resource_refs)
        .with_any("enforcement_notes", enforcement_notes(activity)))
}

fn check_batch_bound(
    change: &Change<'_>,
    reader: &Reader,
    activity: &Activity,
    context_tokens: u64,
) -> Result<(), Refusal> {
    let standing = reader.session.standing(&reader.agent_id, context_tokens, change.env.settings);
    let context = reader.session.context(&reader.agent_id);
    if standing.may_continue || context.activities.contains(&activity.id) {
        return Ok(());
    }
    let (limit, figures) = if standing.activities >= standing.max_activities {
        (
            "activity_cap",
            format!("has taken {} activities and the limit is {}", standing.activities, standing.max_activities),
        )
    } else {
        (
            "delivery_budget",
            format!("has been sent {} characters and the limit is {}", standing.delivered_chars, standing.budget_chars),
        )
    };
    let refused = BatchRefusal {
        agent_id: reader.agent_id.clone(),
        limit: limit.to_owned(),
        activities: standing.activities,
        chars: standing.delivered_chars,
        max_activities: standing.max_activities,
        budget_chars: standing.budget_chars,
    };
    let is_first = !context.refusals.contains(&(activity.id.clone(), limit.to_owned()));
    Err(Refusal::BatchBound {
        message: format!(
            "Batch bound reached ({limit}): `{}` {figures}. Stop, and report that activity `{}` needs its own dispatch under a new agent_id.",
            reader.agent_id, activity.id
        ),
        record: is_first.then(|| Box::new(change.record(History::BatchRefused(refused)))),
    })
}

/// One reply in the making.
struct Brief<'a> {
    composer: Composer<'a>,
    corpus: &'a Corpus,
    workflow: &'a Workflow,
    activity: &'a Activity,
    reader: &'a Reader,
    /// The reader has taken this activity before, so one line names all that it holds.
    is_retake: bool,
    /// What is left for inlined techniques and resources.
    budget: u64,
    contents: Contents,
}

/// What the reply holds, for `_meta` and the history.
#[derive(Default)]
struct Contents {
    warnings: Vec<String>,
    events: Vec<History>,
    lazy_gates: LazyGates,
    bundled_steps: Vec<String>,
    bundled_resources: Vec<String>,
    resource_refs: Vec<String>,
}

impl<'a> Brief<'a> {
    fn write(&mut self, inlines_resources: bool) {
        let bundle = self.corpus.worker_bundle(self.workflow, self.activity);
        let ((), bundle_size) = self.composer.measure(|composer| match self.is_retake {
            true => drop(composer.bundle(&bundle)),
            false => write_bundle(composer, &bundle, &mut self.contents.warnings),
        });
        self.budget = self.budget.saturating_sub(bundle_size);
        if self.activity.max_inline_chars != Some(0) {
            let linked = self.write_steps();
            self.write_resources(&linked, inlines_resources);
        }
        self.write_answers();
        write_warnings(&mut self.composer, &self.contents.warnings);
        if self.is_retake {
            self.composer.leave_out(self.activity.text_hash, self.activity.text.len());
            self.composer.gap();
            self.composer.line("unchanged: this activity, and all else it needs");
        }
        write_way_back(&mut self.composer, "bundle: \"full\"");
        write_separator(&mut self.composer);
        self.write_definition();
    }

    /// Inlines the techniques of the steps that are sure to run, while the budget lasts, and offers the others.
    fn write_steps(&mut self) -> Linked<'a> {
        let forecast = Forecast::of(self.activity, &self.reader.session.variables);
        self.contents.lazy_gates = forecast.lazy_gates;
        let (mut linked, mut offered) = (Linked::default(), Vec::new());
        let (mut is_full, mut has_title) = (false, false);
        let steps = forecast
            .certain
            .iter()
            .map(|step| (*step, true))
            .chain(forecast.possible.iter().map(|step| (*step, false)));
        for (step, is_certain) in steps {
            let technique = match StepTechnique::of(self.workflow, self.activity, step) {
                Ok(technique) => technique,
                Err(reason) => {
                    self.contents.warnings.extend((!self.is_retake).then(|| format!("Step `{}`: {}", step.id, reason)));
                    continue;
                }
            };
            let is_held = self.composer.technique_presence(technique.composed, Rules::Included) != Presence::New;
            let is_too_long = self.activity.max_inline_chars.is_some_and(|max| technique.size(&self.composer) > max);
            if !is_certain || is_too_long || (is_full && !is_held) {
                offered.push(technique);
                continue;
            }
            let is_silent = self.is_retake && is_held && !self.composer.is_new(technique.piece);
            let delivery = if is_silent {
                self.composer.leave_out_technique(technique.composed, Rules::Included);
                Delivery::marker(&self.reader.agent_id, technique.size(&self.composer))
            } else {
                let written = self.composer.within(if is_held { u64::MAX } else { self.budget }, |composer| {
                    if !has_title {
                        composer.heading("# step_techniques", "");
                        composer.once(STEPS_NOTE);
                    }
                    technique.write(composer, self.reader)
                });
                let Some((delivery, size)) = written else {
                    is_full = true;
                    offered.push(technique);
                    continue;
                };
                has_title = true;
                self.budget -= if is_held { 0 } else { size };
                self.contents.warnings.extend(technique.warnings.iter().cloned());
                delivery
            };
            linked.add(self.corpus, technique.composed);
            self.contents.bundled_steps.push(step.id.clone());
            self.contents.events.push(History::TechniqueBundled(technique.label(delivery)));
            self.contents.events.extend(technique.started(self.reader));
        }
        let offers = offered.iter().map(|technique| {
            let piece = offer_piece(&technique.piece.to_string());
            (piece, format!("{} ({})", technique.step.id, technique.size(&self.composer)))
        });
        self.write_offers("get_technique if they run", offers.collect());
        linked
    }

    fn write_resources(&mut self, linked: &Linked<'a>, inlines: bool) {
        let dead = linked.dead.iter().filter(|_| !self.is_retake);
        self.contents
            .warnings
            .extend(dead.map(|id| format!("The linked resource `{id}` does not exist or cannot be read.")));
        if !linked.parts.is_empty() && !self.is_retake {
            self.composer.heading("# resources", "");
            self.composer.once(RESOURCES_NOTE);
        }
        // Whole files go first, so that their sections cost nothing.
        let (files, sections): (Vec<ResourcePart<'_>>, Vec<ResourcePart<'_>>) =
            linked.parts.iter().partition(|part| part.section.is_none());
        let (mut held, mut offers, mut is_full) = (Vec::new(), Vec::new(), !inlines);
        for part in files.iter().chain(&sections) {
            let id = part.id(&self.workflow.name);
            let full_size = workflow_delivery::chars(part.text());
            let was_offered = self.is_retake && !self.composer.is_new(offer_piece(&id));
            let delivery = if self.composer.resource_presence(part) != Presence::New {
                self.composer.leave_out_resource(part);
                held.push(id.clone());
                Some(Delivery::marker(&self.reader.agent_id, full_size))
            } else if is_full || was_offered || full_size > MAX_INLINE_RESOURCE_CHARS {
                None
            } else {
                let written = self.composer.within(self.budget, |composer| {
                    composer.heading(resource_heading(&id), &id);
                    self.reader.deliver(composer, |composer| composer.resource(part))
                });
                is_full = written.is_none();
                self.budget -= written.as_ref().map_or(0, |(_, size)| *size);
                written.map(|(delivery, _)| delivery)
            };
            let Some(delivery) = delivery else {
                offers.push((offer_piece(&id), self.composer.offer(part)));
                self.contents.resource_refs.push(id);
                continue;
            };
            self.contents.events.push(History::ResourceFetched(Delivery {
                resource_id: Some(id.clone()),
                bundled: true,
                ..delivery
            }));
            self.contents.bundled_resources.push(id);
        }
        if !held.is_empty() && !self.is_retake {
            self.composer.gap();
            self.composer.line(format!("unchanged resources: {}", held.join(", ")));
        }
        self.write_offers("resource_refs", offers);
    }

    fn write_offers(&mut self, label: &str, mut offers: Vec<(ContentHash, String)>) {
        offers.retain(|(piece, _)| !self.is_retake || self.composer.is_new(*piece));
        if offers.is_empty() {
            return;
        }
        self.composer.gap();
        self.composer.line(format!(
            "{label}: {}",
            offers.iter().map(|(_, offer)| offer.as_str()).collect::<Vec<_>>().join(", ")
        ));
        for (piece, _) in offers {
            self.composer.claim(piece);
        }
    }

    /// The answers of this visit that the reader has not been told.
    fn write_answers(&mut self) {
        let session = &self.reader.session;
        let mut has_title = false;
        for (id, answer) in session.visit.answered.iter().filter_map(|id| Some((id, session.answer_in_visit(id)?))) {
            let mut line = format!("- {id}: {}", answer.option_id);
            line.extend(answer.effects.iter().map(|effects| format!(" {}", effects.as_declared())));
            line.extend(answer.note.iter().map(|note| format!(" note: {}", json!(note))));
            let piece = ContentHash::of(["answer", &session.visit.number.to_string(), &line]);
            if self.composer.is_new(piece) {
                if !has_title {
                    self.composer.heading("answers:", "");
                    has_title = true;
                }
                self.composer.place(piece, line);
            }
        }
    }

    /// The YAML after the separator.
    fn write_definition(&mut self) {
        let (activity, composer) = (self.activity, &mut self.composer);
        composer.line(format!("session_index: {}", self.reader.session.index));
        if let Some(prefix) = &activity.artifact_prefix {
            composer.line(format!("artifact_prefix: {prefix}"));
        }
        composer.gap();
        let rules = composer.unsent(Snippet::Rule, &self.workflow.worker_rules);
        if !rules.is_empty() {
            composer.line("activity_rules:");
        } else if !self.workflow.worker_rules.is_empty() && !self.is_retake {
            composer.line("activity_rules: unchanged");
        }
        for (piece, rule) in rules {
            composer.place(piece, yaml::emit(&json!([rule])).trim_end());
        }
        if self.workflow.is_short() {
            composer.once(yaml::emit(&json!({ "steps_note": SHORT_NOTE })).trim_end());
        }
        let notes = enforcement_notes(activity);
        if !notes.is_empty() {
            composer.once(yaml::emit(&json!({ "enforcement_notes": notes })).trim_end());
        }
        composer.gap();
        if self.is_retake {
            composer.line(yaml::emit(&json!({ "id": activity.id })).trim_end());
        } else {
            composer.place(activity.text_hash, &activity.text);
        }
        if let Some((key, artifacts)) = present("artifacts", activity.artifacts()) {
            let text = yaml::emit_compact(&json!({ key: artifacts }));
            let piece = ContentHash::of(["artifacts", &activity.id, &text]);
            if !self.is_retake || composer.is_new(piece) {
                composer.place(piece, text);
            }
        }
    }
}

fn enforcement_notes(activity: &Activity) -> Map<String, serde_json::Value> {
    let has_actions = activity.all_steps().iter().any(|step| !step.actions().is_empty());
    let has_timer = activity.checkpoints().any(|(_, checkpoint)| checkpoint.auto_advance_ms.is_some());
    let notes =
        json!({ "actions": has_actions.then_some(ACTIONS_NOTE), "auto_advance": has_timer.then_some(TIMER_NOTE) });
    pruned(notes, &["actions", "auto_advance"]).as_object().cloned().unwrap_or_default()
}
