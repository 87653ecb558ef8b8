//! Prices, for people.

use std::cmp::Reverse;
use std::io::{Result, Write};

use workflow_insight::report::grouped;
use workflow_simulation::cost::{Arm, Assumptions, Change, Comparison, Cost, Dispatches, Piece, Tools};

use super::TOKENIZER;
use crate::commands::figures::counted;
use crate::commands::simulate::text::write_list;
use crate::terminal::table;

/// What to print of a price.
pub(super) struct View {
    /// Those that a server would offer here.
    pub(super) tools: Tools,
    pub(super) all_ways: bool,
    /// How many files.
    pub(super) top: usize,
}

const WAYS: &str = "mixed: one agent, with workers for fresh and parallel steps.  solo: one agent for everything.\n\
    fresh: a new worker for each activity.  batched: a worker goes on while the batch bound allows.";

fn headed<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>, first_number: usize) -> String {
    table([heading.map(str::to_owned)].into_iter().chain(rows), first_number)
}

/// A label, then a figure for each of the seven ways.
fn by_way(label: &str, cost: &Cost, figure: impl Fn(&Arm) -> String) -> [String; 8] {
    let mut cells = [label.to_owned()].into_iter().chain(cost.ways().map(figure));
    std::array::from_fn(|_| cells.next().unwrap_or_default())
}

fn assumptions(Assumptions { base_tokens, cache_write_price, cache_read_price }: &Assumptions) -> String {
    format!(
        "That assumes that each agent starts with {} tokens and reads all that it holds at each call, and that the cache\n\
         stays warm, at {cache_write_price} times the price of input to write and {cache_read_price} to read. The agents' own work comes on top.",
        grouped(*base_tokens)
    )
}

fn totals(label: String, arm: &Arm) -> [String; 6] {
    let [tokens, chars, calls, workers, billed] =
        [arm.total.tokens, arm.total.chars, arm.total.calls, arm.fresh.count, arm.billed.tokens].map(grouped);
    [label, tokens, chars, calls, workers, billed]
}

