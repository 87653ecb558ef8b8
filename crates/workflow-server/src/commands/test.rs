use std::io::Write;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;
use workflow_corpus::TESTS_FOLDER;
use workflow_simulation::{Played, Setup, Simulator, obstacles, suite};

use super::figures::counted;
use super::served::{Case, Served};
use super::simulate::text::{write_list, write_path};
use super::{Outcome, print_json, print_text};
use crate::environment::engine_settings;
use crate::options::Options;
use crate::terminal::printable;

/// Run the scenarios in workflows/tests, with no model
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 all passed, 1 some failed, 2 there is nothing to run.

Examples:
  workflow-server test
  workflow-server test release --every-option")]
pub(crate) struct Test {
    /// The workflows whose scenarios to run [default: every scenario in the project]
    #[arg(value_name = "WORKFLOW")]
    workflows: Vec<String>,
    /// Also fail if a question has an option that no scenario takes
    #[arg(long)]
    every_option: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Verdict<'c> {
    file: String,
    workflow: Option<&'c str>,
    passed: bool,
    failures: Vec<String>,
    /// None if the scenario or its workflow does not load.
    run: Option<Played>,
    #[serde(skip)]
    case: &'c Case,
}

#[derive(Default, Serialize)]
struct Report<'c> {
    scenarios: Vec<Verdict<'c>>,
    /// By workflow, as `question=option`.
    untaken_options: IndexMap<&'c str, Vec<String>>,
}

impl Test {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let served = Served::read(options);
        let cases = self.cases(&served)?;
        let mut by_workflow = IndexMap::<_, Vec<_>>::new();
        for case in &cases {
            by_workflow.entry(case.workflow.as_deref()).or_default().push(case);
        }
        let mut report = Report::default();
        for (name, cases) in by_workflow {
            report.add(&served, name, &cases);
        }
        let has_failed = report.scenarios.iter().any(|verdict| !verdict.passed)
            || (self.every_option && !report.untaken_options.is_empty());
        if self.json {
            let Report { scenarios, untaken_options } = &report;
            print_json(
                out,
                &json!({ "passed": !has_failed, "scenarios": scenarios, "untaken_options": untaken_options }),
            )?;
        } else {
            let flags = options.to_arguments()?;
            print_text(out, |text| report.write(text, &flags))?;
        }
        Ok(if has_failed { Outcome::Failure } else { Outcome::Success })
    }

    fn cases(&self, served: &Served) -> Result<Vec<Case>> {
        let cases = if self.workflows.is_empty() { served.own_cases() } else { served.cases_for(&self.workflows) };
        let folder = served.location.folder.join(TESTS_FOLDER);
        let has_none = |name: &&String| cases.iter().all(|case| case.workflow.as_ref() != Ok(*name));
        if let Some(name) = self.workflows.iter().find(has_none) {
            served.workflows(std::slice::from_ref(name))?;
            bail!("`{name}` has no scenarios. Write one, such as {}", folder.join(name).join("usual.yaml").display());
        }
        if cases.is_empty() {
            bail!("there are no scenarios. Write one, such as {}", folder.join("WORKFLOW/usual.yaml").display());
        }
        Ok(cases)
    }
}

impl<'c> Report<'c> {
    fn add(&mut self, served: &Served, name: Result<&'c str, &String>, cases: &[&'c Case]) {
        let (settings, first) = (engine_settings(), self.scenarios.len());
        let workflow = name.map_err(String::clone).and_then(|name| served.corpus.workflow(name));
        let simulator = workflow.clone().map(|workflow| Simulator::new(&served.corpus, workflow, &settings));
        for case in cases {
            let (failures, run) = match simulator.as_ref().map_err(String::clone).and_then(|it| play(it, case)) {
                Ok((failures, played)) => (failures, Some(played)),
                Err(fault) => (vec![fault], None),
            };
            let (file, passed) = (case.shown(), failures.is_empty());
            self.scenarios.push(Verdict { file, workflow: name.ok(), passed, failures, run, case });
        }
        let (Ok(name), Ok(workflow)) = (name, workflow) else { return };
        let verdicts = &self.scenarios[first..];
        if verdicts.iter().all(|verdict| verdict.passed) {
            for obstacle in obstacles(workflow) {
                eprintln!("warning: no scenario of `{name}` meets this. {}", printable(&obstacle));
            }
        }
        let untaken = suite::untaken_options(workflow, verdicts.iter().filter_map(|verdict| verdict.run.as_ref()));
        self.untaken_options.extend((!untaken.is_empty()).then_some((name, untaken)));
    }

    /// `flags` make another command find the same workflows.
    fn write(&self, out: &mut dyn Write, flags: &[String]) -> std::io::Result<()> {
        // Failures come last, where a terminal leaves them in view.
        let (passed, failed): (Vec<_>, Vec<_>) = self.scenarios.iter().partition(|verdict| verdict.passed);
        for verdict in &passed {
            writeln!(out, "ok      {}", verdict.file)?;
        }
        for verdict in &failed {
            verdict.write_failure(out, flags)?;
        }
        for (workflow, untaken) in &self.untaken_options {
            writeln!(out, "No scenario of {workflow} takes: {}", untaken.join(", "))?;
        }
        writeln!(
            out,
            "{}: {} passed, {} failed.",
            counted(self.scenarios.len(), "scenario"),
            passed.len(),
            failed.len()
        )
    }
}

fn play(simulator: &Simulator<'_>, case: &Case) -> Result<(Vec<String>, Played), String> {
    let scenario = case.scenario(simulator)?;
    let mut played = simulator.route(&scenario)?.play(Setup::default());
    for turn in &mut played.turns {
        turn.text.clear();
    }
    Ok((scenario.failures(&played), played))
}

impl Verdict<'_> {
    fn write_failure(&self, out: &mut dyn Write, flags: &[String]) -> std::io::Result<()> {
        writeln!(out, "FAILED  {}", self.file)?;
        for line in self.failures.iter().flat_map(|failure| failure.lines()) {
            writeln!(out, "        {line}")?;
        }
        if let Some(played) = &self.run {
            write_path(out, played)?;
            let answers: Vec<_> =
                played.answers().map(|(_, question, option)| format!("{question}={option}")).collect();
            write_list(out, "Asked:", &answers, ", ")?;
            if let Some(path) = &self.case.on_disk {
                let words = ["simulate", &played.workflow, "--show", "--scenario", &path.to_string_lossy()];
                let words = words.into_iter().chain(flags.iter().map(String::as_str));
                writeln!(out, "Turns:  workflow-server {}", shlex::try_join(words).unwrap_or_default())?;
            }
        }
        writeln!(out)
    }
}
