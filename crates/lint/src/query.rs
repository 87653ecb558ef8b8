//! Questions about definitions that several rules ask.

use indexmap::IndexSet;
use workflow_corpus::{Activity, Command, ExitGate, Spanned, Step, Technique, When};
use workflow_syntax::expr::{Expr, Test};
use workflow_syntax::markdown::{self, Line};
use workflow_syntax::variables::{Variables, root};
use workflow_syntax::yaml::Node;
use workflow_syntax::{SourceFile, Span};

/// A pattern written in this crate, compiled on first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// The node and everything under it, in document order.
pub(crate) fn nodes(node: &Node) -> Vec<&Node> {
    let children = node.children();
    [node].into_iter().chain(children.flat_map(nodes)).collect()
}

/// Where `key` is written in the map at `map`; the map itself if it is not there.
pub(crate) fn key_span(tree: &Node, map: Span, key: &str) -> Span {
    let member = nodes(tree).into_iter().filter(|node| node.span == map).find_map(|node| node.member(key));
    member.map_or(map, |member| Span { start: member.key_span.start, end: member.value.span.end })
}

/// Where an activity or one of its steps says `key`.
pub(crate) fn place<'a>(activity: &'a Activity, map: Span, key: &str) -> (&'a SourceFile, Span) {
    (&activity.file, key_span(&activity.tree, map, key))
}

/// The first place within `span` where the text stands as a word of its own; else the span.
pub(crate) fn narrow(file: &SourceFile, span: Span, text: &str) -> Span {
    let within = file.text.get(span.range()).unwrap_or_default();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut starts = within.match_indices(text).map(|(at, _)| at);
    let start = starts.find(|at| !within[..*at].ends_with(is_word) && !within[at + text.len()..].starts_with(is_word));
    start.map_or(span, |at| Span::new(span.range().start + at, span.range().start + at + text.len()))
}

pub(crate) fn line_span(file: &SourceFile, start: usize) -> Span {
    Span::new(start, start + file.text[start..].find('\n').unwrap_or(0))
}

/// The lines outside fences, with their offsets in the file.
pub(crate) fn prose(file: &SourceFile, within: Span) -> impl Iterator<Item = Line<'_>> {
    let lines = markdown::lines(&file.text[within.range()]).filter(|line| !line.fenced);
    lines.map(move |line| Line { start: line.start + within.range().start, ..line })
}

pub(crate) fn whole(file: &SourceFile) -> Span {
    Span::new(0, file.text.len())
}

/// Where the text after any front matter starts.
pub(crate) fn body_start(file: &SourceFile) -> usize {
    markdown::front_matter(&file.text).map_or(0, |(_, body)| body)
}

/// The opening line of a fence that never closes.
pub(crate) fn open_fence(file: &SourceFile) -> Option<Span> {
    let mut lines = markdown::lines(&file.text);
    for _ in lines.by_ref() {}
    lines.open_fence().map(|start| line_span(file, start))
}

