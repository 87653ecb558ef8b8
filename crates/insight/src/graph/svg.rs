//! Draws a layout. The markup has classes but no colours, ids, styles or scripts, so a page can hold several.

use std::collections::HashSet;

use unicode_width::UnicodeWidthStr;

use super::layout::{CHIP_HEIGHT, Card, Chip, HALF_CARD, HALF_END, LINE, Label, Lane, Layout, PADDING, Stem};
use super::layout::{columns_in, shorten};
use super::outline::RowKind;
use super::{Graph, Kind, Progress, Reason, STYLE};

const MARGIN: i32 = 20;
const START: i32 = 54;
const FIRST_CARD: i32 = 84;
const CORNER: i32 = 8;
const ARROW: i32 = 8;
/// A generous advance for the proportional font of names.
const NAME_COLUMN: i32 = 10;

impl Graph {
    /// An `<svg>` element for a page that includes [`STYLE`].
    pub fn svg(&self, progress: Progress<'_>) -> String {
        let layout = Layout::of(self, FIRST_CARD);
        let reach = |side: i32| layout.lanes.iter().map(|lane| lane.x * side).fold(HALF_CARD, i32::max) + MARGIN;
        let (left, width, height) = (-reach(-1), reach(-1) + reach(1), layout.height);
        let mut parts = vec![
            format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" class="workflow-graph" viewBox="{left} 0 {width} {height}" width="{width}" height="{height}">"#
            ),
            format!("<title>{}</title>", escape(&self.title)),
            format!(r#"<rect class="paper" x="{left}" width="{width}" height="{height}"/>"#),
            text("title middle", 0, 32, &shorten(&self.title, 44)),
            format!(r#"<g class="edge"><circle cy="{START}" r="6"/>{}</g>"#, arrow_down(START, FIRST_CARD)),
        ];
        parts.extend(layout.lanes.iter().map(|each| lane(each, &layout.cards[each.target])));
        parts.extend(layout.cards.iter().flat_map(|each| [stem(each), card(each, progress)]));
        parts.extend(ways_taken(&layout, progress.path));
        parts.extend(layout.labels.iter().map(|each| label(each, layout.side(each))));
        parts.retain(|part| !part.is_empty());
        parts.join("\n") + "\n</svg>\n"
    }

    /// An SVG file that stands alone.
    pub fn svg_document(&self) -> String {
        self.svg(Progress::default()).replacen("</title>", &format!("</title>\n<style>\n{STYLE}</style>"), 1)
    }
}

fn half_width(card: &Card<'_>) -> i32 {
    if card.node.kind == Kind::End { HALF_END } else { HALF_CARD }
}

fn card(card: &Card<'_>, progress: Progress<'_>) -> String {
    let Card { node, top, bottom, chips, .. } = card;
    let (kind, note) = match node.kind {
        Kind::Activity => ("activity", ""),
        Kind::Unreachable => ("unreachable", " (unreachable)"),
        Kind::Missing => ("missing", ""),
        Kind::End => ("end", ""),
    };
    let (state, mark) = match Some(node.id.as_str()) {
        id if id == progress.stopped => (" stopped", "■ "),
        id if id == progress.current => (r#" current" aria-current="step"#, "▶ "),
        _ if progress.finished.contains(&node.id) => (" finished", "✓ "),
        _ => ("", ""),
    };
    let visits = match progress.visits.iter().filter(|id| **id == node.id).count() {
        0 | 1 => String::new(),
        count => format!(" ×{count}"),
    };
    let (half, height) = (half_width(card), bottom - top);
    let radius = if node.kind == Kind::End { height / 2 } else { CORNER };
    let mut markup = format!(
        r#"<g class="node {kind}{state}"><rect class="card" x="{}" y="{top}" width="{}" height="{height}" rx="{radius}"/>"#,
        -half,
        2 * half
    );
    let room = 2 * (HALF_CARD - PADDING);
    let name = shorten(&format!("{mark}{}{note}", node.name), (room / NAME_COLUMN) as usize - 8) + &visits;
    if node.kind == Kind::End {
        markup += &text("name middle", 0, top + 24, &name);
    } else {
        let id = shorten(&node.id, columns_in(room - NAME_COLUMN * name.width() as i32));
        markup += &format!("<title>{} ({})</title>", escape(&node.name), escape(&node.id));
        markup += &text("name", PADDING - half, top + 24, &name);
        if node.id != node.name {
            markup += &text("id left", half - PADDING, top + 23, &id);
        }
    }
    let steps_in_hand = if progress.current == Some(&node.id) { progress.steps } else { &[] };
    markup.extend(chips.iter().map(|each| chip(each, steps_in_hand.contains(&each.row.id.as_str()))));
    markup + "</g>"
}

fn chip(chip: &Chip<'_>, is_in_hand: bool) -> String {
    let Chip { x, y, width, .. } = *chip;
    let (shape, lettering) = match chip.row.kind {
        RowKind::Command => ("command", "command-name"),
        RowKind::Checkpoint => ("checkpoint", "answer"),
        _ if is_in_hand => ("step in-hand", "step-name"),
        _ => ("step", "step-name"),
    };
    let mut markup =
        format!(r#"<rect class="{shape}" x="{x}" y="{y}" width="{width}" height="{CHIP_HEIGHT}" rx="9"/>"#);
    markup += &text(lettering, x + 7, y + 13, &chip.text);
    for (index, line) in chip.remark_lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
        markup += &text("remark", x + width + 8, y + 13 + LINE * index as i32, line);
    }
    if let Some(bottom) = chip.body_bottom {
        markup += &format!(r#"<path class="body" d="M{} {}V{bottom}h5"/>"#, x + 8, y + CHIP_HEIGHT);
    }
    markup
}

fn stem(card: &Card<'_>) -> String {
    match card.stem {
        Stem::None => String::new(),
        Stem::ToRow(row) => {
            format!(r#"<g class="edge"><path class="line" d="M0 {}V{}"/></g>"#, card.bottom, row - CORNER)
        }
        Stem::ToNext(top) => format!(r#"<g class="edge">{}</g>"#, arrow_down(card.bottom, top)),
    }
}

fn arrow_down(from: i32, to: i32) -> String {
    format!(r#"<path class="line" d="M0 {from}V{}"/><path d="M0 {to}l-4 -{ARROW}h8z"/>"#, to - ARROW)
}

fn lane(lane: &Lane, target: &Card<'_>) -> String {
    let mut rows = lane.rows.clone();
    if !lane.is_back {
        rows.reverse();
    }
    let (path, head) = lane_paths(lane, &rows, target);
    let class = if lane.is_back { "edge back" } else { "edge" };
    format!(r#"<g class="{class}"><path class="gap" d="{path}"/><path class="line" d="{path}"/><path d="{head}"/></g>"#)
}

/// The line and the arrowhead for the jumps on these rows. The farthest comes last, and carries on to the target.
fn lane_paths(lane: &Lane, rows: &[i32], target: &Card<'_>) -> (String, String) {
    let Lane { x, entry, .. } = lane;
    let side = x.signum();
    let (out, along) = (side * CORNER, if lane.is_back { -CORNER } else { CORNER });
    let tip = side * half_width(target);
    let join = |row: &i32| format!("M0 {}q0 {CORNER} {out} {CORNER}H{}q{out} 0 {out} {along}", row - CORNER, x - out);
    let joins: String = rows.iter().map(join).collect();
    let path = format!("{joins}V{}q0 {along} {} {along}H{}", entry - along, -out, tip + side * ARROW);
    (path, format!("M{tip} {entry}l{} -4v8z", side * ARROW))
}

/// Drawn over the edges, since jumps share their lines and a run may have taken only one of them.
fn ways_taken(layout: &Layout<'_>, path: &[&str]) -> Vec<String> {
    let moves: HashSet<_> = path.windows(2).map(|pair| (pair[0], pair[1])).collect();
    let is_taken = |from: &Card<'_>, to: &Card<'_>| moves.contains(&(&*from.node.id, &*to.node.id));
    let mut ways = Vec::new();
    if path.first().copied() == layout.cards.first().map(|first| &*first.node.id) {
        ways.push(arrow_down(START, FIRST_CARD));
    }
    for pair in layout.cards.windows(2).filter(|pair| is_taken(&pair[0], &pair[1])) {
        if let Stem::ToNext(top) = pair[0].stem {
            ways.push(arrow_down(pair[0].bottom, top));
        }
    }
    for lane in &layout.lanes {
        let target = &layout.cards[lane.target];
        let jumps = lane.sources.iter().map(|source| &layout.cards[*source]).zip(&lane.rows);
        for (source, row) in jumps.filter(|(source, _)| is_taken(source, target)) {
            let (path, head) = lane_paths(lane, &[*row], target);
            ways.push(format!(
                r#"<path class="line" d="M0 {}V{}{path}"/><path d="{head}"/>"#,
                source.bottom,
                row - CORNER
            ));
        }
    }
    ways.into_iter().map(|way| format!(r#"<g class="edge taken">{way}</g>"#)).collect()
}

fn label(label: &Label<'_>, side: i32) -> String {
    let line = |(index, (reason, line)): (usize, &(&Reason, String))| {
        let kind = match reason {
            Reason::Answer { .. } => "answer",
            Reason::Condition { .. } => "condition",
            Reason::Otherwise => "otherwise",
        };
        let class = if side < 0 { format!("{kind} left") } else { kind.to_owned() };
        text(&class, side * 12, label.y + LINE * index as i32, line)
    };
    label.lines.iter().enumerate().map(line).collect()
}

fn text(class: &str, x: i32, y: i32, content: &str) -> String {
    format!(r#"<text class="{class}" x="{x}" y="{y}">{}</text>"#, escape(content))
}

/// For the content of an element. XML has no spelling for most control characters.
fn escape(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use workflow_corpus::Corpus;

    use super::*;

    #[test]
    fn a_runs_progress_is_marked_by_class_and_by_sign() {
        let activity = |id: &str, rest: &str| format!("id: {id}\nversion: 1.0.0\nname: The {id} stage\n{rest}");
        let files = [
            (
                "feature/workflow.yaml",
                "id: feature\nversion: 1.0.0\ntitle: Feature\ninitialActivity: understand".into(),
            ),
            ("feature/activities/01-understand.yaml", activity("understand", "transitions: [{ to: plan }]")),
            ("feature/activities/02-plan.yaml", activity("plan", "")),
        ];
        let corpus = Corpus::compile(files.into_iter().collect());
        let finished = ["understand", "plan"].map(str::to_owned);
        let svg = Graph::of(corpus.workflow("feature").unwrap()).svg(Progress {
            current: Some("plan"),
            finished: &finished,
            path: &["understand", "plan"],
            visits: &["understand", "plan", "plan"],
            ..Progress::default()
        });
        let cards = |class: &str| svg.lines().filter(|line| line.contains(class)).collect::<Vec<_>>();
        assert!(matches!(cards("activity current")[..], [card] if card.contains("(plan)") && card.contains('▶')));
        assert!(
            matches!(cards("activity finished")[..], [card] if card.contains("(understand)") && card.contains('✓'))
        );
        assert!(cards("activity current")[0].contains("×2") && !cards("activity finished")[0].contains('×'));
        // Into the first and on to the second, but not to the end.
        assert_eq!(cards("edge taken").len(), 2);
        assert!(!svg.contains("<style") && !svg.contains("style="));
    }
}
