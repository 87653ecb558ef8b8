//! A report's figures as bars. They are SVG, whose geometry is in attributes, because the page allows no inline style.

use indexmap::IndexMap;
use maud::{Markup, html};
use workflow_engine::{DispatchKind, Timestamp, duration_text};
use workflow_insight::report::{Report, Span, grouped};

/// No wait is drawn longer than the working time over this, or a question left overnight would hide all the work.
const WORK_PER_LONGEST_WAIT: u64 = 8;
const THINNEST_PERCENT: f64 = 0.5;
const TIMELINE_KEYS: [(&str, &str); 5] =
    [("visit", "done"), ("current", "now"), ("wait", "waiting"), ("fresh", "new worker"), ("resumed", "resumed")];

struct Bar {
    span: Span,
    class: &'static str,
    title: String,
}

/// Places a time along the width of the timeline.
struct Axis {
    start: Timestamp,
    waits: Vec<Span>,
    longest_wait: u64,
}

pub(super) fn timeline(report: &Report) -> Markup {
    let (mut activities, mut workers) = (IndexMap::<_, Vec<_>>::new(), IndexMap::<_, Vec<_>>::new());
    let bar =
        |span: Span, class, name: &str| Bar { span, class, title: format!("{name}: {}", duration_text(span.millis())) };
    for visit in &report.spans.visits {
        let class = if visit.is_open { "current" } else { "visit" };
        activities.entry((&visit.run, &visit.activity)).or_default().push(bar(visit.span, class, &visit.activity));
    }
    for wait in report.spans.waits.iter().filter(|wait| wait.span.millis() > 0) {
        activities.entry((&wait.run, &wait.activity)).or_default().push(bar(wait.span, "wait", &wait.checkpoint));
    }
    for dispatch in &report.spans.dispatches {
        let class = if dispatch.kind == DispatchKind::Fresh { "fresh" } else { "resumed" };
        workers.entry((&dispatch.run, &dispatch.agent)).or_default().push(bar(
            dispatch.span,
            class,
            &dispatch.activity,
        ));
    }
    let longest_wait = (report.elapsed_ms.saturating_sub(report.waiting_ms) / WORK_PER_LONGEST_WAIT).max(1);
    let axis = Axis { start: report.span.started_at, waits: report.spans.waiting(), longest_wait };
    let width = axis.offset(report.span.ended_at).max(1) as f64;
    let percent = |time| 100.0 * axis.offset(time) as f64 / width;
    html! {
        section #timeline .panel {
            header {
                h2 { "Timeline" }
                (legend(&TIMELINE_KEYS))
            }
            table .bars {
                @for (lanes, rows) in [(&activities, &report.activities), (&workers, &report.workers)] {
                    tbody {
                        @for row in rows {
                            @if let Some(bars) = lanes.get(&(&row.run, &row.id)) {
                                tr {
                                    th scope="row" { (report.row_label(row)) }
                                    td .track { svg {
                                        @for Bar { span, class, title } in bars {
                                            (rect(class, percent(span.started_at), percent(span.ended_at), title))
                                        }
                                    } }
                                    td { (duration_text(row.elapsed_ms)) }
                                }
                            }
                        }
                    }
                }
            }
            @if axis.waits.iter().any(|wait| wait.millis() > longest_wait) { p .aside { "Long waits are drawn shorter." } }
        }
    }
}

pub(super) fn text_cost(report: &Report) -> Markup {
    let branches = report.workers.iter().filter(|row| row.branch.is_some());
    let costs = report.activities.iter().chain(branches).map(|row| (row, row.cost.sent_chars, row.cost.saved_chars));
    let costs: Vec<_> = costs.filter(|(_, sent, saved)| sent + saved > 0).collect();
    let most = costs.iter().map(|(_, sent, saved)| sent + saved).max().unwrap_or(1) as f64;
    let percent = |chars: u64| 100.0 * chars as f64 / most;
    html! {
        section #text .panel {
            header { h2 { "Text sent and saved" } (legend(&[("sent", "sent"), ("saved", "not sent again")])) }
            table .bars {
                thead { tr { th { "Activity or branch" } td {} th { "Sent" } th { "Saved" } th { "Tokens" } } }
                tbody {
                    @for (row, sent, saved) in costs {
                        tr {
                            th scope="row" { (report.row_label(row)) }
                            td .track { svg aria-hidden="true" {
                                (rect("saved", 0.0, percent(sent + saved), "saved"))
                                (rect("sent", 0.0, percent(sent), "sent"))
                            } }
                            td { (grouped(sent)) }
                            td { (grouped(saved)) }
                            td { (row.cost.tokens_text()) }
                        }
                    }
                }
            }
        }
    }
}

fn rect(class: &str, from: f64, to: f64, title: &str) -> Markup {
    let width = (to - from).max(THINNEST_PERCENT);
    let [x, width] = [from.min(100.0 - width), width].map(|percent| format!("{percent:.2}%"));
    html! { rect class=(class) x=(x) width=(width) height="100%" rx="2" { title { (title) } } }
}

fn legend(keys: &[(&str, &str)]) -> Markup {
    html! { p .legend { @for (class, name) in keys { span class=(class) { (name) } } } }
}

impl Axis {
    fn offset(&self, time: Timestamp) -> u64 {
        let so_far = Span { started_at: self.start, ended_at: time };
        so_far.millis()
            - self.waits.iter().map(|wait| wait.overlap(so_far).saturating_sub(self.longest_wait)).sum::<u64>()
    }
}
