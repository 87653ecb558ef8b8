//! Looks ahead from a state.
//!
//! There are too many ways to try them all. So a state is followed only if it is the first at its position to give
//! some gate that lies ahead a new combination of outcomes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use workflow_engine::guided::{Position, Rehearsal};

use crate::moves::{Game, Move, State};

// The most moves that one search makes.
const MAX_NEAREST_MOVES: usize = 5_000;
const MAX_SWEEP_MOVES: usize = 200_000;
/// A loop with a higher limit than this is never run to it.
const MAX_COUNTED_PASSES: u64 = 20;

pub(crate) enum Verdict {
    Found,
    GoOn,
    DeadEnd,
}

pub(crate) enum Outcome {
    Found(Vec<Move>),
    Exhausted,
    GaveUp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Method {
    /// The least unusual ways first, for a run that someone will read.
    Nearest,
    /// Position by position, each state trying a different move first, so that a few states carry many outcomes.
    Sweep,
    /// A sweep that lets loops run to their limits, and pairs the outcomes of a group of tests with every other's.
    Thorough(Option<usize>),
}

/// A move to try, the state that it starts from, and the move that led there.
struct Branch<'a> {
    step: Move,
    from: Option<Rc<State<'a>>>,
    parent: Option<usize>,
}

/// By position, progress through the scenario, and what a thorough search adds:
/// each group of tests, with the outcomes that it has had there.
type Seen = HashMap<(Position, Vec<usize>, Vec<u64>), HashSet<(usize, u64)>>;

impl<'a> Game<'_, 'a> {
    /// Shows `judge` each move that it makes, with the states before and after.
    pub(crate) fn search(
        &self,
        from: &State<'a>,
        method: Method,
        mut judge: impl FnMut(&State<'a>, &Move, &State<'a>) -> Verdict,
    ) -> Outcome {
        let (mut branches, mut queue, mut seen) = (Vec::new(), BinaryHeap::new(), Seen::new());
        let mut reached = Some((from.clone(), None, 0));
        let mut expansions = 0;
        for _ in 0..if method == Method::Nearest { MAX_NEAREST_MOVES } else { MAX_SWEEP_MOVES } {
            if let Some((state, parent, rank)) = reached.take() {
                let position =
                    Rc::new(state.run.as_ref().filter(|_| method != Method::Nearest).and_then(Rehearsal::position));
                let (moves, state) = (self.moves(&state), Rc::new(state));
                let count = moves.len();
                expansions += 1;
                for (index, step) in moves.into_iter().enumerate() {
                    let rank = if method == Method::Nearest {
                        rank + step.oddness as usize
                    } else {
                        (index + expansions) % count
                    };
                    queue.push(Reverse((position.clone(), rank, branches.len())));
                    branches.push(Branch { step, from: Some(state.clone()), parent });
                }
            }
            let Some(Reverse((_, rank, index))) = queue.pop() else { return Outcome::Exhausted };
            let Some(before) = branches[index].from.take() else { continue };
            let Ok(after) = self.make(&before, &branches[index].step) else { continue };
            match judge(&before, &branches[index].step, &after) {
                Verdict::Found => {
                    let way = std::iter::successors(Some(&branches[index]), |branch| Some(&branches[branch.parent?]));
                    let mut moves: Vec<_> = way.map(|branch| branch.step.clone()).collect();
                    moves.reverse();
                    return Outcome::Found(moves);
                }
                Verdict::GoOn if self.is_new(&after, method, &mut seen) => reached = Some((after, Some(index), rank)),
                Verdict::GoOn | Verdict::DeadEnd => {}
            }
        }
        Outcome::GaveUp
    }

    fn is_new(&self, state: &State<'a>, method: Method, seen: &mut Seen) -> bool {
        let Some((run, position)) = state.run.as_ref().and_then(|run| Some((run, Rehearsal::position(run)?))) else {
            return false;
        };
        let (gates, session) = (&self.simulator.gates, run.session());
        let Some(horizon) = gates.horizon(self.simulator.workflow, &session.header.current_activity) else {
            return false;
        };
        let outcomes: Vec<_> = gates.tests.iter().map(|test| test.holds(&session.variables)).collect();
        let combination = |group: usize| {
            gates.groups[group].iter().fold(0, |bits: u64, test| bits.rotate_left(1) ^ u64::from(outcomes[*test]))
        };
        let (loops, group) =
            if let Method::Thorough(group) = method { (run.loops(), group) } else { (Vec::new(), None) };
        let limited =
            loops.iter().filter(|(repeat, _)| repeat.max_iterations.is_some_and(|most| most <= MAX_COUNTED_PASSES));
        let focused = limited.map(|(_, passes)| *passes).chain(group.map(combination)).collect();
        let places = seen.len();
        let known = seen.entry((position, state.cues_used.clone(), focused)).or_default();
        let count = known.len();
        known.extend(horizon.groups.iter().map(|&group| (group, combination(group))));
        known.len() > count || seen.len() > places
    }
}