/// Where links lead: inline ones, reference definitions, and `href` and `src` attributes, outside code.
pub(crate) fn destinations(file: &SourceFile) -> Vec<(Span, &str)> {
    let inline = markdown::links(&file.text).into_iter().filter(|link| !link.in_code);
    let mut found: Vec<_> = inline
        .map(|link| (Span::new(link.range.end - 1 - link.target.len(), link.range.end - 1), link.target))
        .collect();
    let other =
        pattern!(r#"^ {0,3}\[[^\]^]+\]: +<?([^ >]+)>?(?: +["'(].*)?$|(?:href|src)=["']([^"']+)|\]\(([^ ()]+) +["']"#);
    let may_hold = |text: &str| ["]:", "href=", "src=", "\")", "')"].iter().any(|sign| text.contains(sign));
    for line in prose(file, whole(file)).filter(|line| may_hold(line.text)) {
        for target in other.captures_iter(line.text).filter_map(|groups| groups.iter().skip(1).flatten().next()) {
            if line.text[..target.start()].matches('`').count() % 2 == 0 {
                found.push((Span::new(line.start + target.start(), line.start + target.end()), target.as_str()));
            }
        }
    }
    found
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A technique by its workflow and its name there.
pub(crate) fn qualified(technique: &Technique) -> String {
    format!("{}::{}", technique.workflow, technique.name)
}

pub(crate) fn commands(activity: &Activity) -> impl Iterator<Item = (&Step, &Command)> {
    activity.all_steps().into_iter().filter_map(|step| Some((step, step.command()?)))
}

/// A step's `when`, if it parses, and its `condition`.
pub(crate) fn gates(step: &Step) -> impl Iterator<Item = (Span, &Expr)> {
    step.when.iter().filter_map(parsed).chain(step.condition.iter().map(spanned))
}

/// The gate of every transition and decision branch, with the target or the id that tells it from the others.
pub(crate) fn exit_gates(activity: &Activity) -> impl Iterator<Item = (&str, &ExitGate)> {
    let transitions = activity.transitions.iter().map(|transition| (transition.to.value.as_str(), &transition.gate));
    let branches = activity.decisions.iter().flat_map(|decision| &decision.branches);
    transitions.chain(branches.map(|branch| (branch.id.as_str(), &branch.gate)))
}

/// One `when`, `condition`, `breakCondition` or `until`.
pub(crate) struct Condition<'a> {
    pub(crate) file: &'a SourceFile,
    pub(crate) span: Span,
    pub(crate) expr: &'a Expr,
}

/// Every condition that parses: on steps, actions, loops, transitions and decisions.
pub(crate) fn conditions(activity: &Activity) -> Vec<Condition<'_>> {
    let mut all = Vec::new();
    for step in activity.all_steps() {
        let of_actions = step.actions().iter().flat_map(|action| &action.condition);
        let others = of_actions.chain(step.as_loop().and_then(|repeat| repeat.break_condition.as_ref())).map(spanned);
        all.extend(gates(step).chain(others).map(|(span, expr)| Condition { file: &step.file, span, expr }));
    }
    for (_, gate) in exit_gates(activity) {
        let own = gate.when.iter().filter_map(parsed).chain(gate.condition.iter().map(spanned));
        all.extend(own.map(|(span, expr)| Condition { file: &activity.file, span, expr }));
    }
    all
}

/// Every test of those.
pub(crate) fn tests(activity: &Activity) -> Vec<(Span, &Test)> {
    let mut tests = Vec::new();
    for Condition { file, span, expr } in conditions(activity) {
        tests.extend(expr.tests().into_iter().map(|test| (narrow(file, span, &test.path), test)));
    }
    tests
}

fn parsed(when: &When) -> Option<(Span, &Expr)> {
    Some((when.span, when.parsed.as_ref().ok()?))
}

fn spanned(condition: &Spanned<Expr>) -> (Span, &Expr) {
    (condition.span, &condition.value)
}

/// The result, if these variables are enough to settle it.
pub(crate) fn settled(expr: &Expr, known: &Variables) -> Option<bool> {
    expr.decide(&|test| known.contains_key(root(&test.path)).then(|| test.holds(known))).ok()
}

/// In document order, the steps that neither their own gate nor a loop's rules out.
pub(crate) fn live_steps<'a>(steps: &'a [Step], known: &Variables) -> Vec<&'a Step> {
    let live = steps.iter().filter(|step| {
        // A `doWhile` may run once before its condition is asked.
        let runs_once = step.as_loop().is_some_and(|repeat| repeat.loop_type == workflow_corpus::LoopType::DoWhile);
        settled(&if runs_once { step.inline_gate() } else { step.gate() }, known) != Some(false)
    });
    live.flat_map(|step| [step].into_iter().chain(live_steps(step.body(), known))).collect()
}

/// Whether an agent has to be at work for this step.
pub(crate) fn is_work(step: &Step) -> bool {
    step.is_task() || step.body().iter().any(is_work)
}

/// The ids met by following `next` from `start`, in the order they are met.
pub(crate) fn reached<'a>(start: Option<&'a str>, next: impl Fn(&'a str) -> Vec<&'a str>) -> IndexSet<&'a str> {
    let mut met: IndexSet<_> = start.into_iter().collect();
    let mut followed = 0;
    while let Some(id) = met.get_index(followed) {
        met.extend(next(id));
        followed += 1;
    }
    met
}
