//! Times as people read them.

use jiff::tz::TimeZone;
use maud::{Markup, html};
use workflow_engine::{Timestamp, duration_text};

const HOUR_MILLIS: u64 = 60 * 60 * 1000;

/// With its day and date, in the server's time zone, which it names.
pub(super) fn dated(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (date_text(time)) } }
}

pub(super) fn ago(time: Timestamp, now: Timestamp) -> Markup {
    let text = match now.millis_since(time) {
        ..60_000 => "just now".to_owned(),
        millis => format!("{} ago", length(millis)),
    };
    html! { time datetime=(time) title=(date_text(time)) { (text) } }
}

pub(super) fn length(millis: u64) -> String {
    match millis / HOUR_MILLIS {
        ..48 => duration_text(millis),
        hours => format!("{} days {} h", hours / 24, hours % 24),
    }
}

fn date_text(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%a %-d %b %Y, %H:%M %Z").to_string()
}
