//! A run as the reference server's `session.json`, in both directions.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::guided::Guided;
use crate::{Child, Event, Header, History, Private, Record, Run, Session, Status, Timestamp};

const SCHEMA_VERSION: u64 = 1;
/// Holds a guided run's position. The reference server ignores fields that it does not know.
const GUIDED_FIELD: &str = "guidedRun";
const GUIDED_FORMAT: u64 = 1;

/// What a `session.json` says.
#[derive(Debug, Default)]
struct Imported {
    sessions: IndexMap<String, Arc<Session>>,
    /// Each session's history in turn, typed, and as it was written.
    events: Vec<(Record, Value)>,
}

/// Reads a `session.json`. The error names the field that has the wrong shape.
pub fn read(text: &str) -> Result<Run, String> {
    Ok(Run { sessions: import(text)?.sessions, ..Run::default() })
}

fn import(text: &str) -> Result<Imported, String> {
    let document = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    let mut imported = Imported::default();
    imported.add(document, None)?;
    Ok(imported)
}

impl Imported {
    fn add(&mut self, document: Value, parent: Option<&str>) -> Result<(), String> {
        let Value::Object(mut fields) = document else { return Err("a session must be a JSON object".to_owned()) };
        check_version("schemaVersion", take(&mut fields, "schemaVersion")?, SCHEMA_VERSION)?;
        let index: String = take(&mut fields, "sessionIndex")?;
        if index.is_empty() || self.sessions.contains_key(&index) {
            return Err("each session needs a `sessionIndex` of its own".to_owned());
        }
        let history: Vec<Value> = take(&mut fields, "history")?;
        let entries: Vec<Map<String, Value>> = take(&mut fields, "triggeredWorkflows")?;
        let mut session = Session {
            index: index.clone(),
            parent: parent.map(str::to_owned),
            variables: take(&mut fields, "variables")?,
            answers: take(&mut fields, "checkpointResponses")?,
            guided: read_guided(take(&mut fields, GUIDED_FIELD)?)?,
            header: parse::<Header>(fields.into(), &format!("session {index}"))?,
            ..Session::default()
        };
        for written in history {
            let record = typed(&index, &written);
            session.observe(&record);
            self.events.push((record, written));
        }
        if session.visit.number == 0 {
            // The older format kept answers but no history, so those of the current activity count for this visit.
            let prefix = format!("{}-", session.header.current_activity);
            session.visit.answered =
                session.answers.keys().filter_map(|key| Some(key.strip_prefix(&prefix)?.to_owned())).collect();
            (session.visit.has_begun, session.visit.entered_at) =
                (true, Timestamp(session.header.ts.saturating_mul(1000)));
        }
        let mut states = Vec::new();
        for mut entry in entries {
            states.extend(entry.shift_remove("state"));
            session.children.push(parse::<Child>(entry.into(), "triggeredWorkflows")?);
        }
        self.sessions.insert(index.clone(), Arc::new(session));
        states.into_iter().try_for_each(|state| self.add(state, Some(&index)))
    }
}

fn check_version(field: &str, found: u64, known: u64) -> Result<(), String> {
    if found <= known {
        return Ok(());
    }
    Err(format!(
        "its `{field}` is {found}, newer than the {known} that this workflow-server knows; upgrade workflow-server"
    ))
}

fn read_guided(mut fields: Map<String, Value>) -> Result<Option<Arc<Guided>>, String> {
    check_version("guidedRun.format", take(&mut fields, "format")?, GUIDED_FORMAT)?;
    take(&mut fields, "state")
}

fn take<T: DeserializeOwned + Default>(fields: &mut Map<String, Value>, name: &str) -> Result<T, String> {
    fields.shift_remove(name).map_or_else(|| Ok(T::default()), |value| parse(value, name))
}

fn parse<T: DeserializeOwned>(value: Value, place: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| format!("{place}: {}", workflow_syntax::clip(&error.to_string())))
}

/// Older events may lack any `data` key, and newer ones may be of a type that is unknown here.
fn typed(index: &str, written: &Value) -> Record {
    let text = |key: &str| written[key].as_str().map(str::to_owned);
    let name = text("type").unwrap_or_default();
    let mut data = written["data"].as_object().cloned().unwrap_or_default();
    data.retain(|key, value| key != "chars" || value.is_u64());
    let event = serde_json::from_value(json!({ "type": name, "data": data }))
        .or_else(|_| serde_json::from_value(json!({ "type": name })))
        .unwrap_or(History::Unknown { name });
    let at = serde_json::from_value(written["timestamp"].clone()).unwrap_or_default();
    Record {
        session: index.to_owned(),
        at,
        activity: text("activity"),
        checkpoint: text("checkpoint"),
        event: event.into(),
    }
}

/// What an import brought in, and the records since. Earlier records tell of a tree that it replaced.
fn since_import<'r>(records: impl IntoIterator<Item = &'r Record>) -> (Vec<(Record, Value)>, Vec<&'r Record>) {
    let (mut last_import, mut later) = (None, Vec::new());
    for record in records {
        match &record.event {
            Event::Private(Private::Imported { document }) => (last_import, later) = (Some(document), Vec::new()),
            _ => later.push(record),
        }
    }
    (last_import.and_then(|document| import(document).ok()).unwrap_or_default().events, later)
}

/// A run's records with any import unpacked into the events that it brought. Each session's are in order.
pub fn timeline(records: &[Record]) -> Vec<Cow<'_, Record>> {
    let (imported, later) = since_import(records);
    imported.into_iter().map(|(record, _)| Cow::Owned(record)).chain(later.into_iter().map(Cow::Borrowed)).collect()
}

/// The document for a run, from its state and all of its records.
pub fn write<'r>(run: &Run, records: impl IntoIterator<Item = &'r Record>) -> Value {
    let (imported, later) = since_import(records);
    let mut histories: IndexMap<String, Vec<Value>> = IndexMap::new();
    for (record, written) in imported {
        histories.entry(record.session).or_default().push(written);
    }
    for record in later {
        let Some(event) = record.history() else { continue };
        let mut written = json!(event);
        written["timestamp"] = record.at.to_string().into();
        for (key, value) in [("activity", &record.activity), ("checkpoint", &record.checkpoint)] {
            value.iter().for_each(|value| written[key] = value.as_str().into());
        }
        histories.entry(record.session.clone()).or_default().push(written);
    }
    run.sessions.first().map_or(Value::Null, |(_, root)| write_session(run, root, &mut histories))
}

fn write_session(run: &Run, session: &Session, histories: &mut IndexMap<String, Vec<Value>>) -> Value {
    let entries = session.children.iter().map(|child| {
        let mut entry = json!(child);
        if let Some(state) =
            run.session(&child.session_index).filter(|state| state.parent.as_ref() == Some(&session.index))
        {
            if state.header.status != Status::Running {
                entry["status"] = state.header.status.name().into();
            }
            entry["state"] = write_session(run, state, histories);
        }
        entry
    });
    let mut document = json!(session.header);
    document["triggeredWorkflows"] = entries.collect();
    document["schemaVersion"] = SCHEMA_VERSION.into();
    document["sessionIndex"] = session.index.as_str().into();
    document["variables"] = json!(session.variables);
    document["checkpointResponses"] = json!(session.answers);
    document["history"] = histories.swap_remove(&session.index).unwrap_or_default().into();
    if let Some(guided) = &session.guided {
        document[GUIDED_FIELD] = json!({ "format": GUIDED_FORMAT, "state": guided });
    }
    document
}
