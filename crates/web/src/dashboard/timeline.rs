//! When each activity, worker and command was at work, on one axis. What ran at once stands one above the other.

use indexmap::IndexMap;
use maud::{Markup, html};
use workflow_engine::{DispatchKind, Run, Timestamp};
use workflow_insight::report::{Report, Row, Span};

use super::charts::{legend, rect};
use super::times::length;

/// No wait is drawn longer than the working time over this, or a question left overnight would hide all the work.
const WORK_PER_LONGEST_WAIT: u64 = 8;
/// Each kind of bar's class, and its name.
const KINDS: [(&str, &str); 8] = [
    ("visit", "done"),
    ("current", "now"),
    ("wait", "waiting"),
    ("stopped", "stopped"),
    ("fresh", "new worker"),
    ("resumed", "resumed"),
    ("passed", "passed"),
    ("failed", "failed"),
];

struct Lane {
    label: String,
    millis: u64,
    bars: Vec<Bar>,
}

struct Bar {
    span: Span,
    class: &'static str,
    name: String,
}

/// By session and id.
type Bars<'r> = IndexMap<(&'r String, &'r String), Vec<Bar>>;

/// Places a time along the width of the timeline.
struct Axis {
    start: Timestamp,
    waits: Vec<Span>,
    longest_wait: u64,
}

pub(super) fn panel(run: &Run, report: &Report) -> Markup {
    let groups =
        [("Activities", activities(run, report)), ("Workers", workers(report)), ("Commands", commands(report))];
    let bars = || groups.iter().flat_map(|(_, lanes)| lanes).flat_map(|lane| &lane.bars);
    let kinds: Vec<_> = KINDS.into_iter().filter(|(class, _)| bars().any(|bar| bar.class == *class)).collect();
    let longest_wait = (report.elapsed_ms.saturating_sub(report.waiting_ms) / WORK_PER_LONGEST_WAIT).max(1);
    let axis = Axis { start: report.span.started_at, waits: report.spans.waiting(), longest_wait };
    let width = axis.offset(report.span.ended_at).max(1) as f64;
    let percent = |time| 100.0 * axis.offset(time) as f64 / width;
    html! {
        section #timeline .panel {
            header { h2 { "Timeline" } (legend(&kinds)) }
            table .bars {
                @for (heading, lanes) in groups.iter().filter(|(_, lanes)| !lanes.is_empty()) {
                    tbody {
                        tr { th .group colspan="3" scope="rowgroup" { (heading) } }
                        @for Lane { label, millis, bars } in lanes {
                            tr {
                                th scope="row" title=(label) { (label) }
                                td .track { svg {
                                    @for bar in bars {
                                        (rect(bar.class, percent(bar.span.started_at), percent(bar.span.ended_at), &bar.title()))
                                    }
                                } }
                                td { (length(*millis)) }
                            }
                        }
                    }
                }
            }
            @if axis.waits.iter().any(|wait| wait.millis() > longest_wait) { p .aside { "Long waits are drawn shorter." } }
        }
    }
}

fn activities(run: &Run, report: &Report) -> Vec<Lane> {
    let (visits, mut bars) = (&report.spans.visits, Bars::new());
    for (place, visit) in visits.iter().enumerate() {
        let is_last = || visits[place + 1..].iter().all(|later| later.run != visit.run);
        let is_cancelled = run.session(&visit.run).is_some_and(|session| session.is_cancelled()) && is_last();
        let class = match (visit.is_stopped || is_cancelled, visit.is_open) {
            (true, _) => "stopped",
            (false, true) => "current",
            (false, false) => "visit",
        };
        let bar = Bar { span: visit.span, class, name: visit.activity.clone() };
        bars.entry((&visit.run, &visit.activity)).or_default().push(bar);
    }
    for wait in report.spans.waits.iter().filter(|wait| wait.span.millis() > 0) {
        let bar = Bar { span: wait.span, class: "wait", name: wait.checkpoint.clone() };
        bars.entry((&wait.run, &wait.activity)).or_default().push(bar);
    }
    // A visit that was all one wait would be hidden by it, so a mark at its end says how it ended.
    for lane in bars.values_mut() {
        let ends = lane.iter().filter(|bar| bar.class == "stopped").map(|bar| Bar {
            span: Span { started_at: bar.span.ended_at, ..bar.span },
            class: bar.class,
            name: bar.name.clone(),
        });
        lane.extend(ends.collect::<Vec<_>>());
    }
    lanes(report, &report.activities, bars)
}

fn workers(report: &Report) -> Vec<Lane> {
    let mut bars = Bars::new();
    for dispatch in &report.spans.dispatches {
        let class = if dispatch.kind == DispatchKind::Fresh { "fresh" } else { "resumed" };
        let bar = Bar { span: dispatch.span, class, name: dispatch.activity.clone() };
        bars.entry((&dispatch.run, &dispatch.agent)).or_default().push(bar);
    }
    lanes(report, &report.workers, bars)
}

fn commands(report: &Report) -> Vec<Lane> {
    let mut bars = Bars::new();
    for command in &report.spans.command_runs {
        let class = match command.is_ok {
            Some(true) => "passed",
            Some(false) => "failed",
            None if command.is_open => "current",
            None => "stopped",
        };
        let bar = Bar { span: command.span, class, name: command.step.clone() };
        bars.entry((&command.run, &command.step)).or_default().push(bar);
    }
    let lane = |((run, step), bars): ((&String, &String), Vec<Bar>)| Lane {
        label: format!("$ {}", report.label(run, step)),
        millis: bars.iter().map(|bar| bar.span.millis()).sum(),
        bars,
    };
    bars.into_iter().map(lane).collect()
}

fn lanes<'r>(report: &Report, rows: &'r [Row], mut bars: Bars<'r>) -> Vec<Lane> {
    let lane = |row: &'r Row| {
        Some(Lane {
            bars: bars.swap_remove(&(&row.run, &row.id))?,
            label: report.row_label(row),
            millis: row.elapsed_ms,
        })
    };
    rows.iter().filter_map(lane).collect()
}

impl Bar {
    fn title(&self) -> String {
        let kind = KINDS.iter().find(|(class, _)| *class == self.class).map_or("", |(_, kind)| kind);
        format!("{}, {kind}: {}", self.name, length(self.span.millis()))
    }
}

impl Axis {
    fn offset(&self, time: Timestamp) -> u64 {
        let so_far = Span { started_at: self.start, ended_at: time };
        so_far.millis()
            - self.waits.iter().map(|wait| wait.overlap(so_far).saturating_sub(self.longest_wait)).sum::<u64>()
    }
}
