//! A report's figures as bars. They are SVG, whose geometry is in attributes, because the page allows no inline style.

use maud::{Markup, html};
use workflow_insight::report::{Report, grouped};

const THINNEST_PERCENT: f64 = 0.5;

pub(super) fn text_cost(report: &Report) -> Markup {
    let costs = report.activities.iter().map(|row| (row, row.cost.sent_chars, row.cost.saved_chars));
    let costs: Vec<_> = costs.filter(|(_, sent, saved)| sent + saved > 0).collect();
    let most = costs.iter().map(|(_, sent, saved)| sent + saved).max().unwrap_or(1) as f64;
    let percent = |chars: u64| 100.0 * chars as f64 / most;
    html! {
        section #text .panel {
            header { h2 { "Text sent and saved" } (legend(&[("sent", "sent"), ("saved", "not sent again")])) }
            table .bars {
                thead { tr { th { "Activity" } td {} th { "Sent" } th { "Saved" } th { "Tokens" } } }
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

pub(super) fn rect(class: &str, from: f64, to: f64, title: &str) -> Markup {
    let width = (to - from).max(THINNEST_PERCENT);
    let [x, width] = [from.min(100.0 - width), width].map(|percent| format!("{percent:.2}%"));
    html! { rect class=(class) x=(x) width=(width) height="100%" rx="2" { title { (title) } } }
}

pub(super) fn legend(keys: &[(&str, &str)]) -> Markup {
    html! { p .legend { @for (class, name) in keys { span class=(class) { (name) } } } }
}
