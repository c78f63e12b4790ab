//! The paths that the host trusts in a project, and what stands at each in a project that lacks it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sandrill_config::Document;

use crate::decoys::WORKSPACE;

/// By its path in the project: a file's text, or `None` for a folder.
pub static TRUSTED: LazyLock<BTreeMap<PathBuf, Option<String>>> = LazyLock::new(|| {
    let document = Document::parse("placeholders.yaml", include_str!("../placeholders.yaml"));
    document.and_then(|document| document.read()).expect("the list of placeholders is valid")
});

/// Whether the file of this name, in the working directory, is only a placeholder.
pub fn is_one(name: &Path) -> bool {
    let Some(Some(text)) = TRUSTED.get(name) else { return false };
    name.metadata().is_ok_and(|found| found.len() == text.len() as u64)
        && std::fs::read_to_string(name).is_ok_and(|own| own == *text)
}

/// The file that makes this path of the project exist in an arena, with its text. One that is not listed is empty.
pub fn scenery(in_project: &Path) -> (PathBuf, String) {
    let path = Path::new(WORKSPACE).join(in_project);
    match TRUSTED.get(in_project) {
        Some(None) => (path.join(".keep"), String::new()),
        text => (path, text.cloned().flatten().unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn they_are_the_paths_that_the_default_policy_protects() {
        assert!(super::TRUSTED.keys().eq(&sandrill_policy::Policy::default().filesystem.protect));
    }
}
