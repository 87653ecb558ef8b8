//! Prices, for people.

use std::io::{Result, Write};

use workflow_insight::report::grouped;
use workflow_simulation::cost::{Arm, Comparison, Cost, Dispatches};

use super::TOKENIZER;
use crate::terminal::{one_line, table};

fn headed<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>, first_number: usize) -> String {
    table([heading.map(str::to_owned)].into_iter().chain(rows), first_number)
}

/// A label, then a figure for each of the six arms.
fn by_arm(label: &str, arms: &[Arm], figure: impl Fn(&Arm) -> String) -> [String; 7] {
    std::array::from_fn(|column| column.checked_sub(1).map_or_else(|| label.to_owned(), |arm| figure(&arms[arm])))
}

pub(super) fn write_cost(out: &mut dyn Write, cost: &Cost) -> Result<()> {
    let workflow = one_line(&cost.workflow);
    writeln!(out, "What agents read in one simulated run of {workflow}. Tokens are {TOKENIZER}.\n")?;
    let each = |dispatches: &Dispatches| match dispatches.size.tokens.checked_div(dispatches.count) {
        Some(mean) => format!("{} × {}", dispatches.count, grouped(mean)),
        None => "-".to_owned(),
    };
    let arms = cost.arms.iter().map(|arm| {
        let [chars, tokens, calls] = [arm.total.chars, arm.total.tokens, arm.total.calls].map(grouped);
        [arm.name(), chars, tokens, calls, each(&arm.fresh), each(&arm.resumed)]
    });
    let heading = ["tools and topology", "characters", "tokens", "calls", "starts × tokens", "resumes × tokens"];
    writeln!(out, "{}\n", headed(heading, arms, 1))?;

    let activities = cost.arms.last().into_iter().flat_map(|arm| arm.activities.keys()).map(|activity| {
        by_arm(activity, &cost.arms, |arm| {
            arm.activities.get(activity).map_or("-".to_owned(), |size| grouped(size.tokens))
        })
    });
    writeln!(out, "{}", table([by_arm("tokens by activity", &cost.arms, Arm::name)].into_iter().chain(activities), 1))?;

    if cost.heaviest.is_empty() {
        return Ok(());
    }
    let pieces = cost.heaviest.iter().map(|piece| {
        let [readers, guided, classic] = [piece.readers, piece.guided_tokens, piece.classic_tokens].map(grouped);
        [piece.file.clone(), piece.kind.to_owned(), readers, guided, classic]
    });
    writeln!(out, "\n{}", headed(["tokens by file", "kind", "readers", "guided fresh", "classic fresh"], pieces, 2))
}

pub(super) fn write_summary(out: &mut dyn Write, costs: &[Cost]) -> Result<()> {
    writeln!(out, "The {TOKENIZER} tokens that agents read in one simulated run. Name a workflow for more.\n")?;
    let heading = costs.first().map(|cost| by_arm("workflow", &cost.arms, Arm::name));
    let rows = costs.iter().map(|cost| by_arm(&cost.workflow, &cost.arms, |arm| grouped(arm.total.tokens)));
    writeln!(out, "{}", table(heading.into_iter().chain(rows), 1))
}

pub(super) fn write_comparison(out: &mut dyn Write, comparison: &Comparison) -> Result<()> {
    let rows = comparison.changes.iter().map(|change| {
        let [tokens, chars, calls] =
            [change.tokens_pct, change.chars_pct, change.calls_pct].map(|pct| format!("{pct:+.1}%"));
        let (before, after) = (grouped(change.before.tokens), grouped(change.after.tokens));
        let verdict = if change.is_regression { "grew" } else { "" }.to_owned();
        [change.workflow.clone(), change.arm.clone(), before, after, tokens, chars, calls, verdict]
    });
    let heading = ["workflow", "tools and topology", "was", "now", "tokens", "characters", "calls", ""];
    writeln!(out, "{}\n\nTokens are {TOKENIZER}.", headed(heading, rows, 2))?;
    for mismatch in &comparison.mismatches {
        writeln!(out, "Not comparable: {}", one_line(mismatch))?;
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
