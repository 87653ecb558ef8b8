//! What a run's figures lack, because it came in through a `session.json` that never held it.

use serde_json::Value;
use workflow_engine::{Event, History, Private, Record, Run, document};

use super::grouped;

/// A figure of one of these kinds is only a lower bound, and if that is 0 it says nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Unrecorded {
    pub sent: bool,
    pub saved: bool,
    pub dispatches: bool,
    /// Of single activities, and of waits.
    pub times: bool,
}

impl Unrecorded {
    pub(super) fn of(run: &Run, records: &[Record]) -> Self {
        let is_import = |record: &&Record| matches!(record.event, Event::Private(Private::Imported { .. }));
        let Some(import) = records.iter().rfind(is_import) else { return Self::default() };
        let imported = document::timeline(std::slice::from_ref(import));
        let events = || imported.iter().filter_map(|record| record.history());
        let dispatches = events().filter_map(|event| match event {
            History::ActivityDispatched(dispatch) => Some(dispatch),
            _ => None,
        });
        let dispatches: Vec<_> = dispatches.collect();
        // The sizes of a guided run's turns are in the journal alone.
        let is_guided = run.sessions.values().any(|session| session.guided.is_some());
        let sent = is_guided || dispatches.is_empty() || dispatches.iter().any(|dispatch| dispatch.chars.is_none());
        Self {
            sent,
            saved: sent || dispatches.iter().any(|dispatch| dispatch.saved_chars.is_none()),
            dispatches: !is_guided && dispatches.is_empty(),
            times: !events().any(|event| matches!(event, History::ActivityEntered)),
        }
    }

    /// The names that these figures have in JSON.
    pub(super) fn fields(self) -> Vec<&'static str> {
        let fields = [
            ("sent_chars", self.sent),
            ("saved_chars", self.saved),
            ("fresh_dispatches", self.dispatches),
            ("resumed_dispatches", self.dispatches),
            ("elapsed_ms", self.times),
            ("waiting_ms", self.times),
        ];
        fields.into_iter().filter(|(_, is_unrecorded)| *is_unrecorded).map(|(name, _)| name).collect()
    }
}

/// Makes each of these fields `null` wherever it is 0.
pub(super) fn blank(value: &mut Value, fields: &[&str]) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                if *member == 0 && fields.contains(&name.as_str()) {
                    *member = Value::Null;
                }
                blank(member, fields);
            }
        }
        Value::Array(items) => {
            for item in items {
                blank(item, fields);
            }
        }
        _ => {}
    }
}

/// A count, with `+` if it is only a lower bound.
pub fn figure(count: u64, is_unrecorded: bool) -> String {
    match (count, is_unrecorded) {
        (0, true) => "unknown".to_owned(),
        (_, true) => grouped(count) + "+",
        (_, false) => grouped(count),
    }
}
