//! Techniques, their contracts, and bundles of them.

use workflow_corpus::{Bundle, Composed, Entry, Owned, Rule, Technique};
use workflow_syntax::ContentHash;

use crate::prose::item;
use crate::{Composer, Presence};

/// Whether a technique's rules are written with it, or in a list of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    Included,
    Apart,
}

/// An input, an output or a rule: something named, in a list.
#[derive(Clone, Copy)]
enum Listed<'a> {
    Entry(&'a Entry),
    Rule(&'a Rule),
}

impl Listed<'_> {
    fn hash(self) -> ContentHash {
        match self {
            Self::Entry(entry) => entry.hash,
            Self::Rule(rule) => rule.hash,
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Entry(entry) => &entry.id,
            Self::Rule(rule) => &rule.name,
        }
    }

    fn size(self) -> usize {
        match self {
            Self::Entry(entry) => {
                entry.description.len() + entry.components.iter().map(|(_, text)| text.len()).sum::<usize>()
            }
            Self::Rule(rule) => rule.text.len(),
        }
    }

    fn text(self) -> String {
        let entry = match self {
            Self::Entry(entry) => entry,
            Self::Rule(rule) => return rule.text.clone(),
        };
        let facts = [("default", &entry.default), ("artifact", &entry.artifact), ("audience", &entry.audience)];
        let facts: Vec<_> =
            facts.iter().filter_map(|(name, value)| Some(format!("{name}: {}", value.as_ref()?))).collect();
        let mut lines = vec![entry.description.clone()];
        lines.extend((!facts.is_empty()).then(|| format!("({})", facts.join(", "))));
        lines.extend(entry.components.iter().map(|(name, text)| item(name, text)));
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }
}

/// A composed technique's three lists, each item with the file that supplied it.
struct Lists<'a>([(&'static str, Vec<(&'a Technique, Listed<'a>)>); 3]);

impl<'a> Lists<'a> {
    fn of(composed: &'a Composed, rules: Rules) -> Self {
        let entries = |entries: Vec<Owned<'a, Entry>>| {
            entries.into_iter().map(|(owner, entry)| (owner, Listed::Entry(entry))).collect()
        };
        let rules = if rules == Rules::Included { composed.rules() } else { Vec::new() };
        let rules = rules.into_iter().map(|(owner, rule)| (owner, Listed::Rule(rule))).collect();
        Self([("inputs", entries(composed.inputs())), ("outputs", entries(composed.outputs())), ("rules", rules)])
    }

    fn from(&self, file: &Technique) -> [(&'static str, Vec<Listed<'a>>); 3] {
        self.0.each_ref().map(|(label, items)| {
            (*label, items.iter().filter(|(owner, _)| std::ptr::eq(*owner, file)).map(|(_, item)| *item).collect())
        })
    }
}

/// Every piece of a composed technique, with its size.
fn pieces(composed: &Composed, lists: &Lists<'_>) -> Vec<(ContentHash, usize)> {
    let listed = lists.0.iter().flat_map(|(_, items)| items).map(|(_, item)| (item.hash(), item.size()));
    let blocks = composed.protocol().into_iter().map(|(_, block)| (block.hash, block.text.len()));
    [(composed.technique.capability_hash, composed.technique.capability.len())]
        .into_iter()
        .chain(listed)
        .chain(blocks)
        .collect()
}

