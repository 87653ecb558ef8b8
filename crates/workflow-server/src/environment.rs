//! Reading settings from flags and environment variables.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use workflow_engine::{PromptCache, Settings};
use workflow_mcp::Overrides;
use workflow_store::journal::Environment;

/// Every variable that a server on standard input and output reads. Some clients pass on only those that they are told to.
pub(crate) const VARIABLES: &[&str] = &[
    "WORKFLOW_WORKSPACE",
    "WORKTREE_ROOT",
    "WORKFLOW_DIR",
    "WORKFLOW_SERVER_DATABASE_URL",
    "WORKFLOW_SERVER_STATE_DIR",
    "WORKFLOW_SERVER_KEY_DIR",
    "WORKFLOW_SERVER_REPO",
    "WORKFLOW_SERVER_INSTALL_DIR",
    "WORKFLOW_SERVER_ENGINEERING_DIR",
    "WORKFLOW_SERVER_LOG",
    "WORKFLOW_SERVER_LOCK_SECONDS",
    "WORKFLOW_TOOLS",
    "WORKFLOW_ASK",
    "WORKFLOW_NOTIFY",
    "PLANNING_SLUG",
    "HOST_PROJECTS_ROOT",
    "HOST_PROJECTS_DIR",
    "HOST_WORKTREE_ROOT",
    "HOST_WORKTREE_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "MAX_RESPONSE_BYTES",
    "CHECKPOINT_FORM_SECONDS",
    "COMMAND_WAIT_SECONDS",
    "MIN_CHECKPOINT_RESPONSE_SECONDS",
    "SERVER_NAME",
    "SERVER_VERSION",
    "BUNDLE_HEADROOM_FRACTION",
    "BUNDLE_CHARS_PER_TOKEN",
    "BATCH_HEADROOM_FRACTION",
    "BATCH_MAX_ACTIVITIES",
    "PROMPT_CACHE_SECONDS",
    "PROMPT_CACHE_WRITE_PRICE",
    "WORKER_BASE_TOKENS",
    "WORKER_CATCH_UP_TOKENS",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_SERVICE_NAME",
];

pub(crate) fn setting(flags: &[String], variables: &[&str]) -> Option<String> {
    let from_environment = variables.iter().filter_map(|name| std::env::var(name).ok());
    flags.iter().cloned().chain(from_environment).map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
}

/// The same for a path. A client starts us with no shell to expand its `~`.
pub(crate) fn path_setting(flags: &[String], variables: &[&str]) -> Option<PathBuf> {
    let path = PathBuf::from(setting(flags, variables)?);
    Some(path.strip_prefix("~").map_or(path.clone(), |rest| home().iter().chain(rest).collect()))
}

pub(crate) fn variable(name: &str) -> Option<String> {
    setting(&[], &[name])
}

/// A variable's value, if it is a number of 0 or more. Anything else is ignored, as the reference server ignores it.
pub(crate) fn number(name: &str) -> Option<f64> {
    number_if(name, "a number of 0 or more", |number| number >= 0.0)
}

fn number_if(name: &str, wanted: &str, is_allowed: fn(f64) -> bool) -> Option<f64> {
    let number = variable(name)?.parse().ok().filter(|number: &f64| number.is_finite() && is_allowed(*number));
    number.or_else(|| {
        tracing::warn!(variable = name, "ignored, since it is not {wanted}");
        None
    })
}

pub(crate) fn engine_settings() -> Settings {
    let default = Settings::default();
    let positive = |name| number(name).filter(|number| *number > 0.0);
    let millis = |name| number(name).map(|seconds| (seconds * 1000.0) as u64);
    let clamped = |name, low, high| Some(number_if(name, "a number", |_| true)?.clamp(low, high));
    let cache = default.prompt_cache;
    Settings {
        bundle_headroom: positive("BUNDLE_HEADROOM_FRACTION").unwrap_or(default.bundle_headroom),
        chars_per_token: positive("BUNDLE_CHARS_PER_TOKEN").unwrap_or(default.chars_per_token),
        batch_headroom: clamped("BATCH_HEADROOM_FRACTION", 0.0, 1.0).unwrap_or(default.batch_headroom),
        batch_max_activities: clamped("BATCH_MAX_ACTIVITIES", 1.0, 100.0)
            .map_or(default.batch_max_activities, |count| count as usize),
        min_answer_millis: millis("MIN_CHECKPOINT_RESPONSE_SECONDS").unwrap_or(default.min_answer_millis),
        agents_may_answer: default.agents_may_answer,
        tools: default.tools,
        prompt_cache: PromptCache {
            life_millis: millis("PROMPT_CACHE_SECONDS").unwrap_or(cache.life_millis),
            write_price: positive("PROMPT_CACHE_WRITE_PRICE").unwrap_or(cache.write_price),
            worker_base_tokens: number("WORKER_BASE_TOKENS").unwrap_or(cache.worker_base_tokens),
            catch_up_tokens: number("WORKER_CATCH_UP_TOKENS").unwrap_or(cache.catch_up_tokens),
        },
    }
}

pub(crate) fn client_overrides() -> Overrides {
    Overrides {
        page_bytes: number("MAX_RESPONSE_BYTES").map(|bytes| bytes as usize),
        form_millis: number("CHECKPOINT_FORM_SECONDS").map(|seconds| (seconds * 1000.0) as u64),
        command_wait_millis: number("COMMAND_WAIT_SECONDS").map(|seconds| (seconds * 1000.0) as u64),
    }
}

pub(crate) fn lock_limit() -> Option<Duration> {
    let seconds = number_if("WORKFLOW_SERVER_LOCK_SECONDS", "a number above 0", |number| number > 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub(crate) fn for_postgres() -> Environment {
    let variables = std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG"));
    let variables = variables.map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    Environment { variables: variables.collect(), home: std::env::home_dir() }
}

pub(crate) fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// The file that a program's name or path stands for.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = if name.contains('/') {
        vec![name.into()]
    } else {
        std::env::split_paths(&path).map(|folder| folder.join(name)).collect()
    };
    candidates
        .into_iter()
        .find(|file: &PathBuf| file.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0))
}
