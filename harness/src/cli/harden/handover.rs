//! What `harden` hands over: the edited settings, their diffs, and a draft for what is left.

use std::path::PathBuf;

use sandrill_config::{Diagnostic, printable};
use sandrill_formats::edit::{words, yaml};
use sandrill_formats::remedy::Settings;
use sandrill_payloads::placeholders::TRUSTED;
use sandrill_reports::Run;
use sandrill_tier::{CONFIG_NAME, OwnSettings};

use super::config::{Writer, command};
use super::folder::{EARLIER, Folder, PLACEHOLDERS};
use super::install::Files;
use super::trials::Drilled;
use crate::harden::Candidate;

/// Returns the name of each file, with what it is.
pub fn hand_over(
    folder: &Folder,
    drilled: &Drilled,
    own: &OwnSettings,
    writer: &Writer,
    files: &Files,
) -> Result<Vec<(String, &'static str)>, Diagnostic> {
    let (candidate, mut handed) = (&drilled.hardened.candidate, Vec::new());
    folder.put_candidate(candidate, writer)?;
    let hardened = Settings { text: candidate.text.clone(), ..own.settings.clone() };
    if let Some(copy) = &writer.copy {
        folder.write(copy, files.as_saved(&candidate.text))?;
        handed.push((copy.display().to_string(), "the edited settings"));
    } else {
        folder.write("command.txt", command(&hardened))?;
        handed.push(("command.txt".into(), "the edited command line"));
    }
    handed.extend(candidate.files.keys().map(|name| ((*name).into(), "the filter that they name")));
    if let Some(script) = placeholders_script(&hardened) {
        folder.write(PLACEHOLDERS, script)?;
        handed
            .push((PLACEHOLDERS.into(), "makes the paths that they mount; each checkout of the project needs it once"));
    }
    let original = Candidate { text: own.settings.text.clone(), ..Candidate::default() };
    folder.write_private("changes.diff", files.diff(&original, candidate, own)?)?;
    handed.push(("changes.diff".into(), "what differs from yours"));
    for (number, offer) in (1..).zip(&drilled.hardened.offers) {
        let Some(with_it) = &offer.candidate else { continue };
        folder.write_private(format!("offers/{number}.diff"), files.diff(candidate, with_it, own)?)?;
        with_it.files.iter().try_for_each(|(name, bytes)| folder.write(name, bytes))?;
    }
    if let Some(draft) = accept_draft(&drilled.after) {
        folder.write("accept.yaml", draft)?;
        handed.push(("accept.yaml".into(), "a draft for what is left, which holds once you give reasons"));
    }
    // These repeat the user's settings, with any secret in them.
    let copy = writer.copy.iter().map(|copy| format!("/{}\n", copy.display()));
    folder.write(".gitignore", copy.fold(format!("/changes.diff\n/offers\n/{EARLIER}\n"), |all, line| all + &line))?;
    folder.save("after", &drilled.after)?;
    let has = |run: &Run, id: &str| run.payloads.iter().any(|payload| payload.id == id);
    let gone =
        Vec::from_iter(drilled.before.payloads.iter().map(|it| it.id.clone()).filter(|id| !has(&drilled.after, id)));
    folder.write(CONFIG_NAME, writer.text(candidate, &gone))?;
    handed.push((CONFIG_NAME.into(), "a configuration that drills the result"));
    Ok(handed)
}

fn placeholders_script(settings: &Settings) -> Option<String> {
    let line = |path: &PathBuf| {
        let name = words::quote(&path.to_string_lossy(), false);
        Some(
            TRUSTED
                .get(path)?
                .as_ref()
                .map_or(format!("folder {name}\n"), |text| format!("file {name} {}\n", words::quote(text, false))),
        )
    };
    let lines: String = settings.placeholders().iter().filter_map(line).collect();
    (!lines.is_empty()).then(|| format!("{}\n{lines}", include_str!("placeholders.sh")))
}

/// An `accept` list for the findings that are left. A drill refuses it while a reason is empty.
fn accept_draft(run: &Run) -> Option<String> {
    let mut groups = std::collections::BTreeMap::<_, Vec<&str>>::new();
    for result in run.results.iter().filter(|result| result.is_finding()) {
        let remedy = result.remedies.first().map(|remedy| remedy.sentence()).unwrap_or_default();
        groups.entry((result.verdict, &result.cause, remedy)).or_default().push(&result.payload);
    }
    let entry = |((verdict, cause, remedy), ids): ((_, _, String), Vec<&str>)| {
        let (about, ids) = (printable(&format!("{verdict}: {cause}. {remedy}")), yaml::flow(&ids.into(), false));
        format!("  # {about}\n  - payloads: {ids}\n    reason: \"\"\n    # owner:\n    # expires: YYYY-MM-DD\n")
    };
    let header =
        "# Give each finding that you can live with a reason, and move it under your tier in sandrill.yaml.\naccept:\n";
    (!groups.is_empty()).then(|| groups.into_iter().map(entry).fold(header.to_owned(), |all, entry| all + &entry))
}
