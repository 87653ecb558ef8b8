//! An engine with a corpus, a clock and one run, all in memory.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use workflow_corpus::Corpus;
use workflow_engine::{Call, Draft, Environment, Record, Refusal, Reply, Run, Settings, Timestamp};

pub(crate) const RUN: &str = "RUNRUN";

pub(crate) struct World {
    pub(crate) corpus: Corpus,
    pub(crate) settings: Settings,
    pub(crate) page_bytes: usize,
    pub(crate) now: Timestamp,
    pub(crate) run: Run,
    pub(crate) records: Vec<Record>,
}

/// A guided reply.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Turn {
    pub(crate) text: String,
    pub(crate) meta: Value,
}

pub(crate) fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// A technique file. `rest` is the sections after its capability.
pub(crate) fn technique(capability: &str, rest: &str) -> String {
    format!("---\nmetadata:\n  version: 1.0.0\n---\n## Capability\n{capability}\n{rest}\n")
}

/// The files of a workflow `w`. A technique is given as `name` or `name: output output`.
pub(crate) fn workflow(header: &str, activities: &[(&str, &str)], techniques: &[&str]) -> Vec<(String, String)> {
    let mut files = vec![("w/workflow.yaml".to_owned(), format!("id: w\nversion: 1.0.0\ntitle: W\n{header}"))];
    for (position, (id, body)) in activities.iter().enumerate() {
        files.push((
            format!("w/activities/{position}-{id}.yaml"),
            format!("id: {id}\nversion: 1.0.0\nname: {id}\n{body}"),
        ));
    }
    for declared in techniques {
        let (name, outputs) = declared.split_once(':').unwrap_or((declared, ""));
        let outputs: String = outputs.split_whitespace().map(|output| format!("### {output}\n")).collect();
        files.push((
            format!("w/techniques/{name}.md"),
            technique(&format!("Do the {name} thing."), &format!("## Outputs\n{outputs}")),
        ));
    }
    files
}

impl World {
    pub(crate) fn new(files: Vec<(String, String)>) -> Self {
        let corpus = Corpus::compile(files.into_iter().collect());
        let errors = &corpus.workflow("w").unwrap().activity_errors;
        assert!(errors.is_empty(), "{errors:?}");
        let settings = Settings { min_answer_millis: 0, ..Settings::default() };
        Self {
            corpus,
            settings,
            page_bytes: 32_000,
            now: Timestamp(1_800_000_000_000),
            run: Run::default(),
            records: Vec::new(),
        }
    }

    pub(crate) fn call<T>(&mut self, act: impl FnOnce(&mut Call<'_>) -> Result<T, Refusal>) -> Result<T, String> {
        let environment = Environment {
            corpus: &self.corpus,
            next_corpus: None,
            settings: &self.settings,
            page_bytes: self.page_bytes,
            form_millis: None,
            approver: None,
            last_duration: &|_, _| None,
        };
        let mut draft = Draft::new(self.run.clone(), self.now);
        let outcome = draft.attempt(|draft| act(&mut Call::new(draft, RUN, environment)));
        let (run, records) = draft.into_parts();
        self.run = run;
        self.records.extend(records);
        outcome.map_err(|refusal| refusal.message)
    }

    /// Keeps only what a store would: a snapshot, or the records to replay.
    pub(crate) fn restart(&mut self, from_snapshot: bool) {
        if from_snapshot {
            self.run = serde_json::from_str(&json!(self.run).to_string()).unwrap();
            return;
        }
        self.run = Run::default();
        parse::<Vec<Record>>(json!(self.records)).iter().for_each(|record| self.run.apply(record));
    }

    pub(crate) fn forget(&mut self, agent: &str) {
        let forget = |call: &mut Call<'_>| {
            call.forget(Some(agent));
            Ok(())
        };
        self.call(forget).unwrap();
    }

    pub(crate) fn start(&mut self, start: Value) -> Turn {
        self.call(|call| call.start_run("w", &parse(start), "/plans")).unwrap().into()
    }

    pub(crate) fn advance(&mut self, request: Value) -> Result<Turn, String> {
        self.call(|call| call.advance(&parse(request))).map(Turn::from)
    }

    #[track_caller]
    pub(crate) fn report(&mut self, turn: &Turn, outputs: Value) -> Turn {
        self.advance(json!({ "turn": turn.meta["number"], "outputs": outputs })).unwrap()
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, turn: &Turn, option: &str) -> Turn {
        let request = json!({ "turn": turn.meta["number"], "option": option });
        self.call(|call| call.answer_checkpoint(&parse(request))).unwrap().into()
    }

    pub(crate) fn variable(&self, name: &str) -> Value {
        self.run.session(RUN).unwrap().variables.get(name).cloned().unwrap_or_default()
    }
}

impl From<Reply> for Turn {
    fn from(reply: Reply) -> Self {
        Self { text: reply.text(), meta: reply.meta["turn"].clone() }
    }
}

impl Turn {
    /// The kind, then the steps, the checkpoint, the agent or the status.
    pub(crate) fn gist(&self) -> String {
        let steps = self.meta["steps"].as_array().into_iter().flatten();
        let words = ["kind", "checkpoint", "agent", "status"].iter().map(|key| &self.meta[key]).chain(steps);
        words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub(crate) fn is(self, gist: &str) -> Self {
        assert_eq!(self.gist(), gist, "{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "no `{words}` in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn omits(self, words: &str) -> Self {
        assert!(!self.text.contains(words), "`{words}` in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn expects(self, names: &[&str]) -> Self {
        assert_eq!(self.meta["expects"], json!(names), "{}", self.text);
        self
    }
}
