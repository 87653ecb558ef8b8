//! The workflow's graph, marked with the way that a run has come.

use maud::{Markup, PreEscaped, html};
use workflow_corpus::{Corpus, TERMINAL, Workflow};
use workflow_engine::{History, Session, Status};
use workflow_insight::graph::{Graph, Progress};
use workflow_insight::report::Report;

pub(super) fn panel(corpus: &Corpus, session: &Session, report: &Report) -> Markup {
    let workflow = corpus.workflow(&session.header.workflow_id);
    html! {
        section #graph .panel.graph {
            header {
                h2 { (workflow.as_ref().map_or("Workflow", |workflow| &workflow.summary.title)) }
                p .legend { span .passed { "the way taken" } }
            }
            @match workflow {
                Ok(workflow) => div .canvas tabindex="0" role="group" aria-label="The workflow's graph" {
                    (PreEscaped(svg(workflow, session, report)))
                },
                Err(fault) => p .empty { (fault) },
            }
        }
    }
}

fn svg(workflow: &Workflow, session: &Session, report: &Report) -> String {
    let status = session.header.status;
    let is_stopped = status.is_stopped() || session.is_cancelled();
    let entries = session.tally.milestones.iter().filter(|milestone| milestone.name == History::ActivityEntered.name());
    let mut path: Vec<_> = entries.filter_map(|entry| entry.activity.as_deref()).collect();
    let mut finished = session.finished_activities();
    if status == Status::Completed {
        path.push(TERMINAL);
        finished.extend((!is_stopped).then(|| TERMINAL.to_owned()));
    }
    let visits = report.spans.visits.iter().filter(|visit| visit.run == session.index);
    Graph::of(workflow).svg(Progress {
        current: session.current_activity().filter(|_| status == Status::Running),
        stopped: session.current_activity().filter(|_| is_stopped),
        finished: &finished,
        path: &path,
        visits: &visits.map(|visit| visit.activity.as_str()).collect::<Vec<_>>(),
        steps: &session.guided.as_ref().map(|machine| machine.current_steps()).unwrap_or_default(),
    })
}
