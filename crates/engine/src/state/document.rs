//! A run as the reference server's `session.json`, in both directions.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{Child, Event, Header, History, Private, Record, Run, Session, Status, format_1};
use crate::machine::Machine;
use crate::time::Timestamp;

const SCHEMA_VERSION: u64 = 1;
/// Holds a guided run's machine. The reference server ignores fields that it does not know.
const GUIDED_FIELD: &str = "guidedRun";
const GUIDED_FORMAT: u64 = 2;

/// A `session.json` that is known to read. It is stored as its text, so an import that no longer reads fails its entry.
#[derive(Debug, Clone)]
pub struct Document {
    text: Arc<str>,
    imported: Arc<Imported>,
}

/// What a `session.json` says.
#[derive(Debug, Default)]
struct Imported {
    sessions: IndexMap<String, Arc<Session>>,
    /// Each session's history in turn, typed, and as it was written.
    events: Vec<(Record, Value)>,
}

impl Document {
    /// The error names the field that has the wrong shape.
    pub fn parse(text: &str) -> Result<Self, String> {
        let document = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
        let mut imported = Imported::default();
        imported.add(document, None)?;
        Ok(Self { text: text.into(), imported: Arc::new(imported) })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn run(&self) -> Run {
        Run { sessions: self.imported.sessions.clone(), ..Run::default() }
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = Self::parse(&String::deserialize(deserializer)?);
        parsed.map_err(|reason| serde::de::Error::custom(format!("the imported session.json does not read: {reason}")))
    }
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
        if session.header.status == Status::Aborted && session.guided.iter().any(|machine| machine.failure().is_some())
        {
            session.header.status = Status::Failed;
        }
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
            session.visit.has_begun = true;
            session.visit.entered_at = Timestamp(session.header.ts.saturating_mul(1000));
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

fn read_guided(mut fields: Map<String, Value>) -> Result<Option<Arc<Machine>>, String> {
    let format = take(&mut fields, "format")?;
    check_version("guidedRun.format", format, GUIDED_FORMAT)?;
    if format == GUIDED_FORMAT {
        return take(&mut fields, "state");
    }
    let position: Option<format_1::Guided> = take(&mut fields, "state")?;
    Ok(position.map(|position| Arc::new(position.upgrade())))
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
        branch: Default::default(),
        event: event.into(),
    }
}

/// What an import brought in, and the records since. Earlier records tell of a tree that it replaced.
fn since_import<'r>(records: impl IntoIterator<Item = &'r Record>) -> (&'r [(Record, Value)], Vec<&'r Record>) {
    let mut imported: &[_] = &[];
    let mut later = Vec::new();
    for record in records {
        match &record.event {
            Event::Private(Private::Imported { document }) => {
                imported = &document.imported.events;
                later.clear();
            }
            _ => later.push(record),
        }
    }
    (imported, later)
}

/// A run's records with any import unpacked into the events that it brought. Each session's are in order.
pub fn timeline(records: &[Record]) -> Vec<&Record> {
    let (imported, later) = since_import(records);
    imported.iter().map(|(record, _)| record).chain(later).collect()
}

/// The document for a run, from its state and all of its records.
pub fn write<'r>(run: &Run, records: impl IntoIterator<Item = &'r Record>) -> Value {
    let (imported, later) = since_import(records);
    let mut histories: IndexMap<String, Vec<Value>> = IndexMap::new();
    for (record, written) in imported {
        histories.entry(record.session.clone()).or_default().push(written.clone());
    }
    for record in later {
        let Some(event) = record.history() else { continue };
        let mut written = json!(event);
        written["timestamp"] = record.at.to_string().into();
        for (key, value) in [("activity", &record.activity), ("checkpoint", &record.checkpoint)] {
            if let Some(value) = value {
                written[key] = value.as_str().into();
            }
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
                entry["status"] = state.header.status.in_document().name().into();
            }
            entry["state"] = write_session(run, state, histories);
        }
        entry
    });
    let mut document = json!(session.header);
    document["status"] = session.header.status.in_document().name().into();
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
