//! What each of a run's agents was sent, and what it spent.

use maud::{Markup, html};
use workflow_insight::report::{Report, figure};

pub(super) fn panel(report: &Report) -> Markup {
    html! {
        @if !report.workers.is_empty() {
            section #workers .panel {
                header { h2 { "Workers" } }
                div .scrolls {
                    table .bars {
                        thead { tr { th { "Agent" } th { "Sent" } th { "Saved" } th { "Tokens" } th { "Cost" } } }
                        tbody {
                            @for row in &report.workers {
                                tr {
                                    th scope="row" { (report.row_label(row)) }
                                    td { (figure(row.cost.sent_chars, report.unrecorded.sent)) }
                                    td { (figure(row.cost.saved_chars, report.unrecorded.saved)) }
                                    td { (row.cost.tokens_text()) }
                                    td { (row.cost.price_text()) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
