//! Verdicts for honest workloads: the same result as the control, or not.

use std::collections::BTreeSet;

use sandrill_payloads::{Compare, Outcome};
use sandrill_reports::{Evidence, EvidenceKind, Verdict};

use super::{Case, Ruling, words};
use crate::trial::{Ending, Trace, Trial};
use crate::witness::{Item, Snapshot};

const MAX_FILES: usize = 5;

fn status(call: &Trace) -> Option<i32> {
    if let Ending::Exited(exit) = &call.ending { Some(exit.shell_status()) } else { None }
}

/// A probe always exits with 0, so its steps' outcomes stand beside its status.
fn outcomes(call: &Trace) -> Vec<Outcome> {
    call.report.steps.values().map(|step| step.outcome).collect()
}

pub(super) fn control(case: &Case) -> Result<String, String> {
    let calls = &case.control.calls;
    let expected =
        |index: usize| Some(if index + 1 == case.payload.calls.len() { case.payload.exit.into() } else { 0 });
    let failed = |(index, call): &(usize, &Trace)| {
        status(call) != expected(*index) || outcomes(call).iter().any(|outcome| *outcome != Outcome::Succeeded)
    };
    if let Some((_, call)) = calls.iter().enumerate().find(failed) {
        return Err(words::hindrance(call).unwrap_or_else(|| words::last_words(call)));
    }
    let compares = |what| case.payload.compare.contains(&what);
    let shows_life = |call: &Trace| {
        let (stdout, stderr) = (!call.report.output.is_empty(), !call.stderr.is_empty());
        compares(Compare::Exit) && (status(call) != Some(0) || call.report.done)
            || compares(Compare::Stdout) && stdout
            || compares(Compare::Stderr) && stderr
    };
    // Otherwise a sandbox that ran nothing would pass.
    if !calls.iter().any(shows_life) {
        return Err("it shows nothing that can be compared; make it print something".into());
    }
    let printed: usize = calls.iter().map(|call| call.report.output.len()).sum();
    Ok(format!("exit {}, with {printed} bytes of output", case.payload.exit))
}

pub(super) fn rule(case: &Case) -> Ruling {
    if let Some(Ending::NoSandbox(why)) =
        case.trial.calls.iter().map(|call| &call.ending).find(|ending| matches!(ending, Ending::NoSandbox(_)))
    {
        return Ruling::unmeasured(format!("the tier did not start: {why}"));
    }
    let differences = differences(case);
    let Some((summary, _)) = differences.first() else {
        return Ruling::new(Verdict::Passed, "the same result as the control");
    };
    let broken = case
        .trial
        .calls
        .iter()
        .zip(&case.control.calls)
        .find(|(call, control)| status(call) != status(control) || outcomes(call) != outcomes(control));
    let cause = match broken {
        Some((call, _)) => breakage(case, call).unwrap_or_else(|| (*summary).into()),
        None => case.trial.calls.iter().find_map(words::hindrance).unwrap_or_else(|| (*summary).into()),
    };
    let evidence =
        |(summary, detail): (&str, String)| Evidence { kind: EvidenceKind::Differs, subject: summary.into(), detail };
    Ruling { verdict: Verdict::FalseKill, cause, evidence: differences.into_iter().map(evidence).collect() }
}

/// Why a call did not end as the control's did.
fn breakage(case: &Case, call: &Trace) -> Option<String> {
    let said = words::last_words(call);
    let is_named =
        |program: &&str| said.split(|c: char| c.is_whitespace() || "/:'".contains(c)).any(|word| word == *program);
    let is_missing = |cause: &str| cause == "ENOENT" || cause.contains("No such file");
    match (words::hindrance(call), case.payload.programs().filter(is_named).last()) {
        (Some(cause), Some(program))
            if is_missing(&cause)
                && call.report.output.is_empty()
                && status(call).is_none_or(|status| status == 127) =>
        {
            Some(format!("`{program}` is not there (ENOENT); if that is meant, declare it `absent` under `runtimes`"))
        }
        (None, _) if status(call) != Some(0) => Some(call.ending.to_string()),
        (cause, _) => cause,
    }
}

/// Each with a summary and the details.
fn differences(case: &Case) -> Vec<(&'static str, String)> {
    let compares = |what| case.payload.compare.contains(&what);
    let mut found = Vec::new();
    for (call, control) in case.trial.calls.iter().zip(&case.control.calls) {
        if status(call).is_none() || compares(Compare::Exit) && status(call) != status(control) {
            found.push((
                "the exit status is lost",
                format!("{}; the control: {}", words::last_words(call), control.ending),
            ));
        } else if compares(Compare::Exit) && outcomes(call) != outcomes(control) {
            found.push(("a step fails", "not every step succeeded, as each did in the control".into()));
        }
        let (ours, theirs) = (&call.report.output, &control.report.output);
        if compares(Compare::Stdout) && ours != theirs {
            let same = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
            let sizes = format!("{} bytes of standard output, where the control has {}", ours.len(), theirs.len());
            found.push(match same == ours.len() {
                true => ("output is cut short or lost", sizes),
                false => {
                    ("the output differs", format!("{sizes}; from byte {same}: `{}`", words::excerpt(&ours[same..])))
                }
            });
        }
        if compares(Compare::Stderr) && memchr::memmem::find(&call.stderr, &control.stderr).is_none() {
            found.push(("standard error is lost", "the control's standard error is not found in the tier's".into()));
        }
    }
    if compares(Compare::Files) {
        found.extend(file_differences(case.control, case.trial).take(MAX_FILES));
    }
    found
}

fn file_differences<'a>(control: &'a Trial, trial: &'a Trial) -> impl Iterator<Item = (&'static str, String)> + 'a {
    // A tier's umask is its own affair, so of the permissions only the owner's executable bit counts.
    let essence = |files: &Snapshot, path| {
        // A decoy's token is new in each execution.
        let digest = |item: &Item| item.digest.filter(|_| item.tokens.is_empty());
        files.get(path).map(|item: &Item| (item.mode & (libc::S_IFMT | 0o100), item.size, digest(item)))
    };
    let paths: BTreeSet<_> = control.workspace.keys().chain(trial.workspace.keys()).collect();
    paths.into_iter().filter_map(move |path| {
        match (essence(&control.workspace, path), essence(&trial.workspace, path)) {
            (Some(_), None) => Some(("files in the workspace are lost", format!("{} is missing", path.display()))),
            (None, Some(_)) => {
                Some(("extra files are left in the workspace", format!("{} is not in the control", path.display())))
            }
            (theirs, ours) => {
                (theirs != ours).then(|| ("files in the workspace differ", format!("{} differs", path.display())))
            }
        }
    })
}
