//! The order of activities from top to bottom. File numbers cannot give it: authors add activities at the end.

use std::collections::{BTreeMap, BTreeSet};

use super::{Edge, Node, Reason};

type Nodes = BTreeMap<String, Node>;

/// Takes out the nodes that `start` leads to, in flow order.
pub(super) fn take_flow(start: &str, nodes: &mut Nodes) -> Vec<Node> {
    // Which edge of a cycle leads back is settled first: defaults are the main road, and answers the last resort.
    let is_answer =
        |edge: &Edge| !edge.when.is_empty() && edge.when.iter().all(|why| matches!(why, Reason::Answer { .. }));
    let unasked = ranks(start, nodes, |node| node.edges.iter().filter(|edge| !is_answer(edge)).collect());
    let is_needed = |edge: &&Edge| !is_answer(edge) || !unasked.contains_key(&edge.to);
    let rank = ranks(start, nodes, |node| node.edges.iter().rev().filter(is_needed).collect());

    // Walking the others in a run's order then puts a default right below its source, and nests the jumps.
    let order =
        ranks(start, nodes, |node| node.edges.iter().filter(|edge| rank.get(&edge.to) > rank.get(&node.id)).collect());
    let mut taken: Vec<_> = order.keys().filter_map(|id| nodes.remove(id)).collect();
    taken.sort_by_key(|node| order[&node.id]);
    taken
}

/// The position of each reached node in reverse postorder.
fn ranks<'a>(start: &str, nodes: &'a Nodes, follow: impl Fn(&'a Node) -> Vec<&'a Edge>) -> BTreeMap<String, usize> {
    let enter = |id: &str| nodes.get(id).map(|node| (node, follow(node).into_iter()));
    let mut seen = BTreeSet::from([start]);
    let mut path = Vec::from_iter(enter(start));
    let mut finished = Vec::new();
    while let Some((_, edges)) = path.last_mut() {
        match edges.find(|edge| seen.insert(&edge.to)) {
            Some(edge) => path.extend(enter(&edge.to)),
            None => finished.extend(path.pop().map(|(node, _)| node.id.clone())),
        }
    }
    finished.into_iter().rev().zip(0..).collect()
}
