/// What an operator may change.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The share of a context that one reply may fill with inlined techniques and resources.
    pub bundle_headroom: f64,
    /// The share of a context that deliveries may fill before its worker takes no further activity.
    pub batch_headroom: f64,
    pub chars_per_token: f64,
    pub batch_max_activities: usize,
    /// No person reads and answers a question faster than this.
    pub min_answer_millis: u64,
    /// Whether an agent may pass on an answer.
    pub agents_may_answer: bool,
    pub prompt_cache: PromptCache,
    /// A refusal sends an agent only to tools that it has.
    pub tools: ToolSet,
}

/// The tools that a server offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolSet {
    Classic,
    Guided,
    All,
}

impl ToolSet {
    pub fn has_classic(self) -> bool {
        self != Self::Guided
    }

    pub fn has_guided(self) -> bool {
        self != Self::Classic
    }
}

/// What it costs to bring a worker back once its cached prompt has lapsed. Until then, resuming is always cheaper.
#[derive(Debug, Clone)]
pub struct PromptCache {
    pub life_millis: u64,
    /// Relative to plain input.
    pub write_price: f64,
    /// What any worker holds before its first turn.
    pub worker_base_tokens: f64,
    /// What a replacement reads to learn what its forerunner knew.
    pub catch_up_tokens: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            bundle_headroom: 0.8,
            batch_headroom: 0.35,
            chars_per_token: 4.0,
            batch_max_activities: 3,
            min_answer_millis: 3000,
            agents_may_answer: true,
            prompt_cache: PromptCache {
                life_millis: 300_000,
                write_price: 1.25,
                worker_base_tokens: 30_000.0,
                catch_up_tokens: 20_000.0,
            },
            tools: ToolSet::All,
        }
    }
}

impl Settings {
    pub(crate) fn inline_budget(&self, context_tokens: u64) -> u64 {
        (context_tokens as f64 * self.bundle_headroom * self.chars_per_token) as u64
    }

    pub(crate) fn batch_budget(&self, context_tokens: u64) -> u64 {
        (context_tokens as f64 * self.batch_headroom * self.chars_per_token) as u64
    }
}
