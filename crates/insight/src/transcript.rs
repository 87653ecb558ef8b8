//! Reads Claude Code's transcripts: what each response cost, and which tools were called.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::iter::Sum;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// Prices relative to one token of plain input.
pub const CACHE_READ_PRICE: f64 = 0.1;
const CACHE_WRITE_PRICE: f64 = 1.25;
const HOUR_CACHE_WRITE_PRICE: f64 = 2.0;

#[derive(Debug, Default)]
pub struct Transcript {
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub responses: Vec<Response>,
    pub calls: Vec<Call>,
    /// Lines that are not a JSON object, such as one still being written.
    pub bad_lines: usize,
    pub skipped_sidechain_lines: usize,
}

/// Whose transcript it is. A worker's lines are all marked as a sidechain; in the main one, such lines are not its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Main,
    Worker,
}

/// One response of the model, which a transcript spreads over lines that each repeat its usage so far.
#[derive(Debug, Default)]
pub struct Response {
    pub at: Option<Timestamp>,
    pub usage: Usage,
    /// What adding up its lines would give.
    pub naive: Usage,
}

#[derive(Debug)]
pub struct Call {
    pub id: String,
    /// Without any `mcp__server__` before it.
    pub tool: String,
    pub input: Value,
    pub at: Option<Timestamp>,
    pub answered_at: Option<Timestamp>,
    /// In UTF-16 code units.
    pub result_chars: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
    /// The part of the cache writes that is kept for an hour.
    pub cache_creation_1h_input_tokens: u64,
}

impl Transcript {
    pub fn read(path: &Path, role: Role) -> io::Result<Self> {
        let mut reader = Reader::default();
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            match serde_json::from_str::<Value>(line.trim_start_matches('\u{feff}')) {
                Ok(row) if role == Role::Main && row["isSidechain"] == true => {
                    reader.transcript.skipped_sidechain_lines += 1
                }
                Ok(row) if row.is_object() => reader.add(&row),
                _ if line.trim().is_empty() => {}
                _ => reader.transcript.bad_lines += 1,
            }
        }
        Ok(reader.transcript)
    }
}

#[derive(Default)]
struct Reader {
    transcript: Transcript,
    /// Positions in the transcript's lists, by id.
    responses: HashMap<String, usize>,
    calls: HashMap<String, usize>,
}

impl Reader {
    fn add(&mut self, row: &Value) {
        let at = row["timestamp"].as_str().and_then(|text| text.parse().ok());
        self.transcript.started = self.transcript.started.into_iter().chain(at).min();
        self.transcript.ended = self.transcript.ended.max(at);
        let message = &row["message"];
        if message["usage"].is_object() {
            let id = [&row["requestId"], &message["id"], &row["uuid"]].into_iter().find_map(Value::as_str);
            self.add_usage(id, at, Usage::of(&message["usage"]));
        }
        for block in message["content"].as_array().into_iter().flatten() {
            match block["type"].as_str() {
                Some("tool_use") => self.add_call(block, at),
                Some("tool_result") => self.add_result(block, at),
                _ => {}
            }
        }
    }

    fn add_usage(&mut self, id: Option<&str>, at: Option<Timestamp>, usage: Usage) {
        let responses = &mut self.transcript.responses;
        let position = id.map_or(responses.len(), |id| *self.responses.entry(id.to_owned()).or_insert(responses.len()));
        if position == responses.len() {
            responses.push(Response { at, ..Response::default() });
        }
        let response = &mut responses[position];
        response.usage = response.usage.combine(usage, u64::max);
        response.naive = response.naive.combine(usage, u64::saturating_add);
    }

    fn add_call(&mut self, block: &Value, at: Option<Timestamp>) {
        let (Some(id), Some(name)) = (block["id"].as_str(), block["name"].as_str()) else { return };
        let calls = &mut self.transcript.calls;
        if *self.calls.entry(id.to_owned()).or_insert(calls.len()) == calls.len() {
            let tool = name.rsplit("__").next().unwrap_or(name).to_owned();
            calls.push(Call {
                id: id.to_owned(),
                tool,
                input: block["input"].clone(),
                at,
                answered_at: None,
                result_chars: 0,
            });
        }
    }

    fn add_result(&mut self, block: &Value, at: Option<Timestamp>) {
        let Some(&position) = block["tool_use_id"].as_str().and_then(|id| self.calls.get(id)) else { return };
        let content = &block["content"];
        let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
        let call = &mut self.transcript.calls[position];
        call.result_chars = content.as_str().into_iter().chain(parts).map(|text| text.encode_utf16().count()).sum();
        call.answered_at = at;
    }
}

impl Usage {
    fn of(usage: &Value) -> Self {
        let count = |value: &Value| value.as_u64().unwrap_or_default();
        Self {
            input_tokens: count(&usage["input_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
            cache_creation_input_tokens: count(&usage["cache_creation_input_tokens"]),
            cache_read_input_tokens: count(&usage["cache_read_input_tokens"]),
            cache_creation_1h_input_tokens: count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]),
        }
    }

    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: by(self.input_tokens, other.input_tokens),
            output_tokens: by(self.output_tokens, other.output_tokens),
            cache_creation_input_tokens: by(self.cache_creation_input_tokens, other.cache_creation_input_tokens),
            cache_read_input_tokens: by(self.cache_read_input_tokens, other.cache_read_input_tokens),
            cache_creation_1h_input_tokens: by(
                self.cache_creation_1h_input_tokens,
                other.cache_creation_1h_input_tokens,
            ),
        }
    }

    /// The tokens of plain input that would cost as much as all the input did.
    pub fn weighted_input(&self, cache_read_price: f64) -> u64 {
        let for_an_hour = self.cache_creation_1h_input_tokens.min(self.cache_creation_input_tokens);
        let priced = [
            (self.input_tokens, 1.0),
            (self.cache_creation_input_tokens - for_an_hour, CACHE_WRITE_PRICE),
            (for_an_hour, HOUR_CACHE_WRITE_PRICE),
            (self.cache_read_input_tokens, cache_read_price),
        ];
        priced.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>().round() as u64
    }
}

/// Summing a transcript's responses gives its total, with each counted once.
impl<'a> Sum<&'a Response> for Usage {
    fn sum<I: Iterator<Item = &'a Response>>(responses: I) -> Self {
        responses.map(|response| response.usage).sum()
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |total, usage| total.combine(usage, u64::saturating_add))
    }
}
