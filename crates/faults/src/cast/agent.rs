//! One agent's context, as a coordinator or as a worker. It does what its turns say, over a bad connection.

use super::choices::Choices;
use crate::call::{Act, Handle, Outcome, Request, Response, Shown, Tags, tags_in};
use crate::oracle::Event;
use crate::weather::Dice;
use crate::workflow::{Corpus, Kind, Workflow};

pub(super) struct Agent {
    /// Empty until a reply has named it.
    pub(super) run: String,
    pub(super) worker: Option<String>,
    pub(super) is_child: bool,
    pub(super) state: State,
    pub(super) is_calling: bool,
    /// The worker or the child's coordinator that it waits for, by its place in the cast.
    pub(super) helper: Option<usize>,
    held: Tags,
    /// The last tool call. It is repeated for further pages, and if its form comes to grief.
    last_call: Request,
    /// The pages so far of the reply to that.
    pages: String,
    /// It has been told that the run may go on, whatever its next reply says.
    must_look_again: bool,
}

pub(super) enum State {
    Sending(Request),
    /// It has a whole turn, or its client shows a form.
    Holding(Response),
    Stopped {
        turn: u64,
    },
    Gone,
}

impl Agent {
    pub(super) fn new(first: Request) -> Self {
        Self {
            run: first.run.clone(),
            worker: first.worker.clone(),
            is_child: matches!(first.act, Act::Start { parent: Some(_), .. }),
            is_calling: false,
            helper: None,
            held: Tags::new(),
            last_call: first.clone(),
            pages: String::new(),
            must_look_again: false,
            state: State::Sending(first),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        matches!(self.state, State::Stopped { .. } | State::Gone)
    }

    fn request(&self, act: Act) -> Request {
        Request::new(&self.run, self.worker.as_deref(), act)
    }

    fn send(&mut self, act: Act) {
        self.state = State::Sending(self.request(act));
    }

    pub(super) fn resume(&mut self, dice: &mut Dice) {
        if let State::Stopped { turn } = self.state {
            dice.count("worker resumed");
            self.send(Act::CiteStop { turn });
        }
    }

    pub(super) fn look_again(&mut self) {
        match self.state {
            State::Gone => self.send(Act::StartOver),
            _ => self.must_look_again = true,
        }
    }

    pub(super) fn meet_mishaps(&mut self, dice: &mut Dice) {
        if self.worker.is_some() && dice.happens("worker lost", dice.weather.lost_worker) {
            self.state = State::Gone;
        } else if !self.run.is_empty() && dice.happens("compaction", dice.weather.compaction) {
            self.held.clear();
            self.send(Act::StartOver);
        }
    }

    pub(super) fn next(&mut self, is_helper_busy: bool, corpus: &Corpus, choices: &mut Choices) -> Option<Request> {
        let request = match &self.state {
            State::Sending(request) => request.clone(),
            State::Holding(turn) => self.respond_to(turn, is_helper_busy, corpus.workflow(self.is_child), choices)?,
            State::Stopped { .. } | State::Gone => return None,
        };
        if request.cursor.is_none() {
            self.pages.clear();
            if request.form.is_none() {
                self.last_call = request.clone();
            }
        }
        self.helper = None;
        self.state = State::Sending(request.clone());
        Some(request)
    }

    fn respond_to(
        &self,
        turn: &Response,
        is_helper_busy: bool,
        workflow: &Workflow,
        choices: &mut Choices,
    ) -> Option<Request> {
        let weather = choices.dice.weather;
        if self.worker.is_none() && turn.form.is_none() && choices.dice.chance(weather.amendment) {
            return Some(self.request(choices.amendment(workflow)));
        }
        // One that is given up on goes on calling.
        if is_helper_busy && !choices.dice.happens("helper given up on", weather.lost_worker / 4) {
            return None;
        }
        let act = match &turn.shown {
            Shown::Work { turn, steps, .. } => report(*turn, steps, workflow, choices),
            Shown::Dispatch { turn, .. } => Act::CiteDispatch { turn: *turn },
            Shown::Question { .. } if turn.form.is_some() && choices.dice.chance(300) => Act::DeclineForm,
            Shown::Question { handle: Handle::Turn(turn), .. } if choices.dice.chance(150) => {
                Act::TakeDefault { turn: *turn }
            }
            Shown::Question { handle, checkpoint } => choices.answer(*handle, checkpoint, &turn.text),
            other => unreachable!("{other:?} calls for no response"),
        };
        Some(Request { form: turn.form.clone(), ..self.request(act) })
    }

    /// Returns what the oracle should know of a work turn that has now arrived whole.
    pub(super) fn hear(
        &mut self,
        request: &Request,
        outcome: Option<&Outcome>,
        choices: &mut Choices,
    ) -> Option<Event> {
        self.is_calling = false;
        match outcome {
            Some(Outcome::Done(response)) => return self.read(response),
            Some(Outcome::Refused(_)) if self.run.is_empty() => self.state = State::Gone,
            Some(Outcome::Refused(_)) if self.worker.is_some() && matches!(request.act, Act::StartOver) => {
                self.state = State::Gone;
            }
            Some(Outcome::Refused(_)) => self.send(Act::StartOver),
            Some(Outcome::Failed) | None => self.recover(request, choices),
        }
        None
    }

    /// Mostly it leaves the call to be sent again as it is.
    fn recover(&mut self, request: &Request, choices: &mut Choices) {
        let is_start = matches!(self.last_call.act, Act::Start { .. });
        if !self.run.is_empty() && choices.dice.chance(150) {
            self.send(Act::StartOver);
        } else if request.form.is_some() && !is_start && choices.dice.rng.bool() {
            self.state = State::Sending(self.last_call.clone());
        } else if let State::Sending(Request { act: Act::Report { mark, .. }, cursor: None, .. }) = &mut self.state
            && choices.dice.happens("corrected report", 150)
        {
            *mark = choices.mark();
        }
    }

    fn read(&mut self, response: &Response) -> Option<Event> {
        self.run.clone_from(&response.run);
        if response.form.is_some() {
            self.state = State::Holding(response.clone());
            return None;
        }
        self.held.extend(tags_in(&response.text));
        self.pages += &response.text;
        if let Some(cursor) = &response.next_cursor {
            let next_page = Request { run: self.run.clone(), cursor: Some(cursor.clone()), ..self.last_call.clone() };
            self.state = State::Sending(next_page);
            return None;
        }
        self.state = match response.shown {
            Shown::Stop { turn } => State::Stopped { turn },
            Shown::Ending { .. } => State::Gone,
            _ => State::Holding(Response { text: std::mem::take(&mut self.pages), ..response.clone() }),
        };
        if self.is_idle() && std::mem::take(&mut self.must_look_again) {
            self.send(Act::StartOver);
        }
        let Shown::Work { turn, activity, steps } = response.shown.clone() else { return None };
        Some(Event::Read { run: self.run.clone(), turn, activity, steps, held: self.held.clone() })
    }
}

fn report(turn: u64, steps: &[String], workflow: &Workflow, choices: &mut Choices) -> Act {
    let is_blocked = choices.dice.happens("blocked", choices.dice.weather.blocked);
    let mut flags = Vec::new();
    for step in workflow.all_steps().into_iter().filter(|step| !is_blocked && steps.contains(&step.id)) {
        if let Kind::Work { flag, .. } = step.kind
            && flags.iter().all(|(name, _)| *name != flag)
        {
            flags.push((flag, choices.dice.rng.bool()));
        }
    }
    Act::Report { mark: choices.mark(), turn, steps: steps.to_vec(), flags, is_blocked }
}