impl Composer<'_> {
    pub fn technique_presence(&self, composed: &Composed, rules: Rules) -> Presence {
        let pieces = pieces(composed, &Lists::of(composed, rules));
        pieces.into_iter().map(|(piece, _)| self.presence(piece)).min().unwrap_or(Presence::New)
    }

    /// Accounts for a technique that the reader has in full. The caller names it in the text.
    pub fn leave_out_technique(&mut self, composed: &Composed, rules: Rules) {
        for (piece, size) in pieces(composed, &Lists::of(composed, rules)) {
            self.leave_out(piece, size);
        }
    }

    /// Writes what the reader lacks of a technique, under a heading that the caller wrote.
    pub fn technique(&mut self, composed: &Composed, rules: Rules) -> Presence {
        let technique = &*composed.technique;
        let presence = self.technique_presence(composed, rules);
        if presence != Presence::New {
            self.leave_out_technique(composed, rules);
            self.line(format!("unchanged: {}", self.whereabouts(technique.capability_hash)));
            return presence;
        }
        let lists = Lists::of(composed, rules);
        let mut held = Vec::new();
        if self.is_new(technique.capability_hash) {
            let capability = self.prose(&technique.file, &technique.capability, Some(composed));
            self.place(technique.capability_hash, capability);
        } else {
            self.leave_out(technique.capability_hash, technique.capability.len());
            held.push("capability".to_owned());
        }
        let [inputs, outputs, own_rules] = lists.from(technique);
        self.own_list(composed, inputs, &mut held);
        self.protocol(composed, &mut held);
        self.own_list(composed, outputs, &mut held);
        self.own_list(composed, own_rules, &mut held);
        for contract in &composed.ancestors {
            for (label, items) in lists.from(contract) {
                let is_held = items.iter().any(|item| self.presence(item.hash()) == Presence::Held);
                if is_held && self.held_contracts.iter().all(|named| named != contract.label()) {
                    self.held_contracts.push(contract.label().to_owned());
                }
                self.list(&format!("shared {label} ({}):", contract.label()), contract, &items, Some(composed));
            }
        }
        if !held.is_empty() {
            self.line(format!("unchanged: {}", held.join("; ")));
        }
        Presence::New
    }

    /// Names the contracts that the techniques of this reply inherit and an earlier reply carried.
    pub fn name_held_contracts(&mut self) {
        if !self.held_contracts.is_empty() {
            self.line(format!("unchanged: shared inputs and rules ({})", self.held_contracts.join(", ")));
        }
    }

    fn own_list(&mut self, composed: &Composed, (label, items): (&str, Vec<Listed<'_>>), held: &mut Vec<String>) {
        let omitted = self.list(&format!("{label}:"), &composed.technique, &items, Some(composed));
        held.extend((!omitted.is_empty()).then(|| format!("{label} {}", omitted.join(", "))));
    }

    /// Writes the items that the reader lacks, with the title if there are any, and returns the others' names.
    fn list(&mut self, title: &str, owner: &Technique, items: &[Listed<'_>], within: Option<&Composed>) -> Vec<String> {
        let mut title = Some(title);
        let mut omitted = Vec::new();
        for listed in items {
            if self.is_new(listed.hash()) {
                if let Some(title) = title.take() {
                    self.line(title);
                }
                let text = self.prose(&owner.file, &listed.text(), within);
                self.place(listed.hash(), item(listed.name(), &text));
            } else {
                self.leave_out(listed.hash(), listed.size());
                omitted.push(listed.name().to_owned());
            }
        }
        omitted
    }

    fn protocol(&mut self, composed: &Composed, held: &mut Vec<String>) {
        let blocks = composed.protocol();
        if blocks.iter().all(|(_, block)| !self.is_new(block.hash)) {
            for (_, block) in blocks.iter() {
                self.leave_out(block.hash, block.text.len());
            }
            held.extend((!blocks.is_empty()).then(|| "protocol".to_owned()));
            return;
        }
        self.line("protocol:");
        let mut number = 0;
        for (owner, block) in blocks {
            if !block.title.is_empty() {
                number += 1;
                self.line(format!("### {number}. {}", block.title));
            }
            if self.is_new(block.hash) {
                let text = self.prose(&owner.file, &block.text, Some(composed));
                self.place(block.hash, text);
            } else {
                self.leave_out(block.hash, block.text.len());
                self.line(format!("unchanged: {}", self.whereabouts(block.hash)));
            }
        }
    }

    /// Writes what the reader lacks of a bundle. Returns the names of the techniques and rule sets left out.
    pub fn bundle(&mut self, bundle: &Bundle<'_>) -> Vec<String> {
        let mut omitted = Vec::new();
        let mut title = Some("# techniques");
        self.upcoming.extend(bundle.techniques.iter().map(|composed| composed.technique.file.path.clone()));
        for composed in &bundle.techniques {
            if self.technique_presence(composed, Rules::Apart) != Presence::New {
                self.leave_out_technique(composed, Rules::Apart);
                omitted.push(composed.id.clone());
                continue;
            }
            if let Some(title) = title.take() {
                self.heading(title, "");
            }
            self.heading(format!("## {}", composed.id), &composed.id);
            self.technique(composed, Rules::Apart);
        }

        if bundle.rules.iter().any(|(_, rule)| self.is_new(rule.hash)) {
            self.heading("# rules", "rules");
        }
        let mut owners: Vec<&Technique> = Vec::new();
        for (owner, _) in &bundle.rules {
            if !owners.iter().any(|listed| std::ptr::eq(*listed, *owner)) {
                owners.push(owner);
            }
        }
        let mut has_held_rules = false;
        for owner in owners {
            let own = bundle.rules.iter().filter(|(holder, _)| std::ptr::eq(*holder, owner));
            let rules: Vec<_> = own.map(|(_, rule)| Listed::Rule(rule)).collect();
            has_held_rules |= rules.iter().any(|rule| self.presence(rule.hash()) == Presence::Held);
            self.list(&format!("{}:", owner.label()), owner, &rules, None);
        }
        omitted.extend(has_held_rules.then(|| "the standing rules".to_owned()));
        omitted
    }
}
