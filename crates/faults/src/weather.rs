//! How often each thing goes wrong in one schedule.

use std::collections::BTreeMap;

use fastrand::Rng;

/// Chances, in thousandths. The default is a calm in which nothing goes wrong.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Weather {
    /// At each outside call.
    pub(crate) overlap: u32,
    pub(crate) crash: u32,
    pub(crate) error: u32,
    /// At each call to the server.
    pub(crate) lost_reply: u32,
    pub(crate) duplicate: u32,
    /// At each move of an agent.
    pub(crate) compaction: u32,
    pub(crate) lost_worker: u32,
    pub(crate) blocked: u32,
    pub(crate) child: u32,
    pub(crate) amendment: u32,
    /// At each move of anyone.
    pub(crate) person: u32,
    pub(crate) torn_pair: u32,
    pub(crate) clock_jump: u32,
}

impl Weather {
    /// Each trouble is absent from some schedules, since one that is always present hides the rare effects of others.
    pub(crate) fn draw(rng: &mut Rng) -> Self {
        let mut up_to = |most: u32| if rng.u32(0..3) == 0 { 0 } else { rng.u32(0..=most) };
        Self {
            overlap: up_to(150),
            crash: up_to(20),
            error: up_to(20),
            lost_reply: up_to(300),
            duplicate: up_to(200),
            compaction: up_to(100),
            lost_worker: up_to(400),
            blocked: up_to(200),
            child: up_to(200),
            amendment: up_to(150),
            person: up_to(400),
            torn_pair: up_to(100),
            clock_jump: up_to(150),
        }
    }
}

/// The source of every choice, and a count of what came up.
pub(crate) struct Dice {
    pub(crate) rng: Rng,
    pub(crate) weather: Weather,
    pub(crate) tally: Tally,
}

/// How often each named thing happened.
pub(crate) type Tally = BTreeMap<&'static str, u64>;

impl Dice {
    pub(crate) fn new(rng: Rng, weather: Weather) -> Self {
        Self { rng, weather, tally: Tally::new() }
    }

    pub(crate) fn chance(&mut self, thousandths: u32) -> bool {
        self.rng.u32(0..1000) < thousandths
    }

    /// The same, counted under a name.
    pub(crate) fn happens(&mut self, what: &'static str, thousandths: u32) -> bool {
        let happens = self.chance(thousandths);
        if happens {
            self.count(what);
        }
        happens
    }

    pub(crate) fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    pub(crate) fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.rng.usize(0..items.len())]
    }
}
