//! Where everything goes. Cards stand in one column. Below each hangs a stem, and every jump leaves the stem on a row of
//! its own, under its label, for a lane beside the column. No line crosses a card or a label, whatever the workflow.
//!
//! Lengths are pixels, and `x` is 0 on the stem.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::outline::Row;
use super::{Edge, Graph, Kind, Node, Reason};

pub(super) const HALF_CARD: i32 = 270;
pub(super) const HALF_END: i32 = 44;
pub(super) const PADDING: i32 = 14;
pub(super) const CHIP_HEIGHT: i32 = 18;
pub(super) const LINE: i32 = 14;
/// The advance of the 11-pixel monospace font, in tenths.
const COLUMN: i32 = 67;
const LABEL_COLUMNS: usize = 38;
const REMARK_CHARS: usize = 240;
const HEADER: i32 = 38;
const LANE_GAP: i32 = 18;
const INDENT: i32 = 16;
const DEEPEST_INDENT: usize = 8;

pub(super) struct Layout<'a> {
    pub(super) cards: Vec<Card<'a>>,
    pub(super) labels: Vec<Label<'a>>,
    pub(super) lanes: Vec<Lane>,
    pub(super) height: i32,
}

pub(super) struct Card<'a> {
    pub(super) node: &'a Node,
    pub(super) top: i32,
    pub(super) bottom: i32,
    pub(super) chips: Vec<Chip<'a>>,
    pub(super) stem: Stem,
}

pub(super) enum Stem {
    None,
    /// It ends on the row of the last jump.
    ToRow(i32),
    /// It runs on to the top of the next card.
    ToNext(i32),
}

/// A step on its card, with its remarks to the right.
pub(super) struct Chip<'a> {
    pub(super) row: &'a Row,
    pub(super) text: String,
    pub(super) remark_lines: Vec<String>,
    pub(super) x: i32,
    pub(super) y: i32,
    pub(super) width: i32,
    pub(super) bottom: i32,
    /// The bottom of the last step inside it, if it has any.
    pub(super) body_bottom: Option<i32>,
}

pub(super) struct Label<'a> {
    pub(super) lines: Vec<(&'a Reason, String)>,
    /// The baseline of the first line.
    pub(super) y: i32,
    /// The target and direction of the lane whose side it is on. `None` stands right of the stem.
    pub(super) lane: Option<(usize, bool)>,
}

/// The jumps to one card from one direction, which share a line.
pub(super) struct Lane {
    pub(super) target: usize,
    pub(super) is_back: bool,
    /// The rows on which jumps join it.
    pub(super) rows: Vec<i32>,
    /// For each row, the card that its jump leaves.
    pub(super) sources: Vec<usize>,
    /// The row on which it enters the target.
    pub(super) entry: i32,
    pub(super) x: i32,
}

impl<'a> Layout<'a> {
    pub(super) fn of(graph: &'a Graph, top: i32) -> Self {
        let positions = graph.positions();
        let mut layout = Self { cards: Vec::new(), labels: Vec::new(), lanes: Vec::new(), height: top };
        for (position, node) in graph.nodes.iter().enumerate() {
            let top = layout.height;
            let chips = chips(node, top + HEADER - 4);
            let bottom = chips.last().map_or(top + HEADER, |chip| chip.bottom + 11);
            layout.height = bottom;

            let (next, jumps): (Vec<_>, Vec<_>) =
                node.edges.iter().partition(|edge| positions[&*edge.to] == position + 1);
            let mut stem = Stem::None;
            for edge in jumps {
                let target = positions[&*edge.to];
                stem = Stem::ToRow(layout.add_jump(edge, target, target <= position));
            }
            if let Some(edge) = next.first() {
                layout.add_label(edge, None);
                layout.height += if edge.when.is_empty() { 20 } else { 14 };
                stem = Stem::ToNext(layout.height);
            } else {
                layout.height += 24;
            }
            layout.cards.push(Card { node, top, bottom, chips, stem });
        }
        layout.place_lanes();
        layout
    }

    fn add_label(&mut self, edge: &'a Edge, lane: Option<(usize, bool)>) {
        let wrapped =
            |(reason, text): (_, String)| wrap(&text, LABEL_COLUMNS).into_iter().map(move |line| (reason, line));
        let lines: Vec<_> = edge.labels().flat_map(wrapped).collect();
        let y = self.height + 7 + LINE;
        self.height += 7 + LINE * lines.len() as i32;
        self.labels.push(Label { lines, y, lane });
    }

    /// Returns the jump's row.
    fn add_jump(&mut self, edge: &'a Edge, target: usize, is_back: bool) -> i32 {
        self.add_label(edge, Some((target, is_back)));
        self.height += 7;
        let row = self.height;
        // Its card is added once its jumps have their rows.
        let source = self.cards.len();
        match self.lanes.iter_mut().find(|lane| (lane.target, lane.is_back) == (target, is_back)) {
            Some(lane) => {
                lane.rows.push(row);
                lane.sources.push(source);
            }
            None => self.lanes.push(Lane { target, is_back, rows: vec![row], sources: vec![source], entry: 0, x: 0 }),
        }
        row
    }

