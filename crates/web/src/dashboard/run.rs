//! One session's page. The questions and costs of the sessions under it show there too.

use std::cell::Cell;

use maud::{Markup, html};
use serde_json::Value;
use workflow_engine::questions::Question;
use workflow_engine::{Run, Session};
use workflow_insight::report::Report;
use workflow_service::{Failure, Service};
use workflow_store::key::Key;
use workflow_syntax::clip;

use super::address::{Address, run_url};
use super::decisions::{self, Decided};
use super::documents::Documents;
use super::note::Draft;
use super::page::{Page, Reply};
use super::problem::Problem;
use super::visitor::Visitor;
use super::{changes, charts, evidence, figures, graph, logs, question, standing, steer, timeline, times, workers};

const MAX_VALUE_CHARS: usize = 2000;

/// What the parts of the page are drawn from.
pub(super) struct Scene<'a> {
    pub(super) service: &'a Service,
    pub(super) key: &'a Key,
    pub(super) visitor: &'a Visitor,
    pub(super) run: &'a Run,
    pub(super) session: &'a Session,
    pub(super) address: Address,
    /// The id of the form whose note takes comments on lines, if the visitor has one.
    pub(super) comments_go_to: Option<String>,
    /// How many have been drawn so far.
    pub(super) comment_buttons: Cell<usize>,
    pub(super) draft: Option<&'a Draft>,
}

pub(super) fn page(
    service: &Service,
    visitor: &Visitor,
    address: &Address,
    draft: Option<&Draft>,
) -> Result<Reply, Problem> {
    let (runs, index) = (service.runs()?, &address.index);
    let (run, records) = service.view_in_place(index)?;
    let session = run.session(index).cloned().unwrap_or_default();
    let report = Report::of(&run, &records, index, service.now());
    let decided = decisions::of(service, &run, &report)?;
    let questions: Vec<_> = run.family(index).filter_map(|member| service.question(&run, member).transpose()).collect();
    let asked = questions.iter().flatten().next();
    let documents = Documents::of(service, &run);
    let form = asked.map(question::form_id).or_else(|| steer::takes_notes(&session).then(|| steer::form_id(&session)));
    let scene = &Scene {
        service,
        key: runs.key(),
        visitor,
        run: &run,
        session: &session,
        address: documents.reading(address, asked, asked.and_then(|asked| template(service, &run, asked)).as_deref()),
        comments_go_to: form.filter(|_| visitor.may_answer),
        comment_buttons: Cell::new(0),
        draft,
    };
    let usual = runs.last_duration(&session.header.workflow_id, &session.header.current_activity);

    let content = html! {
        (heading(scene))
        (figures::strip(&session, &records, &report, usual, service.now()))
        div #desk .desk {
            div .side {
                (standing::notice(&run, &session, &records, service.now()))
                (open_questions(scene, &questions, &documents))
                (evidence::ending(&session))
                (steer::panel(scene)?)
            }
            (review(scene, &documents, &decided, &report, asked.is_some())?)
        }
        div #record .columns {
            div {
                (decisions::panel(scene, &decided, &documents))
                (children(scene))
                (timeline::panel(&run, &report))
                (charts::text_cost(&report))
                (workers::panel(&report))
                (variables(&session, &documents))
            }
            (graph::panel(&*service.corpus_of(&session)?, &session, &report))
        }
    };
    let sign = if questions.is_empty() { "" } else { "◆ " };
    let title = format!("{sign}{index} {}", session.header.workflow_id);
    Ok(Reply::Page(Page { title, url: Some(scene.address.url()), content }))
}

/// A declared question's message, before any agent's words were filled in.
pub(super) fn template(service: &Service, run: &Run, question: &Question) -> Option<String> {
    let session = run.session(&question.session)?;
    let corpus = service.corpus_of(session).ok()?;
    let activity = corpus.workflow(&session.header.workflow_id).ok()?.find_activity(&question.activity)?;
    Some(activity.checkpoint(&question.checkpoint)?.1.message.clone())
}

fn open_questions(scene: &Scene<'_>, questions: &[Result<Question, Failure>], documents: &Documents) -> Markup {
    html! {
        @for question in questions {
            @match question {
                Ok(question) => (question::form(scene, question, documents)),
                Err(failure) => p .panel.empty { "The open question cannot be shown. " (failure) },
            }
        }
    }
}

fn review(
    scene: &Scene<'_>,
    documents: &Documents,
    decided: &[Decided<'_>],
    report: &Report,
    is_asking: bool,
) -> Result<Markup, Problem> {
    let parts = [
        ("artifacts", "Documents", documents.panel(scene, decided)?),
        ("changes", "Changes", changes::panel(scene, is_asking)),
        ("commands", "Commands", logs::panel(scene.run, report)),
    ];
    let parts: Vec<_> = parts.into_iter().filter_map(|(id, name, panel)| Some((id, name, panel?))).collect();
    Ok(html! {
        div .review {
            nav #jumps .jumps aria-label="On this page" {
                @for (id, name, _) in &parts { a href={ "#" (id) } { (name) } }
                a href="#timeline" { "Timeline" }
                a href="#graph" { "Graph" }
            }
            @for (.., panel) in &parts { (panel) }
            @if parts.is_empty() { p #nothing-to-review .panel.empty { "The run has written no documents." } }
        }
    })
}

fn heading(Scene { service, run, session, .. }: &Scene<'_>) -> Markup {
    let header = &session.header;
    let request = session.variables.get("user_request").and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let about = request.unwrap_or(&run.slug);
    html! {
        header #heading .heading {
            div {
                h1 { @if session.parent.is_some() { "Child run: " (header.workflow_id) } @else { (clip(about)) } }
                p .facts {
                    code { (session.index) }
                    span { (header.workflow_id) " " (header.workflow_version) }
                    span { @if session.guided.is_some() { "guided" } @else { "classic" } }
                    span { "started " (times::dated(header.started_at)) }
                    @for above in run.ancestors(session) {
                        span { "under " a href=(run_url(&above.index)) { (above.header.workflow_id) " " (above.index) } }
                    }
                }
                @if session.parent.is_some() || clip(about) != about {
                    details #request { summary .aside { "The whole request" } p .words { (about) } }
                }
            }
            div #status role="status" { (standing::of_session(run, session, service.now())) }
        }
    }
}

fn children(Scene { service, run, session, .. }: &Scene<'_>) -> Markup {
    html! {
        @if !session.children.is_empty() {
            section #children .panel {
                header { h2 { "Started from here" } }
                ul .entries {
                    @for child in &session.children {
                        @let state = run.session(&child.session_index);
                        li .facts {
                            @match state {
                                Some(state) => (standing::of_session(run, state, service.now())),
                                None => span .badge .(child.status.name()) { (child.status.name()) },
                            }
                            a href=(run_url(&child.session_index)) { (child.workflow_id) " " (child.session_index) }
                            span { (state.and_then(|state| state.current_activity()).unwrap_or_default()) }
                        }
                    }
                }
            }
        }
    }
}

fn variables(session: &Session, documents: &Documents) -> Markup {
    let text = |value: &Value| {
        let text = documents.shorten(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        text.char_indices().nth(MAX_VALUE_CHARS).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
    };
    html! {
        details #variables .panel {
            summary { h2 { "Variables" } " " span .aside { (session.variables.len()) } }
            table .variables {
                @for (name, value) in session.variables.iter() { tr { th scope="row" { (name) } td { (text(value)) } } }
            }
        }
    }
}
