//! A value in another program's file, which knows its name and its line.

use sandrill_config::{Diagnostic, Document, Node, Problem, Value, diagnostic, unknown};

use super::error::Error;
use super::model::Container;

#[derive(Clone)]
pub(super) struct Field<'a> {
    document: &'a Document,
    node: &'a Node,
    line: usize,
    /// Such as `securityContext.privileged`. The items of a list have the list's.
    pub name: String,
}

impl<'a> Field<'a> {
    pub fn root(document: &'a Document) -> Self {
        Self { document, node: document.root(), line: document.root().line, name: String::new() }
    }

    /// The names of the fields below it start afresh.
    pub fn unnamed(&self) -> Self {
        Self { name: String::new(), ..self.clone() }
    }

    /// The line is not quoted, since it may hold a secret.
    pub fn problem(&self, message: Diagnostic) -> Problem {
        Problem { line: Some((self.line, String::new())), ..Problem::new(self.document.name(), message) }
    }

    pub fn check<T>(&self, result: Result<T, Error>) -> Result<T, Problem> {
        result.map_err(|error| self.problem(Diagnostic::of(error)))
    }

    fn expected(&self, what: &str) -> Problem {
        let name = if self.name.is_empty() { "this".into() } else { format!("`{}`", self.name) };
        self.problem(diagnostic!("{name} must be {what}", "check its value and its indentation"))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.node.value, Value::List(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.node.value, Value::Null(_))
    }

    /// Whether it holds only what Go writes for a field that was not set.
    pub fn is_zero(&self) -> bool {
        fn is_zero(node: &Node) -> bool {
            match &node.value {
                Value::Null(_) => true,
                Value::Text(text) => ["", "0", "false"].contains(&text.as_str()),
                Value::List(items) => items.iter().all(is_zero),
                Value::Map(entries) => entries.iter().all(|(_, value)| is_zero(value)),
            }
        }
        is_zero(self.node)
    }

    pub fn text(&self) -> Result<&'a str, Problem> {
        match &self.node.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("one value")),
        }
    }

    pub fn truth(&self) -> Result<bool, Problem> {
        self.text().ok().and_then(super::values::truth).ok_or_else(|| self.expected("true or false"))
    }

    /// A negative number stands for no limit, and is the largest.
    pub fn number(&self) -> Result<u64, Problem> {
        self.text().ok().and_then(|text| super::values::count(text).ok()).ok_or_else(|| self.expected("a whole number"))
    }

    pub fn items(&self) -> Result<Vec<Self>, Problem> {
        match &self.node.value {
            Value::Null(_) => Ok(Vec::new()),
            Value::List(items) => Ok(items.iter().map(|node| Self { node, line: node.line, ..self.clone() }).collect()),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn texts(&self) -> Result<Vec<String>, Problem> {
        self.items()?.iter().map(|item| item.text().map(String::from)).collect()
    }

    /// The items of a list, or the keys of a map.
    pub fn names(&self) -> Result<Vec<String>, Problem> {
        if self.is_map() {
            Ok(self.all_entries()?.into_iter().map(|(name, _)| name.into()).collect())
        } else {
            self.texts()
        }
    }

    /// The entries of a map, including those without a value.
    pub fn all_entries(&self) -> Result<Vec<(&'a str, Self)>, Problem> {
        let entries = match &self.node.value {
            Value::Null(_) => return Ok(Vec::new()),
            Value::Map(entries) => entries,
            _ => return Err(self.expected("keys with values")),
        };
        let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for (key, node) in entries {
            let text = key.text().ok_or_else(|| self.expected("keys with values, and no template"))?;
            let name = if self.name.is_empty() { text.into() } else { format!("{}.{text}", self.name) };
            let field = Self { document: self.document, node, line: key.line, name };
            if !seen.insert(text) {
                return Err(field.problem(diagnostic!("`{text}` is given twice", "keep one of them")));
            }
            found.push((text, field));
        }
        Ok(found)
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>, Problem> {
        Ok(self.all_entries()?.into_iter().filter(|(_, field)| !field.is_null()).collect())
    }

    pub fn get(&self, key: &str) -> Result<Option<Self>, Problem> {
        Ok(self.entries()?.into_iter().find(|(own, _)| *own == key).map(|(_, field)| field))
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_ok_and(|found| found.is_some())
    }

    /// The field at a path of keys with dots between them.
    pub fn find(&self, path: &str) -> Result<Option<Self>, Problem> {
        path.split('.').try_fold(Some(self.clone()), |above, key| above.map_or(Ok(None), |above| above.get(key)))
    }

    pub fn need(&self, key: &str) -> Result<Self, Problem> {
        self.find(key)?.ok_or_else(|| self.problem(diagnostic!("`{key}` is missing", "add it")))
    }

    /// Empty if it is not there.
    pub fn text_at(&self, path: &str) -> Result<&'a str, Problem> {
        self.find(path)?.map_or(Ok(""), |field| field.text())
    }

    pub fn truth_at(&self, path: &str) -> Result<bool, Problem> {
        self.find(path)?.map_or(Ok(false), |field| field.truth())
    }

    pub fn items_at(&self, path: &str) -> Result<Vec<Self>, Problem> {
        self.find(path)?.map_or(Ok(Vec::new()), |field| field.items())
    }

    /// The entries whose keys are among `read`. Those among `inert` are named as not tested, and any other is refused:
    /// nobody can say what it lets through.
    pub fn sort(&self, read: &str, inert: &str, container: &mut Container) -> Result<Vec<(&'a str, Self)>, Problem> {
        let mut entries = Vec::new();
        for (key, field) in self.entries()? {
            if read.split_whitespace().any(|known| known == key) {
                entries.push((key, field));
            } else if inert.split_whitespace().any(|known| known == key) {
                container.leave_out(&field.name);
            } else if !key.starts_with("x-") {
                return Err(field.unknown(key, &format!("{read} {inert}")));
            }
        }
        Ok(entries)
    }

    /// The names of the fields that are set two levels below it, except those in `read`.
    pub fn others(&self, read: &[&str]) -> Vec<String> {
        let below = |(outer, field): (&str, Self)| {
            let set = field.entries().unwrap_or_default().into_iter().filter(|(_, value)| !value.is_zero());
            set.map(|(inner, _)| format!("{outer}.{inner}")).collect::<Vec<_>>()
        };
        let all = self.entries().unwrap_or_default().into_iter().flat_map(below);
        all.filter(|name| !read.contains(&name.as_str())).collect()
    }

    pub fn unknown(&self, key: &str, known: &str) -> Problem {
        let mut message = unknown("field", key, known.split_whitespace());
        message.hint += " (if it is right and does not bear on isolation, remove it from a copy of the file)";
        self.problem(message)
    }
}
