//! Traces what the ledgers received back to the files that it came from.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use workflow_corpus::{StepKind, Technique};
use workflow_delivery::Snippet;
use workflow_engine::{Event, Private, Record};
use workflow_syntax::ContentHash;

use super::Scales;
use crate::Simulator;

/// The tokens of one file's own words that a run with a fresh worker for each activity is sent.
#[derive(Debug, Serialize)]
pub struct Piece {
    pub file: String,
    /// `technique`, `contract`, `resource`, `prompt`, `activity` or `workflow`.
    pub kind: &'static str,
    pub guided_tokens: u64,
    pub classic_tokens: u64,
    /// In the mixed way instead.
    pub mixed_tokens: u64,
    /// The most contexts that either tool set sends one part of it to.
    pub readers: u64,
}

/// The file, its kind and the text, for each piece that could be sent.
#[derive(Default)]
struct Origins<'a>(HashMap<ContentHash, (&'a str, &'static str, String)>);

pub(super) fn heaviest(
    simulator: &Simulator<'_>,
    [guided, classic, mixed]: [&[Record]; 3],
    scales: &Scales<'_>,
) -> Vec<Piece> {
    let origins = Origins::of(simulator);
    let mut files: BTreeMap<&str, Piece> = BTreeMap::new();
    type Figure = fn(&mut Piece) -> &mut u64;
    let figures: [(_, Figure); 3] = [
        (guided, |piece| &mut piece.guided_tokens),
        (classic, |piece| &mut piece.classic_tokens),
        (mixed, |piece| &mut piece.mixed_tokens),
    ];
    for (records, figure) in figures {
        let mut sent: BTreeMap<ContentHash, u64> = BTreeMap::new();
        for record in records {
            if let Event::Private(Private::Sent { pieces, .. } | Private::Offered { pieces, .. }) = &record.event {
                for piece in pieces.iter() {
                    *sent.entry(*piece).or_default() += 1;
                }
            }
        }
        for (piece, readers) in sent {
            let Some((file, kind, text)) = origins.0.get(&piece) else { continue };
            let blank = || Piece {
                file: (*file).to_owned(),
                kind,
                guided_tokens: 0,
                classic_tokens: 0,
                mixed_tokens: 0,
                readers,
            };
            let entry = files.entry(file).or_insert_with(blank);
            *figure(entry) += readers * scales.tokens(text);
            entry.readers = entry.readers.max(readers);
        }
    }
    let mut heaviest: Vec<_> = files.into_values().collect();
    heaviest.sort_by_key(|piece| Reverse(piece.guided_tokens + piece.classic_tokens));
    heaviest
}

impl<'a> Origins<'a> {
    fn of(simulator: &Simulator<'a>) -> Self {
        let (corpus, workflow, mut origins) = (simulator.corpus, simulator.workflow, Self::default());
        let rules = workflow.worker_rules.iter().chain(&workflow.orchestrator_rules);
        origins.add_texts(&workflow.file.path, "workflow", Snippet::Rule, rules);
        for activity in &workflow.activities {
            let file = &activity.file.path;
            origins.add(
                activity.text_hash,
                file,
                if workflow.is_short() { "workflow" } else { "activity" },
                &activity.text,
            );
            for step in activity.all_steps() {
                let StepKind::Prompt(prompt) = &step.kind else { continue };
                let (file, kind) = prompt.file.as_ref().map_or((&step.file, "workflow"), |file| (file, "prompt"));
                origins.add(prompt.piece(step), &file.path, kind, &prompt.text);
            }
            origins.add_texts(file, "activity", Snippet::Description, &activity.description);
            origins.add_texts(file, "activity", Snippet::Rule, &activity.rules);
            origins.add_texts(file, "activity", Snippet::Outcome, &activity.outcome);
        }
        // Files with the same words share a piece, which goes to the first of them: one that a step uses, if any.
        let steps = workflow.activities.iter().flat_map(|activity| activity.all_steps());
        let bound = steps.filter_map(|step| step.binding()?.resolved.as_ref().ok());
        let used = bound.flat_map(|composed| composed.ancestors.iter().chain([&composed.technique]));
        for technique in used.chain(corpus.library.files.values().flatten()) {
            origins.add_technique(technique);
        }
        let own = corpus.resources.values().filter(|resource| resource.workflow == workflow.name);
        for resource in own.chain(corpus.resources.values()) {
            for segment in &resource.segments {
                origins.add(segment.hash, &resource.file.path, "resource", &resource.file.text[segment.range.clone()]);
            }
        }
        origins
    }

    fn add(&mut self, piece: ContentHash, file: &'a str, kind: &'static str, text: &str) {
        self.0.entry(piece).or_insert_with(|| (file, kind, text.to_owned()));
    }

    fn add_texts(
        &mut self,
        file: &'a str,
        kind: &'static str,
        snippet: Snippet,
        texts: impl IntoIterator<Item = &'a String>,
    ) {
        for text in texts {
            self.add(snippet.piece(text), file, kind, text);
        }
    }

    fn add_technique(&mut self, technique: &'a Technique) {
        let file = &technique.file.path;
        let kind = if file.ends_with("/TECHNIQUE.md") { "contract" } else { "technique" };
        self.add(technique.capability_hash, file, kind, &technique.capability);
        for block in technique.protocol.iter() {
            self.add(block.hash, file, kind, &block.text);
        }
        for rule in technique.rules.iter() {
            self.add(rule.hash, file, kind, &rule.text);
        }
        for entry in technique.inputs.iter().chain(&technique.outputs) {
            let components = entry.components.iter().map(|(_, text)| text.as_str());
            let texts: Vec<_> = [entry.description.as_str()].into_iter().chain(components).collect();
            self.add(entry.hash, file, kind, &texts.join("\n"));
        }
    }
}
