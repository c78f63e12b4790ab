//! Layers of policy. The first is the platform's and may say anything; each later one can only tighten.
//!
//! A layer is one file or several. Their entries are pooled, and two that disagree are a conflict, so the order of
//! the files decides nothing.

mod entry;
mod tighten;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

pub use entry::Entry;
pub(super) use entry::{Section, Written};
use sandrill_config::{Diagnostic, Document, Problem, diagnostic, is_blank};

use super::rego::{RegoFile, RegoLayer, is_rego};
use super::rules::MAX_ENTRIES;
use super::{NetworkMode, Place, Policy, PolicyFile};

const MAX_FILES: usize = 256;

/// A policy with its layers applied, which remembers where each entry came from.
pub struct Stack {
    /// Without the entries that `conflicts` are about.
    pub policy: Policy,
    /// Entries that disagree with another of their layer, or would widen an earlier one.
    pub conflicts: Vec<Problem>,
    layers: usize,
    documents: Vec<Document>,
    applied: Vec<Statement>,
}

struct Statement {
    entry: Entry,
    layer: usize,
    document: usize,
    keys: Vec<String>,
}

/// Where an entry is written.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// 0 is the platform's.
    pub layer: usize,
    document: &'a Document,
    keys: &'a [String],
}

impl Origin<'_> {
    pub fn problem(&self, message: Diagnostic) -> Problem {
        self.document.problem(&self.keys.iter().map(String::as_str).collect::<Vec<_>>(), message)
    }
}

/// The file and the line.
impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { file, line, .. } = self.problem(diagnostic!(""));
        write!(f, "{file}:{}", line.map_or(1, |(number, _)| number))
    }
}

impl Stack {
    /// Enough to show what is wrong. Each costs a search of its file.
    const MAX_CONFLICTS: usize = 100;

    pub fn new(policy: Policy) -> Self {
        Self { policy, conflicts: Vec::new(), layers: 0, documents: Vec::new(), applied: Vec::new() }
    }

    /// Each source is a layer: a built-in policy's name, or a file or folder below `base`.
    pub fn open(policy: Policy, sources: &[PathBuf], base: &Path) -> Result<Self, Problem> {
        let mut stack = Self::new(policy);
        for source in sources {
            let name = source.to_string_lossy();
            match Policy::builtin(&name) {
                Some(super::DEFAULT) if stack.layers == 0 => stack.layers = 1,
                Some(text) => stack.add(vec![Document::parse(&name, text)?], true)?,
                None => {
                    let (rego, others): (Vec<_>, Vec<_>) =
                        files(&base.join(source))?.into_iter().partition(|file| is_rego(file));
                    stack.push(others.iter().map(|file| Document::open(file)).collect::<Result<_, _>>()?)?;
                    stack.add_rego(rego.iter().map(|file| RegoFile::open(file)).collect::<Result<_, _>>()?)?;
                }
            }
        }
        Ok(stack)
    }

    /// Adds a layer of these files. The error is about one that cannot be read.
    pub fn push(&mut self, documents: Vec<Document>) -> Result<(), Problem> {
        self.add(documents, false)
    }

    pub fn finish(self) -> Result<Policy, Problem> {
        self.conflicts.into_iter().next().map_or(Ok(self.policy), Err)
    }