impl View {
    fn way(&self) -> &'static str {
        match self.tools {
            Tools::Guided => "one agent, with workers for fresh and parallel steps",
            Tools::Classic => "the classic tools, with a worker for each batch of activities",
        }
    }

    pub(super) fn write_cost(&self, out: &mut dyn Write, cost: &Cost) -> Result<()> {
        let arm = cost.usual(self.tools);
        let (tokens, chars, calls) = (grouped(arm.total.tokens), grouped(arm.total.chars), arm.total.calls as usize);
        let (calls, workers) = (counted(calls, "call"), counted(arm.fresh.count as usize, "worker"));
        writeln!(
            out,
            "One simulated run of {} reads {tokens} tokens: {chars} characters, {calls}, {workers}.",
            cost.workflow
        )?;
        writeln!(out, "That is for {}. Tokens are {TOKENIZER}.\n", self.way())?;
        let bill = &arm.billed;
        let [billed, written, read] = [bill.tokens, bill.cache_write_tokens, bill.cache_read_tokens].map(grouped);
        writeln!(
            out,
            "It is billed like {billed} tokens of input: {written} written to the prompt cache, and {read} read from it."
        )?;
        writeln!(out, "{}\n", assumptions(&bill.assumes))?;
        if self.all_ways {
            self.write_ways(out, cost)?;
        } else {
            let activities = arm.activities.iter().filter(|(_, size)| size.tokens > 0);
            let rows = activities.map(|(activity, size)| [activity.clone(), grouped(size.tokens)]);
            writeln!(out, "{}", headed(["activity", "tokens"], rows, 1))?;
            self.write_heaviest(out, cost)?;
        }
        writeln!(out)?;
        write_list(out, "Left out:", &cost.left_out, ", ")?;
        if self.all_ways { Ok(()) } else { writeln!(out, "--all-ways compares the other ways to run it.") }
    }

    fn write_heaviest(&self, out: &mut dyn Write, cost: &Cost) -> Result<()> {
        let (heading, tokens): (_, fn(&Piece) -> u64) = match self.tools {
            Tools::Guided => ("tokens", |piece| piece.mixed_tokens),
            Tools::Classic => ("tokens with fresh workers", |piece| piece.classic_tokens),
        };
        let mut pieces: Vec<_> = cost.heaviest.iter().filter(|piece| tokens(piece) > 0).collect();
        pieces.sort_by_key(|piece| Reverse(tokens(piece)));
        pieces.truncate(self.top);
        let rows = pieces.iter().map(|piece| [piece.file.clone(), piece.kind.to_owned(), grouped(tokens(piece))]);
        if pieces.is_empty() { Ok(()) } else { writeln!(out, "\n{}", headed(["file", "kind", heading], rows, 2)) }
    }

    fn write_ways(&self, out: &mut dyn Write, cost: &Cost) -> Result<()> {
        let each = |dispatches: &Dispatches| match dispatches.size.tokens.checked_div(dispatches.count) {
            Some(mean) => format!("{} × {}", dispatches.count, grouped(mean)),
            None => "-".to_owned(),
        };
        let arms = cost.ways().map(|arm| {
            let [chars, tokens, calls] = [arm.total.chars, arm.total.tokens, arm.total.calls].map(grouped);
            [arm.name(), chars, tokens, calls, each(&arm.fresh), each(&arm.resumed), grouped(arm.billed.tokens)]
        });
        let heading = [
            "tools and topology",
            "characters",
            "tokens",
            "calls",
            "starts × tokens",
            "resumes × tokens",
            "billed like",
        ];
        writeln!(out, "{}\n\n{WAYS}\n", headed(heading, arms, 1))?;

        let activities = cost.arms.last().into_iter().flat_map(|arm| arm.activities.keys()).map(|activity| {
            by_way(activity, cost, |arm| {
                arm.activities.get(activity).map_or("-".to_owned(), |size| grouped(size.tokens))
            })
        });
        writeln!(out, "{}", table([by_way("tokens by activity", cost, Arm::name)].into_iter().chain(activities), 1))?;
        if cost.heaviest.is_empty() || self.top == 0 {
            return Ok(());
        }
        let pieces = cost.heaviest.iter().take(self.top).map(|piece| {
            let [readers, guided, classic] = [piece.readers, piece.guided_tokens, piece.classic_tokens].map(grouped);
            [piece.file.clone(), piece.kind.to_owned(), readers, guided, classic]
        });
        writeln!(out, "\n{}", headed(["tokens by file", "kind", "readers", "guided fresh", "classic fresh"], pieces, 2))
    }

    pub(super) fn write_summary(&self, out: &mut dyn Write, costs: &[Cost]) -> Result<()> {
        if self.all_ways {
            writeln!(out, "The {TOKENIZER} tokens that agents read in one simulated run.\n")?;
            let heading = costs.first().map(|cost| by_way("workflow", cost, Arm::name));
            let rows = costs.iter().map(|cost| by_way(&cost.workflow, cost, |arm| grouped(arm.total.tokens)));
            return writeln!(out, "{}\n\n{WAYS}", table(heading.into_iter().chain(rows), 1));
        }
        writeln!(out, "What is read in one simulated run, for {}. Tokens are {TOKENIZER}.\n", self.way())?;
        let rows = costs.iter().map(|cost| totals(cost.workflow.clone(), cost.usual(self.tools)));
        writeln!(
            out,
            "{}\n",
            headed(["workflow", "tokens", "characters", "calls", "workers", "billed like"], rows, 1)
        )?;
        writeln!(
            out,
            "Name one for its bill, its heaviest files and the steps left out. --all-ways compares the other ways to run them."
        )
    }

    pub(super) fn write_comparison(&self, out: &mut dyn Write, comparison: &Comparison, costs: &[Cost]) -> Result<()> {
        let usual = costs.first().map(|cost| cost.usual(self.tools).name()).unwrap_or_default();
        let has_usual = comparison.changes.iter().any(|change| change.arm == usual);
        let is_shown = |change: &&Change| self.all_ways || change.is_regression || change.arm == usual || !has_usual;
        let scenarios = comparison.scenarios.iter().filter(|change| self.all_ways || change.is_regression);
        let rows = comparison.changes.iter().filter(is_shown).chain(scenarios).map(|change| {
            let [tokens, chars, calls] =
                [change.tokens_pct, change.chars_pct, change.calls_pct].map(|pct| format!("{pct:+.1}%"));
            let (before, after) = (grouped(change.before.tokens), grouped(change.after.tokens));
            let verdict = if change.is_regression { "grew" } else { "" }.to_owned();
            [change.workflow.clone(), change.arm.clone(), before, after, tokens, chars, calls, verdict]
        });
        let heading = ["workflow", "way or scenario", "was", "now", "tokens", "characters", "calls", ""];
        writeln!(out, "{}\n\nTokens are {TOKENIZER}.", headed(heading, rows, 2))?;
        for file in comparison.files.iter().filter(|file| file.is_regression) {
            let (name, after) = (&file.file, grouped(file.after));
            match file.before.zip(file.chars_pct) {
                Some((before, pct)) => {
                    writeln!(out, "{name} grew from {} to {after} characters ({pct:+.1}%).", grouped(before))?
                }
                None => writeln!(out, "{name} is new, with {after} characters.")?,
            }
        }
        for unguarded in &comparison.unguarded {
            writeln!(out, "Not compared until you --save again: {unguarded}.")?;
        }
        for mismatch in &comparison.mismatches {
            writeln!(out, "Not comparable: {mismatch}")?;
        }
        let limit = comparison.max_regression_pct;
        match (comparison.passed, comparison.mismatches.is_empty()) {
            (true, _) => writeln!(out, "Passed: nothing grew by more than {limit}%."),
            (false, true) => {
                writeln!(out, "Failed: the cost grew by more than {limit}%. If that is meant, --save a new baseline.")
            }
            (false, false) => writeln!(out, "Failed: price it as the baseline was priced, or --save a new one."),
        }
    }
}
