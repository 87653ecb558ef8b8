//! `add`: [`source`] fetches a repository, [`closure`] finds what a workflow needs of it, [`plan`] compares that with
//! the project and its [`record`], and only then is anything written.

mod closure;
mod plan;
mod record;
mod source;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use workflow_corpus::{Corpus, META};
use workflow_service::definitions::{Location, Origin, is_definition, is_workflow};
use workflow_syntax::{SourceFile, clip};

use super::install::{File, install};
use super::{Outcome, print_json, print_text, served};
use crate::options::Options;
use crate::terminal::printable;
use closure::Catalog;
use plan::Plan;
use record::{Added, Record, fingerprint};
use source::{Address, Source};
use summary::Summary;

/// Copy workflows from a git repository, or bring them up to date
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 done, 1 a file of yours is in the way, 2 could not add. Only with 0 has anything changed.

Examples:
  workflow-server add https://example.com/team/workflows.git
  workflow-server add git@example.com:team/workflows.git#v2 release triage"
)]
pub(crate) struct Add {
    /// Anything that git can clone, and after a # a branch, a tag or a commit
    #[arg(value_name = "URL[#REF]")]
    source: String,
    /// The workflows to copy [default: all that it has]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Add them for all your projects, in ~/.config/workflow-server/workflows
    #[arg(long)]
    user: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What is to be copied.
struct Shipment {
    /// The workflows among the files, each with the path of its definition.
    workflows: BTreeMap<String, String>,
    files: BTreeMap<String, File>,
    /// The record as it will be.
    record: Record,
}

impl Add {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        // Much of what an error quotes is a stranger's text.
        let is_broken_pipe =
            |error: &Error| error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe);
        let cleaned = |error| if is_broken_pipe(&error) { error } else { anyhow!(printable(&format!("{error:#}"))) };
        self.add(options, out).map_err(cleaned)
    }

    fn add(&self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let location = if self.user { options.personal_definitions() } else { options.definitions() };
        let (folder, address) = (&location.folder, Address::parse(&self.source)?);
        plan::local_fingerprint(folder, record::FILE)?;
        let before = Record::read(folder)?;
        let source = Source::fetch(&address)?;
        let shipment = self.shipment(&location, &address, &source, before.clone())?;
        let plan = Plan::make(folder, &address.public_url(), &shipment.files, [&before, &shipment.record])?;
        if !plan.conflicts.is_empty() {
            eprintln!("{}", printable(&summary::conflicts(folder, &plan)));
            return Ok(Outcome::Failure);
        }
        let corpus = shipment.rehearse(&location, &plan)?;

        let record = File { content: shipment.record.text()?.into_bytes(), is_executable: false };
        let written = plan.written().map(|path| (path.as_str(), shipment.files.get(path)));
        let removed = plan.removed.iter().map(|path| (path.as_str(), None));
        let changes: Vec<_> = written.chain(removed).chain([(record::FILE, Some(&record))]).collect();
        install(folder, &changes).map_err(|error| anyhow!("cannot write in {}: {error}", folder.display()))?;

        let summary = Summary::new(&corpus, folder, &address, &source, shipment.workflows.keys(), &plan);
        if self.json {
            print_json(out, &summary)?
        } else {
            print_text(out, |text| summary.write(text))?
        }
        Ok(Outcome::Success)
    }

    fn shipment(
        &self,
        location: &Location,
        address: &Address,
        source: &Source,
        mut record: Record,
    ) -> Result<Shipment> {
        let definitions = source.definitions()?;
        let corpus =
            Corpus::compile(Location { personal: None, ..location.clone() }.with_own(definitions.clone()).sources);
        let cases = served::cases(&corpus, &definitions, None);
        let catalog = Catalog { corpus: &corpus, paths: source.paths().collect(), cases: &cases };
        let url = address.public_url();
        let names = self.chosen(&catalog, &url)?;
        let closures = names.iter().map(|name| catalog.closure(name)).collect::<Result<Vec<_>>>();
        let closures =
            closures.with_context(|| format!("cannot add from {url}. To leave a workflow out, name the others"))?;

        let paths = Vec::from_iter(closures.iter().flat_map(|it| &it.paths).copied().collect::<BTreeSet<_>>());
        let mut files = BTreeMap::new();
        for (path, file) in paths.iter().zip(source.read(&paths)?) {
            files.insert((*path).to_owned(), file.map_err(|why| anyhow!("cannot add from {url}: {path} {why}"))?);
        }
        if let Some(path) = files.keys().find(|path| path.split('/').next() == Some(record::FILE)) {
            bail!("cannot add from {url}: {path} would take the place of the record of what was added");
        }
        // Workflows of one repository share files, and each entry must know a shared one as it now is.
        for added in record.workflows.values_mut().filter(|added| record::is_same_repository(&added.url, &url)) {
            for (path, known) in &mut added.files {
                *known = files.get(path).map_or(known.clone(), |file| fingerprint(&file.content));
            }
        }
        let mut workflows = BTreeMap::new();
        for name in closures.iter().flat_map(|closure| &closure.workflows).collect::<BTreeSet<_>>() {
            let own = catalog.closure(name)?.paths.into_iter();
            let files = own.map(|path| (path.to_owned(), fingerprint(&files[path].content))).collect();
            let (reference, commit) = (address.reference.clone(), source.commit.clone());
            record.workflows.insert((*name).to_owned(), Added { url: url.clone(), reference, commit, files });
            workflows.extend(catalog.definition(name).map(|path| ((*name).to_owned(), path.to_owned())));
        }
        for (name, added) in &record.workflows {
            if record::is_same_repository(&added.url, &url) && catalog.definition(name).is_none() {
                eprintln!("{}", printable(&format!("warning: {url} no longer has `{name}`. Your copy of it stays.")));
            }
        }
        Ok(Shipment { workflows, files, record })
    }

    fn chosen<'n>(&'n self, catalog: &Catalog<'n>, url: &str) -> Result<Vec<&'n str>> {
        let sources = &catalog.corpus.sources;
        let is_offered = |name: &&str| {
            let file = catalog.definition(name).and_then(|path| sources.get(path));
            file.is_some_and(|file| file.as_ref().map_or(true, |file| is_workflow(file)))
        };
        let offered: Vec<_> = catalog.corpus.workflows.keys().map(String::as_str).filter(is_offered).collect();
        if let Some(name) = self.names.iter().find(|name| !offered.is_empty() && !offered.contains(&name.as_str())) {
            bail!("{url} has no workflow `{}`. It has: {}", clip(name), offered.join(", "));
        }
        let is_wanted =
            |name: &&str| if self.names.is_empty() { *name != META } else { self.names.iter().any(|it| it == name) };
        let chosen: Vec<_> = offered.into_iter().filter(is_wanted).collect();
        ensure!(!chosen.is_empty(), "{url} has no workflows, in a `workflows` folder or at its top");
        Ok(chosen)
    }
}

impl Shipment {
    /// What would be served after the plan. It fails unless each workflow would be the one served by its name, and load.
    fn rehearse(&self, location: &Location, plan: &Plan) -> Result<Corpus> {
        let mut sources = location.layer(Origin::Project);
        for path in &plan.removed {
            sources.remove(path);
        }
        for path in plan.written().filter(|path| is_definition(path)) {
            sources.insert(Arc::new(SourceFile::new(path, &String::from_utf8_lossy(&self.files[path].content))));
        }
        for (name, path) in &self.workflows {
            let mut others = sources.clone();
            others.remove(path);
            if let Some(other) = others.workflow_path(name).map(|other| location.folder.join(other)) {
                bail!("{} already has the name `{name}`. Rename it, and add again", other.display());
            }
        }
        let corpus = Corpus::compile(location.with_own(sources).sources);
        for name in self.workflows.keys() {
            corpus
                .workflow(name)
                .map_err(|why| anyhow!("nothing was added, since it does not fit this project. {why}"))?;
        }
        Ok(corpus)
    }
}