    /// Short lanes lie nearest the cards. Those that lead back go left; the others take the side where they cross less.
    fn place_lanes(&mut self) {
        for lane in &mut self.lanes {
            let card = &self.cards[lane.target];
            let offset = if lane.is_back { 7 } else { -7 };
            lane.entry = card.top + HEADER / 2 + if card.node.kind == Kind::End { 0 } else { offset };
        }
        self.lanes.sort_by_key(|lane| lane.span().1 - lane.span().0);
        for index in 0..self.lanes.len() {
            let (placed, rest) = self.lanes.split_at_mut(index);
            let lane = &rest[0];
            let beside = |side| placed.iter().filter(move |inner| inner.x.signum() == side && inner.overlaps(lane));
            let crossings = |side| beside(side).map(|inner| lane.crossings(inner)).sum::<usize>();
            let later_on_the_left = rest.iter().filter(|outer| outer.is_back && outer.overlaps(lane)).count();
            let side = if lane.is_back || crossings(-1) + later_on_the_left < crossings(1) { -1 } else { 1 };
            let outermost = beside(side).map(|inner| inner.x.abs()).max().unwrap_or(HALF_CARD + 8);
            rest[0].x = side * (outermost + LANE_GAP);
        }
    }

    /// -1 if the label stands left of the stem, else 1.
    pub(super) fn side(&self, label: &Label<'_>) -> i32 {
        let lane = self.lanes.iter().find(|lane| Some((lane.target, lane.is_back)) == label.lane);
        lane.map_or(1, |lane| lane.x.signum())
    }
}

impl Lane {
    fn ends(&self) -> impl Iterator<Item = i32> {
        self.rows.iter().copied().chain([self.entry])
    }

    fn span(&self) -> (i32, i32) {
        self.ends().fold((i32::MAX, i32::MIN), |(top, bottom), y| (top.min(y), bottom.max(y)))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.span().0 <= other.span().1 && other.span().0 <= self.span().1
    }

    fn crossings(&self, inner: &Self) -> usize {
        let (top, bottom) = inner.span();
        self.ends().filter(|y| (top..=bottom).contains(y)).count()
    }
}

fn chips(node: &Node, mut y: i32) -> Vec<Chip<'_>> {
    let mut chips: Vec<Chip<'_>> = Vec::new();
    for row in &node.steps {
        let x = PADDING - HALF_CARD + INDENT * row.depth.min(DEEPEST_INDENT) as i32;
        let room = HALF_CARD - PADDING - x;
        let text = shorten(&row.title(), columns_in(if row.remarks.is_empty() { room - 14 } else { room / 2 }));
        let width = text.width() as i32 * COLUMN / 10 + 14;
        let remark_lines = wrap(&shorten(&row.remark(), REMARK_CHARS), columns_in(room - width - 8));
        let bottom = y + CHIP_HEIGHT + LINE * (remark_lines.len() as i32 - 1);
        let mut depth = row.depth;
        for outer in chips.iter_mut().rev() {
            if outer.row.depth < depth {
                depth = outer.row.depth;
                outer.body_bottom = Some(bottom);
            }
        }
        chips.push(Chip { row, text, remark_lines, x, y, width, bottom, body_bottom: None });
        y = bottom + 4;
    }
    chips
}

/// How much monospace text fits a width.
pub(super) fn columns_in(width: i32) -> usize {
    (width.max(0) * 10 / COLUMN) as usize
}

pub(super) fn shorten(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    format!("{}…", &text[..fitting(text, columns.saturating_sub(1))])
}

/// The length in bytes of the longest start of `text` that fits.
fn fitting(text: &str, columns: usize) -> usize {
    let mut used = 0;
    let overflow = text.char_indices().find(|(_, character)| {
        used += character.width().unwrap_or(1);
        used > columns
    });
    overflow.map_or(text.len(), |(index, _)| index)
}

/// Breaks between clauses if it can, else between words, else anywhere.
fn wrap(mut text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    while let limit = fitting(text, columns)
        && limit < text.len()
    {
        let last = |marks: &[&str]| {
            let starts = marks.iter().flat_map(|mark| text.match_indices(*mark).take_while(|(at, _)| *at <= limit));
            starts.map(|(at, _)| at).filter(|at| *at > "or ◆".len()).max()
        };
        let (line, rest) = text.split_at(last(&[" && ", " || "]).or_else(|| last(&[" "])).unwrap_or(limit));
        lines.push(line.to_owned());
        text = rest.trim_start();
    }
    lines.push(text.to_owned());
    lines
}
