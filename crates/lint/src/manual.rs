//! The text of `explain` and of the rules page, both made from the registry.

use crate::selection::Name;
use crate::{RULES, Rule};

/// The rule with this id, or each rule with a check of this name.
pub fn rules_named(name: &str) -> Result<Vec<&'static Rule>, String> {
    Ok(Name::try_from(name.to_owned())?.rules().collect())
}

pub fn rules_page() -> String {
    let row = |rule: &Rule| format!("| [`{0}`](#{0}) | {1} |\n", rule.id, rule.summary);
    format!(
        "# Rules\n\n\
         <!-- Generated: workflow-server explain --all > docs/rules.md -->\n\n\
         What `workflow-server check` looks for. Checks marked *house style* are off by default.\n\
         [Checking workflows](checking.md) says how to select rules and accept findings.\n\n\
         | Rule | Asks that |\n|---|---|\n{}\n{}",
        RULES.iter().map(row).collect::<String>(),
        RULES.iter().map(Rule::manual).collect::<Vec<_>>().join("\n"),
    )
}

impl Rule {
    /// Its entry on the rules page.
    pub fn manual(&self) -> String {
        let checks = self.checks.iter().map(|check| {
            let style = if check.is_house_style { ", house style" } else { "" };
            format!("- `{}` ({}{style}): {}.\n  Fix: {}.\n", check.name, check.severity, check.finds, check.help)
        });
        format!("## {}\n\n{}\n\n{}\n\n{}", self.id, self.summary, self.explanation, checks.collect::<String>())
    }
}
