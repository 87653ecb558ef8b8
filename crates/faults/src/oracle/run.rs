//! A plain interpreter of one run: what it waits for, and what it must remember.

use std::collections::{BTreeMap, BTreeSet};

use crate::call::{Handle, Tags, note_tag};
use crate::workflow::{Corpus, Kind, PASSES, SHARED_RULE, Step, Workflow, flatten};

/// This many workers must have been given up on before the server may ask what to do.
const LOST_WORKERS_BEFORE_ASKING: usize = 3;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Run {
    /// `None` while no reply has named it.
    pub(super) index: Option<String>,
    /// That of the request which started it.
    pub(super) mark: u32,
    pub(super) parent: Option<String>,
    pub(super) is_delegated: bool,
    pub(super) version: usize,
    pub(super) next_version: Option<usize>,
    pub(super) wait: Wait,
    /// The variables that are true.
    pub(super) truths: BTreeSet<String>,
    /// The mark of the report that each turn took.
    pub(super) reports: BTreeMap<u64, u32>,
    pub(super) notes: Vec<u32>,
    pub(super) dispatches_since_report: usize,
    /// The names that the present wait has been shown under, and those of earlier ones.
    pub(super) handles: BTreeSet<Handle>,
    spent_handles: BTreeSet<Handle>,
    /// A turn for the present wait was issued after this many notes.
    notes_before_wait: usize,
    activity: usize,
    /// The place among the activity's steps, and within each loop that is under way.
    frames: Vec<Frame>,
    /// The activities entered, in order.
    entries: Vec<usize>,
    /// By activity, the furthest top-level step that its latest visit came to.
    furthest: BTreeMap<usize, usize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Frame {
    step: usize,
    pass: usize,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum Wait {
    #[default]
    Entering,
    /// The next step has yet to be found. The server may have found it already, unseen.
    Moving,
    Work,
    Answer,
    /// The steps of the turn, if an agent said that it was blocked.
    Blocked(Vec<String>),
    Ended(&'static str),
}

impl Run {
    pub(super) fn new(mark: u32, parent: Option<String>, is_delegated: bool, version: usize) -> Self {
        Self { mark, parent, is_delegated, version, ..Self::default() }
    }

    fn workflow<'c>(&self, corpus: &'c Corpus) -> &'c Workflow {
        corpus.workflow(self.parent.is_some())
    }

    fn steps_at<'c>(&self, corpus: &'c Corpus) -> &'c [Step] {
        let mut steps = &self.workflow(corpus).activities[self.activity].steps[..];
        for frame in &self.frames[..self.frames.len() - 1] {
            steps = steps[frame.step].body();
        }
        steps
    }

    fn step<'c>(&self, corpus: &'c Corpus) -> &'c Step {
        &self.steps_at(corpus)[self.frames.last().unwrap().step]
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.wait, Wait::Ended(_))
    }

    pub(super) fn has_moved(&self) -> bool {
        !self.spent_handles.is_empty()
    }

    pub(super) fn move_to(&mut self, wait: Wait) {
        self.wait = wait;
        self.spent_handles.append(&mut self.handles);
        self.notes_before_wait = self.notes.len();
    }

    fn pass_step(&mut self) {
        self.frames.last_mut().unwrap().step += 1;
    }

    fn set(&mut self, variable: &str, value: bool) {
        match value {
            true => self.truths.insert(variable.to_owned()),
            false => self.truths.remove(variable),
        };
    }

    fn lapse_approvals(&mut self, steps: &[Step]) {
        for approval in flatten(steps).into_iter().filter_map(Step::approval) {
            self.truths.remove(approval);
        }
    }

    /// Steps on until the run needs an agent or a person, or ends.
    pub(super) fn settle(&mut self, corpus: &Corpus) {
        loop {
            match self.wait {
                Wait::Entering => self.enter(corpus),
                Wait::Moving => self.take_one_step(corpus),
                _ => return,
            }
        }
    }

    fn enter(&mut self, corpus: &Corpus) {
        self.version = self.next_version.take().unwrap_or(self.version);
        let Some(activity) = self.workflow(corpus).activities.get(self.activity) else {
            self.wait = Wait::Ended("completed");
            return;
        };
        self.lapse_approvals(&activity.steps);
        self.entries.push(self.activity);
        self.furthest.remove(&self.activity);
        self.frames = vec![Frame::default()];
        self.wait = Wait::Moving;
    }

    fn take_one_step(&mut self, corpus: &Corpus) {
        let furthest = self.furthest.entry(self.activity).or_default();
        *furthest = self.frames[0].step.max(*furthest);
        let frame = *self.frames.last().unwrap();
        match self.steps_at(corpus).get(frame.step) {
            None if self.frames.len() == 1 => {
                let leap = &self.workflow(corpus).activities[self.activity].leap;
                self.activity += if self.truths.contains(leap) { 2 } else { 1 };
                self.wait = Wait::Entering;
            }
            None => {
                self.frames.pop();
                self.begin_pass(corpus, frame.pass + 1);
            }
            Some(Step { gate: Some((variable, value)), .. }) if self.truths.contains(variable) != *value => {
                self.pass_step();
            }
            Some(Step { kind: Kind::Work { .. }, .. }) => self.wait = Wait::Work,
            Some(Step { kind: Kind::Ask { .. }, .. }) => self.wait = Wait::Answer,
            Some(Step { kind: Kind::Loop { .. }, .. }) => self.begin_pass(corpus, 0),
        }
    }

    fn begin_pass(&mut self, corpus: &Corpus, pass: usize) {
        let Kind::Loop { while_flag, body } = &self.step(corpus).kind else { unreachable!("only loops have passes") };
        if pass < PASSES && while_flag.is_none_or(|flag| self.truths.contains(flag)) {
            self.lapse_approvals(body);
            self.frames.push(Frame { step: 0, pass });
        } else {
            self.pass_step();
        }
    }

    /// What the run should be waiting for, in words.
    pub(super) fn expected(&self, corpus: &Corpus) -> String {
        match &self.wait {
            Wait::Work => format!("step {} is due", self.step(corpus).id),
            Wait::Answer => format!("gate {} is unanswered", self.step(corpus).id),
            Wait::Blocked(_) => "the run is blocked".to_owned(),
            Wait::Ended(status) => format!("the run is {status}"),
            Wait::Entering | Wait::Moving => "the run is between steps".to_owned(),
        }
    }

    /// Goes through a turn's steps, which must be the next ones. A flag with no value returns to its default.
    pub(super) fn do_steps(&mut self, corpus: &Corpus, steps: &[String], flags: &[(&str, bool)]) -> Result<(), String> {
        self.move_to(Wait::Moving);
        for id in steps {
            self.settle(corpus);
            self.expect_step(corpus, id)?;
            let Kind::Work { flag, .. } = self.step(corpus).kind else { unreachable!("it waits for work") };
            self.set(flag, flags.contains(&(flag, true)));
            self.pass_step();
            self.wait = Wait::Moving;
        }
        Ok(())
    }

    fn expect_step(&self, corpus: &Corpus, id: &str) -> Result<(), String> {
        if self.wait == Wait::Work && self.step(corpus).id == id {
            return Ok(());
        }
        Err(format!("step {id} was handed out, but {}", self.expected(corpus)))
    }

    pub(super) fn see_work(&mut self, corpus: &Corpus, turn: u64, steps: &[String]) -> Result<(), String> {
        self.settle(corpus);
        self.expect_step(corpus, steps.first().ok_or("a work turn has no steps")?)?;
        self.name_wait(Handle::Turn(turn))
    }

    pub(super) fn see_question(&mut self, corpus: &Corpus, handle: Handle, checkpoint: &str) -> Result<(), String> {
        self.settle(corpus);
        let is_about_workers = checkpoint == "blocked" && self.dispatches_since_report >= LOST_WORKERS_BEFORE_ASKING;
        match &self.wait {
            Wait::Answer if self.step(corpus).id == checkpoint => {}
            Wait::Blocked(_) if checkpoint == "blocked" => {}
            Wait::Work if is_about_workers => self.move_to(Wait::Blocked(Vec::new())),
            _ => return Err(format!("`{checkpoint}` was asked, but {}", self.expected(corpus))),
        }
        self.name_wait(handle)
    }

    fn name_wait(&mut self, handle: Handle) -> Result<(), String> {
        if self.spent_handles.contains(&handle) {
            return Err(format!("{handle:?} was shown again after the run had gone past it"));
        }
        self.handles.insert(handle);
        Ok(())
    }

    pub(super) fn is_at_soft_gate(&self, corpus: &Corpus) -> bool {
        self.wait == Wait::Answer && matches!(self.step(corpus).kind, Kind::Ask { is_soft: true, .. })
    }

    pub(super) fn answer(&mut self, corpus: &Corpus, option: &str) -> Result<(), String> {
        match (self.wait.clone(), option) {
            (Wait::Blocked(_), "retry") => self.move_to(Wait::Work),
            (Wait::Blocked(steps), "skip") => self.do_steps(corpus, &steps, &[])?,
            (Wait::Blocked(_), _) => self.move_to(Wait::Ended("aborted")),
            _ => {
                let Kind::Ask { approval, revise, .. } = &self.step(corpus).kind else { unreachable!("it asks") };
                if option == "revise" {
                    self.activity = *revise;
                    self.move_to(Wait::Entering);
                } else {
                    self.set(approval, option == "yes");
                    self.pass_step();
                    self.move_to(Wait::Moving);
                }
            }
        }
        Ok(())
    }

    /// `target` is an activity or one of its top-level steps.
    pub(super) fn go_back(&mut self, corpus: &Corpus, target: &str) -> Result<(), String> {
        let activities = &self.workflow(corpus).activities;
        let activity = activities.iter().position(|activity| target.starts_with(&activity.id)).unwrap();
        let step = activities[activity].steps.iter().position(|step| step.id == target);
        if self.furthest.get(&activity).is_none_or(|furthest| step.unwrap_or(0) > *furthest) {
            return Err(format!("the run went back to {target}, where it had never been"));
        }
        let since: Vec<_> = self.entries.iter().rev().take_while(|entered| **entered != activity).copied().collect();
        for later in since {
            self.lapse_approvals(&activities[later].steps);
        }
        self.activity = activity;
        match step {
            None => self.move_to(Wait::Entering),
            Some(step) => {
                self.lapse_approvals(&activities[activity].steps[step..]);
                self.entries.push(activity);
                self.frames = vec![Frame { step, pass: 0 }];
                self.move_to(Wait::Moving);
            }
        }
        Ok(())
    }

    /// Whatever a turn left out or called unchanged, its reader must have received before.
    pub(super) fn check_held(
        &self,
        corpus: &Corpus,
        turn: u64,
        activity: &str,
        steps: &[String],
        held: &Tags,
    ) -> Result<(), String> {
        if !self.handles.contains(&Handle::Turn(turn)) {
            return Ok(());
        }
        let mut needed = vec![SHARED_RULE.to_owned(), format!("rule-of-{activity}")];
        needed.extend(self.notes[..self.notes_before_wait].iter().copied().map(note_tag));
        for step in self.workflow(corpus).all_steps() {
            if let Kind::Work { technique, .. } = step.kind
                && steps.contains(&step.id)
            {
                needed.push(format!("{technique}-v{}", self.version));
            }
        }
        match needed.iter().find(|tag| !held.contains(*tag)) {
            Some(tag) => Err(format!("turn {turn} needs «{tag}», which its reader never received")),
            None => Ok(()),
        }
    }
}
