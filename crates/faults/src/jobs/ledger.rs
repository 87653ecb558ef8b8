//! What really ran and what people asked for, and the promises about commands that follow from it.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::Value;
use workflow_corpus::Sources;
use workflow_service::definitions::Version;

pub(super) const ACTIVITY: &str = "only";

pub(super) struct Ledger {
    commands: Vec<Command>,
    executions: Vec<Execution>,
    /// The person has sent `allow`, whether or not it arrived.
    pub(super) is_allowed: bool,
}

struct Command {
    id: String,
    is_check: bool,
    definition: String,
    /// One to begin with, and one for each fix, `retry` and return that anyone has sent.
    starts_asked_for: usize,
    /// The workflow or the person has said to go on even if it fails.
    is_excused: bool,
}

struct Execution {
    step: String,
    /// `None` until it has ended.
    exit_code: Option<i32>,
}

impl Ledger {
    pub(super) fn generate(rng: &mut Rng) -> Self {
        let commands = (0..rng.usize(1..=4)).map(|number| {
            let (id, is_check) = (format!("c{number}"), rng.bool());
            let (purpose, on_fail) =
                (if is_check { "check" } else { "run" }, ["ask", "ask", "continue", "fail"][rng.usize(0..4)]);
            let work = if rng.bool() {
                format!("{{kind: technique, id: w{number}, technique: work}}, ")
            } else {
                String::new()
            };
            let fix = if rng.bool() { format!(", fix: Mend it., max: {}", rng.u32(1..=2)) } else { String::new() };
            let definition = format!("{work}{{kind: command, id: {id}, {purpose}: {id}, on_fail: {on_fail}{fix}}}");
            Command { id, is_check, definition, starts_asked_for: 1, is_excused: on_fail == "continue" }
        });
        Self { commands: commands.collect(), executions: Vec::new(), is_allowed: false }
    }

    pub(super) fn definitions(&self) -> Arc<Version> {
        let steps: Vec<_> = self.commands.iter().map(|command| command.definition.as_str()).collect();
        Version::of(Sources::from_iter([
            ("main/workflow.yaml", "id: main\nversion: 1.0.0\ntitle: Main".to_owned()),
            (
                "main/activities/1-only.yaml",
                format!("id: {ACTIVITY}\nversion: 1.0.0\nname: Only\nsteps: [{}]", steps.join(", ")),
            ),
            ("main/techniques/work.md", "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nWork.\n".to_owned()),
        ]))
    }

    /// Someone has sent a call that would run this step again, or with `None` every step.
    pub(super) fn note_asked_again(&mut self, step: Option<&str>) {
        for command in self.commands.iter_mut().filter(|command| step.is_none_or(|step| step == command.id)) {
            command.starts_asked_for += 1;
        }
    }

    pub(super) fn excuse(&mut self, step: &str) {
        for command in self.commands.iter_mut().filter(|command| command.id == step) {
            command.is_excused = true;
        }
    }

    /// Returns the number of the execution, which it prints.
    pub(super) fn start(&mut self, step: &str) -> Result<usize, String> {
        let command =
            self.commands.iter().find(|command| command.id == step).ok_or(format!("`{step}` is no command"))?;
        if !self.is_allowed {
            return Err(format!("`{step}` was started, and nobody had allowed it"));
        }
        let starts = self.executions.iter().filter(|execution| execution.step == step).count();
        if !command.is_check && starts == command.starts_asked_for {
            return Err(format!("the `run` step `{step}` was started again, and nobody had asked for that"));
        }
        self.executions.push(Execution { step: step.to_owned(), exit_code: None });
        Ok(self.executions.len() - 1)
    }

    /// Returns how it ended, which is as `exit_code` says unless it had ended already.
    pub(super) fn end(&mut self, execution: usize, exit_code: i32) -> i32 {
        *self.executions[execution].exit_code.get_or_insert(exit_code)
    }

    /// Every result must be that of a real execution, and `completed` must mean that each command passed.
    pub(super) fn judge(&self, status: &Value) -> Result<(), String> {
        for Command { id, is_excused, .. } in &self.commands {
            let result = &status["variables"][id];
            let execution =
                result["output"].as_str().and_then(|output| self.executions.get(output.parse::<usize>().ok()?));
            let is_real = execution.is_some_and(|execution| {
                execution.step == *id
                    && execution
                        .exit_code
                        .is_some_and(|code| result["exit_code"] == code && result["ok"] == (code == 0))
            });
            if !result.is_null() && !is_real {
                return Err(format!("`{id}` has the result {result}, which no execution gave"));
            }
            if status["status"] == "completed" && result["ok"] != true && !is_excused {
                return Err(format!("the run completed, and `{id}` has the result {result}"));
            }
        }
        Ok(())
    }
}
