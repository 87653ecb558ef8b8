//! Those who call the server: agents that follow their turns, a person, and a network that delivers some calls twice.

mod agent;
mod choices;
mod person;

use crate::call::{Act, Outcome, Request, Shown};
use crate::oracle::Event;
use crate::weather::Dice;
use crate::workflow::Corpus;
use agent::{Agent, State};
use choices::Choices;
use person::Person;

pub(crate) struct Cast {
    pub(crate) choices: Choices,
    agents: Vec<Agent>,
    person: Person,
    /// Copies of calls that are still on their way.
    delayed: Vec<Request>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Actor {
    Agent(usize),
    Person,
    Network,
}

impl Cast {
    pub(crate) fn new(dice: Dice) -> Self {
        let mut choices = Choices::new(dice);
        let runs = if choices.dice.chance(100) { 2 } else { 1 };
        let agents = (0..runs).map(|_| Agent::new(choices.start(None))).collect();
        Self { choices, agents, person: Person::default(), delayed: Vec::new() }
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.agents.iter().all(Agent::is_idle)
    }

    /// Someone's next call, if whoever was picked has one.
    pub(crate) fn next(&mut self, corpus: &Corpus) -> Option<(Actor, Request)> {
        let dice = &mut self.choices.dice;
        if dice.chance(dice.weather.person) {
            let coordinators = self.agents.iter().filter(|agent| agent.worker.is_none() && !agent.run.is_empty());
            let runs: Vec<_> = coordinators.map(|agent| (agent.run.as_str(), agent.is_child)).collect();
            return Some((Actor::Person, self.person.next(&runs, corpus, &mut self.choices)?));
        }
        if !self.delayed.is_empty() && dice.happens("duplicate", 200) {
            return Some((Actor::Network, self.delayed.swap_remove(dice.rng.usize(0..self.delayed.len()))));
        }
        let is_free = |position: &usize| !self.agents[*position].is_calling && !self.agents[*position].is_idle();
        let position = dice.rng.choice((0..self.agents.len()).filter(is_free).collect::<Vec<_>>())?;
        let request = self.next_of_agent(position, corpus)?;
        self.agents[position].is_calling = true;
        let dice = &mut self.choices.dice;
        // A second copy of any other call is a new call, whose reply somebody would have to read.
        let is_repeatable = matches!(request.act, Act::Report { .. } | Act::Answer { .. } | Act::CiteDispatch { .. });
        if is_repeatable && request.form.is_none() && dice.chance(dice.weather.duplicate) {
            self.delayed.push(request.clone());
        }
        Some((Actor::Agent(position), request))
    }

    fn next_of_agent(&mut self, position: usize, corpus: &Corpus) -> Option<Request> {
        self.agents[position].meet_mishaps(&mut self.choices.dice);
        self.call_in_help(position);
        let is_helper_busy = self.agents[position].helper.is_some_and(|helper| !self.agents[helper].is_idle());
        self.agents[position].next(is_helper_busy, corpus, &mut self.choices)
    }

    /// Starts or resumes the worker that a dispatch names, or now and then a child run for a work turn.
    fn call_in_help(&mut self, position: usize) {
        let agent = &self.agents[position];
        let (State::Holding(turn), None) = (&agent.state, agent.helper) else { return };
        let helper = match &turn.shown {
            Shown::Dispatch { worker, is_resumed, .. } => {
                let is_named = |other: &Agent| other.run == agent.run && other.worker.as_ref() == Some(worker);
                if let Some(known) = self.agents.iter().position(is_named) {
                    if *is_resumed {
                        self.agents[known].resume(&mut self.choices.dice);
                    }
                    self.agents[position].helper = Some(known);
                    return;
                }
                let mut new = Agent::new(Request::new(&agent.run, Some(worker), Act::StartOver));
                new.is_child = agent.is_child;
                new
            }
            Shown::Work { .. } if !agent.is_child && self.choices.wants_child() => {
                Agent::new(self.choices.start(Some(&agent.run)))
            }
            _ => return,
        };
        self.agents[position].helper = Some(self.agents.len());
        self.agents.push(helper);
    }

    /// Hands a caller what came of its call. `None` is a reply that was lost.
    pub(crate) fn hear(&mut self, actor: Actor, request: &Request, outcome: Option<&Outcome>) -> Option<Event> {
        match actor {
            Actor::Agent(position) => return self.agents[position].hear(request, outcome, &mut self.choices),
            Actor::Person => self.person.hear(outcome),
            Actor::Network => {}
        }
        // The person tells an agent that has finished, or is about to, to take the run up again.
        if let Act::Redo { .. } = request.act {
            for agent in self.agents.iter_mut().filter(|agent| agent.run == request.run && agent.worker.is_none()) {
                agent.look_again();
            }
        }
        None
    }
}
