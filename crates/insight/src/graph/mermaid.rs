use workflow_syntax::clip;

use super::outline::Row;
use super::{Graph, Kind};

impl Graph {
    /// Nodes are named by position, so an author's text appears only inside quotes.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart TD".to_owned(), "  start((Start)) --> n0".to_owned()];
        for (position, node) in self.nodes.iter().enumerate() {
            let name = escape(&node.name);
            let steps: String = node.steps.iter().map(|row| format!("<br>{}", escape(&line_of(row)))).collect();
            lines.push(match node.kind {
                Kind::End => format!("  n{position}([{name}])"),
                Kind::Missing => format!("  n{position}[\"{name}: {}\"]:::missing", escape(&node.id)),
                Kind::Unreachable => format!("  n{position}[\"{name} (unreachable){steps}\"]:::unreachable"),
                Kind::Activity if node.checkpoints.is_empty() => format!("  n{position}[\"{name}{steps}\"]"),
                Kind::Activity => format!("  n{position}[\"{name}{steps}\"]:::checkpoint"),
            });
        }
        let positions = self.positions();
        for (from, node) in self.nodes.iter().enumerate() {
            for edge in &node.edges {
                let to = positions[&*edge.to];
                let arrow = if to <= from { "-.->" } else { "-->" };
                let labels: Vec<_> = edge.labels().map(|(_, text)| escape(&text)).collect();
                let label = if labels.is_empty() { String::new() } else { format!("|\"{}\"|", labels.join("<br>")) };
                lines.push(format!("  n{from} {arrow}{label} n{to}"));
            }
        }
        lines.push("  classDef checkpoint stroke:#bf8700,stroke-width:2px".to_owned());
        lines.push("  classDef missing stroke:#cf222e,stroke-dasharray:4".to_owned());
        lines.push("  classDef unreachable stroke-dasharray:4".to_owned());
        lines.join("\n") + "\n"
    }
}

pub(super) fn line_of(row: &Row) -> String {
    let remark = if row.remarks.is_empty() { String::new() } else { format!(" ({})", clip(&row.remark())) };
    format!("{}{}{remark}", "· ".repeat(row.depth), row.title())
}

/// Labels may hold HTML, Markdown, maths and directives, so any punctuation not known to be plain becomes an entity.
fn escape(text: &str) -> String {
    let spell = |c: char| match c {
        _ if c.is_control() => " ".to_owned(),
        _ if c.is_ascii_punctuation() && !"_-.,=!?()'/".contains(c) => format!("#{};", u32::from(c)),
        _ => c.to_string(),
    };
    let spelt: String = if text.is_empty() { " ".to_owned() } else { text.chars().map(spell).collect() };
    // Mermaid takes any line that holds `direction LR` for that statement, even inside quotes.
    spelt.replace("direction", "directio#110;")
}
