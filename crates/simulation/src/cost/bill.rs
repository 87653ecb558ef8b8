//! A run as a provider bills it. After each reply, the model reads its whole context again from the prompt cache.

use std::collections::HashMap;

use serde::Serialize;
use workflow_engine::Settings;

/// Relative to plain input.
const CACHE_READ_PRICE: f64 = 0.1;

#[derive(Debug, Serialize)]
pub struct Bill {
    /// The two below, each at its price, as tokens of plain input.
    pub tokens: u64,
    pub cache_write_tokens: u64,
    pub cache_read_tokens: u64,
    pub assumes: Assumptions,
    /// By agent.
    #[serde(skip)]
    held: HashMap<String, u64>,
}

#[derive(Debug, Serialize)]
pub struct Assumptions {
    /// What any agent holds before its first reply.
    pub base_tokens: u64,
    pub cache_write_price: f64,
    pub cache_read_price: f64,
}

impl Bill {
    pub(super) fn new(settings: &Settings) -> Self {
        let assumes = Assumptions {
            base_tokens: settings.prompt_cache.worker_base_tokens as u64,
            cache_write_price: settings.prompt_cache.write_price,
            cache_read_price: CACHE_READ_PRICE,
        };
        Self { tokens: 0, cache_write_tokens: 0, cache_read_tokens: 0, assumes, held: HashMap::new() }
    }

    /// The first agent is the user's own conversation, whose start was paid for before the run.
    pub(super) fn add_reply(&mut self, agent: &str, tokens: u64) {
        let Assumptions { base_tokens, cache_write_price, cache_read_price } = self.assumes;
        if !self.held.is_empty() && !self.held.contains_key(agent) {
            self.cache_write_tokens += base_tokens;
        }
        let held = self.held.entry(agent.to_owned()).or_insert(base_tokens);
        self.cache_read_tokens += *held;
        self.cache_write_tokens += tokens;
        *held += tokens;
        let price =
            self.cache_write_tokens as f64 * cache_write_price + self.cache_read_tokens as f64 * cache_read_price;
        self.tokens = price.round() as u64;
    }
}
