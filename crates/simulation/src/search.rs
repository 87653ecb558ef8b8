//! Looks ahead from a state, along the least unusual ways first.
//!
//! There are too many ways to try them all. So a state is followed only if it is the first at its position to give
//! some gate that lies ahead a new combination of outcomes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use workflow_engine::guided::{Position, Rehearsal};

use crate::moves::{Game, Move, State};

/// The most moves that one search makes.
const MAX_MOVES: usize = 200_000;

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

/// A move to try, the state that it starts from, and the move that led there.
struct Branch<'a> {
    step: Move,
    from: Option<Rc<State<'a>>>,
    parent: Option<usize>,
}

/// By position and progress through the scenario: each group of tests, with the outcomes that it has had there.
type Seen = HashMap<(Position, Vec<usize>), HashSet<(usize, u64)>>;

impl<'a> Game<'_, 'a> {
    /// Shows `judge` each move that it makes, with the states before and after.
    pub(crate) fn search(
        &self,
        from: &State<'a>,
        mut judge: impl FnMut(&State<'a>, &Move, &State<'a>) -> Verdict,
    ) -> Outcome {
        let (mut branches, mut queue, mut seen) = (Vec::new(), BinaryHeap::new(), Seen::new());
        let mut reached = Some((from.clone(), None, 0));
        for _ in 0..MAX_MOVES {
            if let Some((state, parent, oddness)) = reached.take() {
                let (moves, state) = (self.moves(&state), Rc::new(state));
                for step in moves {
                    queue.push(Reverse((oddness + step.oddness, branches.len())));
                    branches.push(Branch { step, from: Some(state.clone()), parent });
                }
            }
            let Some(Reverse((oddness, index))) = queue.pop() else { return Outcome::Exhausted };
            let Some(before) = branches[index].from.take() else { continue };
            let Ok(after) = self.make(&before, &branches[index].step) else { continue };
            match judge(&before, &branches[index].step, &after) {
                Verdict::Found => {
                    let way = std::iter::successors(Some(&branches[index]), |branch| Some(&branches[branch.parent?]));
                    let mut moves: Vec<_> = way.map(|branch| branch.step.clone()).collect();
                    moves.reverse();
                    return Outcome::Found(moves);
                }
                Verdict::GoOn if self.is_new(&after, &mut seen) => reached = Some((after, Some(index), oddness)),
                Verdict::GoOn | Verdict::DeadEnd => {}
            }
        }
        Outcome::GaveUp
    }

    fn is_new(&self, state: &State<'a>, seen: &mut Seen) -> bool {
        let Some((run, position)) = state.run.as_ref().and_then(|run| Some((run, Rehearsal::position(run)?))) else {
            return false;
        };
        let (gates, session) = (&self.simulator.gates, run.session());
        let Some(outlook) = gates.activities.get(&session.header.current_activity) else { return false };
        let outcomes: Vec<_> = gates.tests.iter().map(|test| test.holds(&session.variables)).collect();
        let combinations = outlook.groups.iter().map(|&group| {
            (
                group,
                gates.groups[group].iter().fold(0, |bits: u64, test| bits.rotate_left(1) ^ u64::from(outcomes[*test])),
            )
        });
        let known = seen.entry((position, state.cues_used.clone())).or_default();
        let count = known.len();
        known.extend(combinations);
        count == 0 || known.len() > count
    }
}