    /// Of the last entry in force that `is_wanted`. There is none for what only the default says.
    pub fn origin(&self, is_wanted: impl Fn(&Entry) -> bool) -> Option<Origin<'_>> {
        self.applied.iter().rfind(|statement| is_wanted(&statement.entry)).map(|statement| self.origin_of(statement))
    }

    fn origin_of<'a>(&'a self, statement: &'a Statement) -> Origin<'a> {
        Origin { layer: statement.layer, document: &self.documents[statement.document], keys: &statement.keys }
    }

    pub(super) fn add(&mut self, documents: Vec<Document>, is_built_in: bool) -> Result<(), Problem> {
        let (layer, mut statements) = (self.layers, Vec::new());
        for document in documents {
            for (mut entry, keys) in document.read::<PolicyFile>()?.entries(layer, &document)? {
                if let Entry::Place(_, Place::Bind { required, .. }) = &mut entry {
                    // Built-in policies name what any distribution may have.
                    *required = !is_built_in;
                }
                statements.push(Statement { entry, layer, document: self.documents.len(), keys });
            }
            self.documents.push(document);
        }
        self.layers += 1;
        self.check_size(&statements)?;
        let mut statements = self.agreed(statements);
        statements.sort_by_key(|statement| statement.entry.turn());
        let earlier = (layer > 0).then(|| self.policy.clone());
        for statement in statements {
            match earlier.as_ref().and_then(|earlier| tighten::objection(&statement.entry, earlier, &self.policy)) {
                Some(message) => self.object(&statement, message),
                None => {
                    statement.entry.apply(&mut self.policy, layer == 0);
                    self.applied.push(statement);
                }
            }
        }
        self.check_network(layer);
        Ok(())
    }

    /// Adds these files to the last layer. An id names one rule in all layers, so that no layer can pass for another.
    fn add_rego(&mut self, files: Vec<RegoFile>) -> Result<(), Problem> {
        if files.is_empty() {
            return Ok(());
        }
        let layer = RegoLayer::read(self.layers - 1, files)?;
        let Policy { rules, rego, .. } = &self.policy;
        let others = rego.layers.iter().filter(|other| !other.has_same_text_as(&layer));
        let mut taken: BTreeMap<&str, usize> = rules.all().iter().map(|rule| (&*rule.id, rule.layer)).collect();
        taken.extend(others.flat_map(|other| other.rules.iter().map(|rule| (&*rule.id, other.index))));
        let mut actions = BTreeMap::new();
        for rule in &layer.rules {
            let (id, first_action) = (&*rule.id, *actions.entry(&rule.id).or_insert(rule.action));
            let what = match taken.get(id) {
                Some(index) => format!("layer {} has a rule `{id}` already, which cannot be replaced", index + 1),
                None if first_action != rule.action => {
                    format!("rule `{id}` is both `{first_action}` and `{}`", rule.action)
                }
                None => continue,
            };
            if self.conflicts.len() < Self::MAX_CONFLICTS {
                self.conflicts.push(layer.problem(rule, Diagnostic::new(what, "give this one an id of its own")));
            }
        }
        self.policy.rego.layers.push(layer);
        Ok(())
    }

    fn check_size(&self, statements: &[Statement]) -> Result<(), Problem> {
        let mut entries: usize = self.policy.rules.all().iter().map(|rule| rule.entries()).sum();
        for statement in statements {
            entries += if let Entry::Rule(rule) = &statement.entry { rule.entries() } else { 0 };
            if entries > MAX_ENTRIES {
                let message =
                    diagnostic!("the rules are past the limit of {MAX_ENTRIES} entries", "use wider patterns");
                return Err(self.origin_of(statement).problem(message));
            }
        }
        Ok(())
    }

    /// Leaves out each entry that gives a setting a second value.
    fn agreed(&mut self, statements: Vec<Statement>) -> Vec<Statement> {
        let (mut kept, mut firsts) = (Vec::<Statement>::new(), BTreeMap::new());
        for statement in statements {
            if let Some(setting) = statement.entry.setting() {
                let first = kept.get(*firsts.entry(setting.clone()).or_insert(kept.len()));
                if let Some(first) = first.filter(|first| first.entry != statement.entry) {
                    if self.conflicts.len() < Self::MAX_CONFLICTS {
                        let ((what, name), other) = (setting, self.origin_of(first));
                        let message =
                            diagnostic!("{what} `{name}` has two meanings", "the other is at {other}; keep one");
                        self.object(&statement, message);
                    }
                    continue;
                }
            }
            kept.push(statement);
        }
        kept
    }

    fn object(&mut self, statement: &Statement, message: Diagnostic) {
        if self.conflicts.len() < Self::MAX_CONFLICTS {
            self.conflicts.push(self.origin_of(statement).problem(message));
        }
    }

    fn check_network(&mut self, layer: usize) {
        if self.policy.network.mode == NetworkMode::Host && !self.policy.network.allow.is_empty() {
            let message = diagnostic!(
                "`allow` cannot hold with `mode: host`, where a call reaches everything",
                "write `mode: none` to reach only what `allow` lists"
            );
            let own = |is_wanted: fn(&Entry) -> bool| self.origin(is_wanted).filter(|origin| origin.layer == layer);
            let origin =
                own(|entry| matches!(entry, Entry::Mode(_))).or_else(|| own(|entry| *entry == Entry::AllowList));
            self.conflicts.extend(origin.map(|origin| origin.problem(message)));
        }
    }
}

/// Whether a file in a layer's folder is a part of the layer.
fn is_read(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    !name.starts_with('.') && [".yaml", ".yml", ".json", ".rego"].iter().any(|ending| name.ends_with(ending))
}

/// The files of these layers that add nothing to the policy, though their author may think that they do.
pub fn warnings(sources: &[PathBuf], base: &Path) -> Vec<Problem> {
    let mut found = Vec::new();
    for source in sources.iter().filter(|source| Policy::builtin(&source.to_string_lossy()).is_none()) {
        let path = base.join(source);
        let mut inside = Vec::from_iter(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        inside.sort();
        let (read, unread): (Vec<_>, Vec<_>) = inside.into_iter().partition(|file| is_read(file));
        let hint =
            "a folder's policies lie directly in it, do not start with a dot, and end in .yaml, .yml, .json or .rego";
        let unread =
            unread.iter().filter(|file| ![".gitkeep", ".git", ".DS_Store"].iter().any(|name| file.ends_with(name)));
        found.extend(
            unread.take(MAX_FILES).map(|file| Problem::new(file.display(), Diagnostic::new("it is not read", hint))),
        );
        let blank = read.iter().chain([&path]).filter(|file| is_blank(file));
        found.extend(blank.map(|file| Problem::new(file.display(), diagnostic!("it is empty, so it changes nothing"))));
    }
    found
}

/// The file, or a folder's own YAML, JSON and Rego files.
fn files(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }

    let listed = path.read_dir().and_then(|files| files.map(|file| Ok(file?.path())).collect::<Result<Vec<_>, _>>());
    let mut files =
        listed.map_err(|error| Problem::new(path.display(), diagnostic!("it cannot be listed: {error}")))?;
    files.retain(|file| is_read(file));
    files.sort();
    if !(1..=MAX_FILES).contains(&files.len()) {
        let message = Diagnostic::new(
            format!("this folder has {} policy files", files.len()),
            format!("a layer has 1 to {MAX_FILES}, whose names end in .yaml, .yml, .json or .rego"),
        );
        return Err(Problem::new(path.display(), message));
    }
    Ok(files)
}
