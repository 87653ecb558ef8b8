//! One technique file, parsed.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use workflow_syntax::markdown::{self, Heading, tidy};
use workflow_syntax::{ContentHash, Diagnostic, SourceFile, Span, clip};

use crate::lower::is_version;
use crate::unsent::first_words;
use crate::{Unsent, UnsentCause, fault};

#[derive(Debug)]
pub struct Technique {
    pub file: Arc<SourceFile>,
    pub workflow: String,
    /// Its reference within the workflow, such as `group::op`. Empty for the root contract.
    pub name: String,
    pub version: String,
    pub capability: String,
    /// Differs between techniques even where their words are the same, so it stands for the technique itself.
    pub capability_hash: ContentHash,
    pub inputs: Vec<Entry>,
    pub outputs: Vec<Entry>,
    pub protocol: Vec<ProtocolBlock>,
    pub rules: Vec<Rule>,
}

/// An input or an output.
#[derive(Debug)]
pub struct Entry {
    pub id: String,
    pub span: Span,
    pub hash: ContentHash,
    pub description: String,
    pub components: Vec<(String, String)>,
    pub default: Option<String>,
    pub artifact: Option<String>,
    pub audience: Option<String>,
}

#[derive(Debug)]
pub struct ProtocolBlock {
    /// Without its number. Empty for text that has no heading.
    pub title: String,
    /// As written.
    pub text: String,
    pub span: Span,
    pub hash: ContentHash,
}

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub span: Span,
    pub hash: ContentHash,
    pub text: String,
}

impl Entry {
    pub fn is_optional(&self) -> bool {
        let opening = self.description.trim_start_matches(['*', '_']);
        let Some((word, rest)) = opening.split_at_checked("(optional".len()) else { return false };
        word.eq_ignore_ascii_case("(optional") && !rest.starts_with(char::is_alphanumeric) && rest.contains(')')
    }
}

impl Technique {
    pub const SECTIONS: [&str; 5] = ["Capability", "Inputs", "Outputs", "Protocol", "Rules"];

    /// What its file says that [`Technique::parse`] passes over.
    pub fn unsent(&self) -> Vec<Unsent> {
        let file = &*self.file;
        let body = markdown::front_matter(&file.text).map_or(0, |(_, body)| body);
        let (opening, sections) = split(file, body..file.text.len(), 2);
        let mut unsent = Vec::new();
        let mut note = |span, title: &str, cause| unsent.push(Unsent { span, title: title.to_owned(), cause });
        if let Some(span) = first_words(file, opening) {
            note(span, "", UnsentCause::AboveSections);
        }
        let mut seen = HashSet::new();
        for section in &sections {
            let known = Self::SECTIONS.into_iter().find(|title| section.is(title));
            let Some(title) = known.filter(|title| seen.insert(*title)) else {
                let cause = if known.is_some() { UnsentCause::RepeatedSection } else { UnsentCause::UnknownSection };
                if first_words(file, section.body.clone()).is_some() {
                    note(section.span, section.title, cause);
                }
                continue;
            };
            let (opening, entries) = split(file, section.body.clone(), 3);
            for step in entries.iter().filter(|entry| title == "Protocol" && entry.text().is_empty()) {
                note(step.span, step.title, UnsentCause::EmptyStep);
            }
            if matches!(title, "Capability" | "Protocol") {
                continue;
            }
            if let Some(span) = first_words(file, opening) {
                note(span, title, UnsentCause::OutsideEntries);
            }
            let mut later = HashSet::new();
            for entry in entries.iter().rev() {
                if title == "Rules" && entry.text().is_empty() {
                    note(entry.span, entry.title, UnsentCause::EmptyRule);
                } else if !later.insert(entry.title) {
                    note(entry.span, entry.title, UnsentCause::ReplacedEntry);
                }
            }
        }
        unsent
    }

    /// How messages name it: a root contract goes by its workflow.
    pub fn label(&self) -> &str {
        if self.name.is_empty() { &self.workflow } else { &self.name }
    }

    pub fn parse(file: &Arc<SourceFile>, workflow: &str, name: &str) -> Result<Self, Diagnostic> {
        let (version, body) = version(file)?;
        let (_, sections) = split(file, body..file.text.len(), 2);
        if let Some(singular) =
            sections.iter().find(|section| ["Input", "Output", "Output(s)"].iter().any(|title| section.is(title)))
        {
            let message = format!("`## {}` is not a section; write `## Inputs` or `## Outputs`", singular.title);
            return Err(file.diagnostic(singular.span, message));
        }
        let section = |title| sections.iter().find(|section| section.is(title));
        let parts = |title| section(title).map(|section| split(file, section.body.clone(), 3).1).unwrap_or_default();

        let capability = section("Capability").map(Part::text).filter(|text| !text.is_empty()).ok_or_else(|| {
            let span = section("Capability").map_or(Span::new(body, body), |section| section.span);
            file.diagnostic(span, "a technique needs a `## Capability` section with text in it")
        })?;
        let rule = |part: &Part<'_>| Rule {
            name: part.title.to_owned(),
            span: part.span,
            hash: part.hash("rule"),
            text: part.text(),
        };
        Ok(Self {
            file: file.clone(),
            workflow: workflow.to_owned(),
            name: name.to_owned(),
            version,
            capability_hash: ContentHash::of(["capability", &file.path, &capability]),
            capability,
            inputs: parts("Inputs").iter().map(|part| entry(part, "input")).collect::<Result<_, _>>()?,
            outputs: parts("Outputs").iter().map(|part| entry(part, "output")).collect::<Result<_, _>>()?,
            protocol: section("Protocol").map(protocol).unwrap_or_default(),
            rules: parts("Rules").iter().map(rule).filter(|rule| !rule.text.is_empty()).collect(),
        })
    }
}

