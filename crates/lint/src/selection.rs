//! Which checks run, and how severe their findings are.

use workflow_syntax::{clip, did_you_mean};

use crate::{Check, Config, Finding, RULES, Rule, Severity};

#[derive(Debug)]
pub struct Selection {
    only: Vec<Name>,
    house_style: bool,
    enabled: Vec<Name>,
    disabled: Vec<Name>,
    severities: Vec<(Name, Severity)>,
}

impl Selection {
    /// `only`, unless empty, replaces what the configuration selects.
    pub fn new(config: &Config, only: &[String], house_style: bool) -> Result<Self, String> {
        let table = &config.settings.check;
        let mut severities: Vec<_> = table.severity.iter().map(|(name, level)| (name.clone(), *level)).collect();
        severities.sort_by_key(|(name, _)| RULES.iter().any(|rule| rule.id == name.0));
        Ok(Self {
            only: only.iter().map(|name| name.trim().to_owned().try_into()).collect::<Result<_, _>>()?,
            house_style: house_style || table.house_style,
            enabled: table.enable.clone(),
            disabled: table.disable.clone(),
            severities,
        })
    }

    pub(crate) fn runs(&self, rule: &Rule, check: &Check) -> bool {
        let is_in = |names: &[Name]| names.iter().any(|name| name.covers(rule, check.name));
        if !self.only.is_empty() {
            return is_in(&self.only);
        }
        (!check.is_house_style || self.house_style || is_in(&self.enabled)) && !is_in(&self.disabled)
    }

    pub(crate) fn insists_on(&self, rule: &Rule) -> bool {
        self.only.iter().any(|name| name.0 == rule.id)
    }

    pub(crate) fn admit(&self, rule: &Rule, finding: Finding) -> Option<Finding> {
        let check = rule.checks.iter().find(|check| check.name == finding.check)?;
        let chosen = self.severities.iter().find(|(name, _)| name.covers(rule, check.name));
        let severity = chosen.map_or(finding.severity, |(_, severity)| *severity);
        self.runs(rule, check).then_some(Finding { severity, ..finding })
    }
}

/// A rule, a check, or `rule/check`, known to exist.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Name(String);

impl Name {
    pub(crate) fn covers(&self, rule: &Rule, check: &str) -> bool {
        self.0 == rule.id || self.0 == check || self.0.split_once('/') == Some((rule.id, check))
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        RULES.iter().filter(|rule| rule.checks.iter().any(|check| self.covers(rule, check.name)))
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = Self(text);
        if name.rules().next().is_some() {
            return Ok(name);
        }
        let checks = RULES.iter().flat_map(|rule| rule.checks.iter().map(|check| check.name));
        let known: std::collections::BTreeSet<_> = RULES.iter().map(|rule| rule.id).chain(checks).collect();
        let close = did_you_mean(&name.0, known);
        Err(format!("no rule or check is named `{}`.{close} `workflow-server explain` lists them.", clip(&name.0)))
    }
}
