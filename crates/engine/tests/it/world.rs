//! An engine with a corpus, a clock and one run, all in memory.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use workflow_corpus::Corpus;
use workflow_engine::decide::{Command, execute};
use workflow_engine::{Change, Draft, Environment, Record, Refusal, Reply, Run, Settings, Timestamp, guided, sessions};

pub(crate) const RUN: &str = "RUNRUN";

pub(crate) struct World {
    pub(crate) corpus: Corpus,
    /// The definitions that the run was told to adopt.
    next_corpus: Option<Corpus>,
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

/// The file by which the reference server's corpus is known.
pub(crate) fn reference_marker() -> (String, String) {
    ("meta/resources/bootstrap-protocol.md".to_owned(), "Start here.".to_owned())
}

pub(crate) fn one_activity(header: &str, body: &str, techniques: &[&str]) -> World {
    World::new(workflow(header, &[("only", body)], techniques))
}

/// A workflow `w` in the short format.
pub(crate) fn short(text: &str) -> World {
    World::new(vec![("w.yaml".to_owned(), text.to_owned())])
}

impl World {
    pub(crate) fn new(files: Vec<(String, String)>) -> Self {
        let corpus = Corpus::compile(files.into_iter().collect());
        let errors = &corpus.workflow("w").unwrap().activity_errors;
        assert!(errors.is_empty(), "{errors:?}");
        let settings = Settings { min_answer_millis: 0, ..Settings::default() };
        Self {
            corpus,
            next_corpus: None,
            settings,
            page_bytes: 32_000,
            now: Timestamp(1_800_000_000_000),
            run: Run::default(),
            records: Vec::new(),
        }
    }

    pub(crate) fn call<T>(&mut self, act: impl FnOnce(&mut Change<'_>) -> Result<T, Refusal>) -> Result<T, String> {
        let environment = Environment {
            corpus: &self.corpus,
            next_corpus: self.next_corpus.as_ref(),
            settings: &self.settings,
            page_bytes: self.page_bytes,
            site: &workflow_engine::Imagined,
            form_millis: None,
            waits_for_jobs: false,
            approver: None,
            last_duration: &|_, _| None,
        };
        let mut draft = Draft::new(self.run.clone(), self.now);
        let outcome = draft.attempt(|draft| act(&mut Change::new(draft, RUN, environment)));
        let (run, records) = draft.into_parts();
        self.run = run;
        self.records.extend(records);
        outcome.map_err(|refusal| refusal.to_string())
    }

    /// Keeps only what a store would: a snapshot, or the records to replay.
    pub(crate) fn restart(&mut self, from_snapshot: bool) {
        if from_snapshot {
            self.run = serde_json::from_str(&json!(self.run).to_string()).unwrap();
            return;
        }
        self.run = Run::default();
        for record in parse::<Vec<Record>>(json!(self.records)) {
            self.run.apply(&record);
        }
    }

    pub(crate) fn forget(&mut self, agent: &str) {
        let forget = |change: &mut Change<'_>| {
            sessions::forget(change, Some(agent));
            Ok(())
        };
        self.call(forget).unwrap();
    }

    pub(crate) fn start(&mut self, start: Value) -> Turn {
        self.call(|change| guided::start_run(change, "w", &parse(start), "/plans")).unwrap().into()
    }

    pub(crate) fn advance(&mut self, request: Value) -> Result<Turn, String> {
        self.call(|change| guided::advance(change, &parse(request))).map(Turn::from)
    }

    #[track_caller]
    pub(crate) fn report(&mut self, turn: &Turn, outputs: Value) -> Turn {
        self.advance(json!({ "turn": turn.meta["number"], "outputs": outputs })).unwrap()
    }

    /// A worker's first call, or with a turn its report.
    #[track_caller]
    pub(crate) fn as_worker(&mut self, agent: &str, turn: Option<&Turn>, outputs: Value) -> Turn {
        let number = turn.map(|turn| &turn.meta["number"]);
        self.advance(json!({ "agent": agent, "turn": number, "outputs": outputs })).unwrap()
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, turn: &Turn, option: &str) -> Turn {
        self.relay(json!({ "turn": turn.meta["number"], "option": option })).unwrap()
    }

    #[track_caller]
    pub(crate) fn block(&mut self, turn: &Turn) -> Turn {
        self.advance(json!({ "turn": turn.meta["number"], "blocked": "hit rock" })).unwrap()
    }

    pub(crate) fn relay(&mut self, request: Value) -> Result<Turn, String> {
        self.call(|change| guided::answer_checkpoint(change, &parse(request))).map(Turn::from)
    }

    pub(crate) fn amend(&mut self, request: Value) -> Result<Turn, String> {
        self.call(|change| guided::amend_run(change, &parse(request))).map(Turn::from)
    }

    /// Starts a run under this one, and returns its first turn.
    pub(crate) fn start_child(&mut self, index: &str, mut start: Value) -> Result<Turn, String> {
        start["parent"] = RUN.into();
        self.call(|change| guided::start_run(&mut change.on(index), "w", &parse(start), "/plans")).map(Turn::from)
    }

    pub(crate) fn adopt(&mut self, files: Vec<(String, String)>) {
        let corpus = Corpus::compile(files.into_iter().collect());
        self.call(|change| execute(change, Command::Adopt(&corpus))).unwrap();
        self.next_corpus = Some(corpus);
    }

    /// Reports each turn with no outputs and gives these answers in order. Returns the steps and the answers as they came.
    #[track_caller]
    pub(crate) fn play(&mut self, mut turn: Turn, answers: &[&str]) -> String {
        let (mut answers, mut path) = (answers.iter(), Vec::new());
        loop {
            turn = match turn.meta["kind"].as_str().unwrap() {
                "work" => {
                    path.extend(parse::<Vec<String>>(turn.meta["steps"].clone()));
                    self.report(&turn, json!({}))
                }
                "ask" => {
                    let answer =
                        answers.next().unwrap_or_else(|| panic!("after {path:?}, one more question:\n{}", turn.text));
                    path.push(answer.to_uppercase());
                    self.answer(&turn, answer)
                }
                _ => return path.join(" "),
            };
        }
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
