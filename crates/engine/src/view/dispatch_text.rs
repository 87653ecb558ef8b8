//! The body of a `dispatch` turn.

use workflow_delivery::Composer;

use super::standing::paragraph;
use crate::machine::{DispatchOrder, Hire};
use crate::next_call::{self, call_text};

/// Returns the words that lead to the coordinator's next call.
pub(super) fn write(composer: &mut Composer<'_>, run: &str, activity: &str, order: &DispatchOrder) -> &'static str {
    let (begun, waiting): (Vec<_>, Vec<_>) = order.hires().partition(|hire| hire.is_under_way);
    for Hire { agent, .. } in &begun {
        paragraph(
            composer,
            &format!("Worker `{agent}` has begun, and is in activity `{activity}`. Do not start it again."),
        );
    }
    if begun.is_empty() {
        paragraph(composer, &format!("First tell the user: {}", order.announcement));
        if let Some(remark) = &order.remark {
            composer.line(remark);
        }
    }
    if waiting.len() > 1 {
        composer.line("Start these together, so that they work at the same time.");
    }
    for hire in &waiting {
        if !order.others.is_empty() {
            composer.gap();
        }
        composer.line(instruction(run, hire));
    }
    match (order.others.is_empty(), waiting.is_empty()) {
        (true, true) => "If it is still running, wait. When it has returned, or if it is gone, call",
        (true, false) => "Wait for it. When it has returned, or is lost, call",
        (false, _) => "Wait for them. When all have returned, or are lost, call",
    }
}

fn instruction(run: &str, hire: &Hire) -> String {
    let worker = hire.agent;
    if let Some(stop) = hire.resumes {
        return format!(
            "Resume worker `{worker}` with this message:\nGo on: call {}",
            next_call::citing(run, worker, stop)
        );
    }
    let branch = hire.branch.as_ref().map(|name| format!(" for `{name}`")).unwrap_or_default();
    let model = hire.model.map(|size| format!(", on a {} model if you can choose,", size.name())).unwrap_or_default();
    format!(
        "Start a new worker (a sub-agent){branch}{model} with exactly this prompt:\n\
         Call the workflow-server tool {} and do what each reply says, until one says stop.",
        call_text("advance", run, worker, "")
    )
}

/// For a caller that never said that it has sub-agents.
pub(super) fn write_fallback(composer: &mut Composer<'_>, run: &str) {
    let call = format!("start_run {{\"run\":\"{run}\",\"delegate\":false}}");
    paragraph(composer, &format!("Only if you have no sub-agents, call {call} and do the work yourself."));
}
