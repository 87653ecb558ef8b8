use super::mermaid::line_of;
use super::{Graph, Kind};

impl Graph {
    /// For a terminal. A way out is left unsaid if it is the only one, and leads to the next activity.
    pub fn plain(&self) -> String {
        let mut lines = vec![self.title.clone(), String::new()];
        let positions = self.positions();
        for (position, node) in self.nodes.iter().enumerate() {
            lines.push(match node.kind {
                Kind::End => node.name.clone(),
                Kind::Activity => node.id.clone(),
                Kind::Unreachable => format!("{} (unreachable)", node.id),
                Kind::Missing => format!("{} (missing)", node.id),
            });
            lines.extend(node.steps.iter().map(|row| format!("    {}", line_of(row))));
            for edge in &node.edges {
                let to = positions[&*edge.to];
                let labels: Vec<_> = edge.labels().map(|(_, text)| text).collect();
                let target = if self.nodes[to].kind == Kind::End { &self.nodes[to].name } else { &edge.to };
                if !labels.is_empty() {
                    lines.push(format!("    → {target}: {}", labels.join(" ")));
                } else if to != position + 1 || node.edges.len() > 1 {
                    lines.push(format!("    → {target}"));
                }
            }
        }
        lines.join("\n") + "\n"
    }
}
