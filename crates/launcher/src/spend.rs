use std::ops::Add;

use serde::Serialize;

/// What a client says that it has used. No token is in two of the counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Spend {
    pub input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub output_tokens: u64,
    /// Not every client gives a price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Spend {
    pub fn tokens(self) -> u64 {
        let counts = [self.cache_creation_input_tokens, self.cache_read_input_tokens, self.output_tokens];
        counts.into_iter().fold(self.input_tokens, u64::saturating_add)
    }

    /// What it has beyond an earlier total.
    pub fn since(self, earlier: Self) -> Self {
        let cost_usd = self.cost_usd.map(|cost| rounded(cost - earlier.cost_usd.unwrap_or_default()).max(0.0));
        Self { cost_usd, ..self.combine(earlier, u64::saturating_sub) }
    }

    /// The larger of each count, for two accounts of the same work.
    pub fn at_least(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    pub(crate) fn is_nothing(self) -> bool {
        self.tokens() == 0 && self.cost_usd.is_none_or(|cost| cost == 0.0)
    }

    fn combine(self, other: Self, how: fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: how(self.input_tokens, other.input_tokens),
            cache_creation_input_tokens: how(self.cache_creation_input_tokens, other.cache_creation_input_tokens),
            cache_read_input_tokens: how(self.cache_read_input_tokens, other.cache_read_input_tokens),
            output_tokens: how(self.output_tokens, other.output_tokens),
            cost_usd: self.cost_usd.or(other.cost_usd),
        }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(f64::add).map(rounded);
        Self { cost_usd, ..self.combine(other, u64::saturating_add) }
    }
}

/// Keeps sums of prices from growing a tail of digits.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}