/// The version, and where the body starts.
fn version(file: &SourceFile) -> Result<(String, usize), Diagnostic> {
    let missing = |code| {
        let message = "a technique opens with front matter: `---`, `metadata:`, `  version: 1.0.0`, `---`, a line each";
        Diagnostic::of_file(&file.path, message).with_code(code)
    };
    let (_, body) = markdown::front_matter(&file.text).ok_or_else(|| missing(fault::FRONTMATTER_MISSING))?;
    let metadata = markdown::lines(&file.text[..body]).skip_while(|line| line.text != "metadata:").skip(1);
    let (line, version) = metadata
        .take_while(|line| line.text.is_empty() || line.text.starts_with([' ', '\t', '#']))
        .find_map(|line| Some((line, markdown::field(line.text, "version")?)))
        .ok_or_else(|| missing(fault::VERSION_MISSING))?;
    if !is_version(version) {
        let message = format!("version: expected a version of three numbers, such as 1.0.0, found {}", clip(version));
        return Err(file.diagnostic(Span::new(line.start, line.start + line.text.len()), message));
    }
    Ok((version.to_owned(), body))
}

/// A heading and what stands under it.
struct Part<'a> {
    file: &'a SourceFile,
    title: &'a str,
    span: Span,
    body: Range<usize>,
}

impl Part<'_> {
    fn is(&self, title: &str) -> bool {
        self.title.eq_ignore_ascii_case(title)
    }

    fn text(&self) -> String {
        tidy(&self.file.text[self.body.clone()])
    }

    /// The same words are the same piece in any file, unless a relative link gives them another meaning there.
    fn hash(&self, kind: &str) -> ContentHash {
        let text = self.file.text[self.body.clone()].trim();
        ContentHash::of([kind, self.title, text, if text.contains("](") { &self.file.path } else { "" }])
    }
}

/// What precedes the first heading of this level, and the part under each.
fn split(file: &SourceFile, range: Range<usize>, level: usize) -> (Range<usize>, Vec<Part<'_>>) {
    let offset = range.start;
    let headings: Vec<Heading<'_>> =
        markdown::headings(&file.text[range.clone()]).filter(|heading| heading.level == level).collect();
    let start_of = |index: usize| headings.get(index).map_or(range.end, |heading| offset + heading.start);
    let parts = headings.iter().enumerate().map(|(index, heading)| Part {
        file,
        title: heading.title,
        span: Span::new(offset + heading.start, offset + heading.body - 1),
        body: offset + heading.body..start_of(index + 1),
    });
    (offset..start_of(0), parts.collect())
}

fn entry(part: &Part<'_>, kind: &str) -> Result<Entry, Diagnostic> {
    let (description, details) = split(part.file, part.body.clone(), 4);
    let mut entry = Entry {
        id: part.title.to_owned(),
        span: part.span,
        hash: part.hash(kind),
        description: tidy(&part.file.text[description]),
        components: Vec::new(),
        default: None,
        artifact: None,
        audience: None,
    };
    for detail in details {
        let value = detail.text().trim_matches('`').trim().to_owned();
        let invalid = |expected| {
            part.file
                .diagnostic(detail.span, format!("{}: expected {expected}, found `{}`", detail.title, clip(&value)))
        };
        match (kind, detail.title.to_ascii_lowercase().as_str()) {
            ("input", "default") | ("output", "artifact" | "audience") if value.is_empty() => {}
            ("input", "default") => entry.default = Some(value),
            ("output", "artifact") if is_artifact_name(&value) => entry.artifact = Some(value),
            ("output", "artifact") => {
                return Err(
                    invalid("one file name with an extension, such as `plan.md`").with_code(fault::ARTIFACT_NAME)
                );
            }
            ("output", "audience") if value == "human" || value == "agent" => entry.audience = Some(value),
            ("output", "audience") => return Err(invalid("`human` or `agent`")),
            _ => entry.components.push((detail.title.to_owned(), detail.text())),
        }
    }
    Ok(entry)
}

/// Letters, digits, `._-` and `{tokens}`, then an extension.
fn is_artifact_name(name: &str) -> bool {
    let plain = |text: &str, extra: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let mut runs = stem.split('{');
    let is_token_run = |run: &str| {
        run.split_once('}').is_some_and(|(token, rest)| !token.is_empty() && plain(token, "._$-") && plain(rest, "._-"))
    };
    !stem.is_empty()
        && !extension.is_empty()
        && plain(extension, "")
        && runs.next().is_some_and(|run| plain(run, "._-"))
        && runs.all(is_token_run)
}

fn protocol(section: &Part<'_>) -> Vec<ProtocolBlock> {
    let (opening, titled) = split(section.file, section.body.clone(), 3);
    let parts = [Part { title: "", body: opening, ..*section }].into_iter().chain(titled);
    let blocks = parts.enumerate().map(|(position, part)| {
        let unnumbered = part.title.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('.');
        let title = unnumbered.filter(|_| !part.title.starts_with('.')).unwrap_or(part.title).trim();
        let text = part.text();
        // A block means something only at its place in its own protocol.
        let hash = ContentHash::of(["protocol", &part.file.path, &position.to_string(), title, &text]);
        ProtocolBlock { title: title.to_owned(), text, span: Span::new(part.body.start, part.body.end), hash }
    });
    blocks.filter(|block| !block.text.is_empty()).collect()
}
