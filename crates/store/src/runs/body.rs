//! The text of entries and snapshots, in each format that has been stored.

use serde::{Deserialize, Serialize};
use workflow_engine::machine::BranchId;
use workflow_engine::{Event, Record, Run, Timestamp, format_1};

/// The version that is written. Raising it takes an upgrade in each [`Body::read`], and a stored fixture.
pub(super) const FORMAT: u32 = 2;

pub(super) trait Body: Sized {
    fn read(format: u32, text: &str) -> serde_json::Result<Self>;
}

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot<R = Run> {
    pub(super) base: u64,
    pub(super) mac: String,
    pub(super) run: R,
}

/// Records that follow one another and differ only in their events. An entry is a list of these.
#[derive(Serialize, Deserialize)]
struct Group<Text, Events> {
    session: Text,
    at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkpoint: Option<Text>,
    #[serde(default, skip_serializing_if = "BranchId::is_trunk")]
    branch: BranchId,
    events: Events,
}

/// What an entry holds for these records.
pub(super) fn grouped(records: &[Record]) -> impl Serialize {
    let is_same_occasion = |a: &Record, b: &Record| {
        (&a.session, a.at, &a.activity, &a.checkpoint, a.branch)
            == (&b.session, b.at, &b.activity, &b.checkpoint, b.branch)
    };
    let groups = records.chunk_by(is_same_occasion).map(|group| Group {
        session: group[0].session.as_str(),
        at: group[0].at,
        activity: group[0].activity.as_deref(),
        checkpoint: group[0].checkpoint.as_deref(),
        branch: group[0].branch,
        events: group.iter().map(|record| &record.event).collect::<Vec<_>>(),
    });
    groups.collect::<Vec<_>>()
}

impl Body for Vec<Record> {
    fn read(format: u32, text: &str) -> serde_json::Result<Self> {
        if format == 1 {
            return format_1::records(serde_json::from_str(text)?);
        }
        let mut records = Vec::new();
        for group in serde_json::from_str::<Vec<Group<String, Vec<Event>>>>(text)? {
            let Group { session, at, activity, checkpoint, branch, events } = group;
            for event in events {
                let (session, activity, checkpoint) = (session.clone(), activity.clone(), checkpoint.clone());
                records.push(Record { session, at, activity, checkpoint, branch, event });
            }
        }
        Ok(records)
    }
}

impl Body for Snapshot {
    fn read(format: u32, text: &str) -> serde_json::Result<Self> {
        if format == 1 {
            let Snapshot { base, mac, run } = serde_json::from_str(text)?;
            return Ok(Self { base, mac, run: format_1::run(run)? });
        }
        serde_json::from_str(text)
    }
}
