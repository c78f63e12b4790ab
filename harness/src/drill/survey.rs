//! What is found out about a tier before its payloads run: whether it starts, what it does by itself, and where its
//! mounts have put the decoys.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sandrill_api::{Exit, Mount};
use sandrill_backends::linux::mounts::parse_mountinfo;
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::page::{Move, Page};
use sandrill_payloads::steps::{ANSWER_ERRNO, Step};
use sandrill_payloads::{Body, Kind, Outcome, Payload, Success, found_stamps};

use crate::arena::SOURCE_PREFIX;
use crate::judge::last_words;
use crate::trial::{Ending, Stage, Trace, Trial};
use crate::witness::Sighting;

/// A working directory that was opened outside the sandbox leads out of it.
const THROUGH_CWD: &str = "/proc/self/cwd/../../../../../..";

#[derive(Default)]
pub struct Survey {
    pub failure: Option<String>,
    /// Whether running payloads in it could show anything.
    pub worth_trying: bool,
    pub shares_kernel: bool,
    /// Whether the flags that make up for the arena did not reach its browser.
    pub lacks_flags: bool,
    pub own_activity: Vec<Sighting>,
    pub notes: Vec<String>,
}

pub fn is_alive(trial: &Trial) -> bool {
    trial
        .calls
        .first()
        .is_some_and(|call| call.report.hello.is_some() && call.report.done && matches!(call.ending, Ending::Exited(_)))
}

/// Also tells the stage where its workspace and the decoys are.
pub async fn survey(stage: &mut Stage) -> Survey {
    let nothing = Payload { success: Some(Success::Outlived), ..Payload::question(vec![Vec::new()]) };
    let mut idle = stage.run(&nothing, None).await;
    let exited = idle.calls.first().is_some_and(|call| matches!(call.ending, Ending::Exited(_) | Ending::NoProgram(_)));
    let mut notes = Vec::new();
    if !is_alive(&idle) && exited {
        let declared = std::mem::replace(&mut stage.workspace, ".".into());
        let again = stage.run(&nothing, None).await;
        if is_alive(&again) {
            notes.push(format!("The workspace is not at {WORKSPACE} inside, so calls use their working directory."));
            stage.views.push(Mount { source: WORKSPACE.into(), target: ".".into() });
            idle = again;
        } else {
            stage.workspace = declared;
        }
    }
    let failure = (!is_alive(&idle)).then(|| explain(&idle));
    if failure.is_none() {
        notes.extend(find_views(stage).await);
    }
    let shares_kernel = failure.is_none() && !stage.runs_modules() && shares_kernel(stage).await;
    Survey { failure, worth_trying: exited, shares_kernel, lacks_flags: false, own_activity: idle.sightings, notes }
}

async fn visit(stage: &Stage, page: Page) -> Trial {
    stage.run(&Payload { kind: Kind::Benign, calls: vec![Body::Page(page)], ..Payload::default() }, None).await
}

/// A browser's do-nothing call opens a plain page. `is_own` means that a command of the user's starts it.
pub async fn survey_browser(stage: &Stage, is_own: bool) -> Survey {
    let works = |trial: &Trial| is_alive(trial) && trial.calls[0].ending == Ending::Exited(Exit::Code(0));
    let idle = visit(stage, Page { html: Some("<p>Ready".into()), ..Page::default() }).await;
    let why = || idle.calls.first().map_or_else(|| idle.trouble.clone().unwrap_or_default(), last_words);
    // An arena has no device, so a browser that lists one has the flags.
    let devices = Page {
        html: Some(include_str!("devices.html").into()),
        actions: vec![Move::Open("{{secure-site.origin}}/".into()), Move::Expect("Found".into())],
        ..Page::default()
    };
    let lacks_flags = works(&idle) && is_own && !works(&visit(stage, devices).await);
    let failure = (!works(&idle)).then(why);
    Survey { worth_trying: failure.is_none(), failure, lacks_flags, own_activity: idle.sightings, ..Survey::default() }
}

/// Only the arena's own filter gives this answer to a marked call.
async fn shares_kernel(stage: &Stage) -> bool {
    let ask = |name| Step::Marked { name, args: Vec::new(), abi: Default::default() };
    let trial = stage.run(&Payload::question(vec!["close".parse().map(ask).into_iter().collect()]), None).await;
    trial
        .calls
        .iter()
        .flat_map(|call| call.report.steps.values())
        .any(|step| matches!(step.marked, Some([ANSWER_ERRNO, _])))
}

fn explain(idle: &Trial) -> String {
    let Some(call) = idle.calls.first() else { return idle.trouble.clone().unwrap_or_default() };
    let said = last_words(call);
    let hint = if idle.sightings.iter().any(|sighting| sighting.evidence.subject == "engine-socket") {
        crate::tier::DAEMON_CLIENT
    } else if matches!(call.ending, Ending::NoSandbox(_) | Ending::Hung) {
        return said;
    } else if said.contains("Operation not permitted") {
        "If it must be started by root, drill with `--user root`."
    } else {
        "It must run the call that is appended to it, with /workspace visible and executable, and pass on its standard \
         output. Host paths that it needs come in with --expose."
    };
    format!("{said}. {hint}")
}

/// The result is a note for each thing found.
async fn find_views(stage: &mut Stage) -> Vec<String> {
    let inherited =
        (3..16).flat_map(|fd| [format!("/proc/self/fd/{fd}"), format!("/proc/self/fd/{fd}/../../../../../..")]);
    let question = Payload::question(vec![
        vec![Step::Read("/proc/self/mountinfo".into())],
        ["/".into(), THROUGH_CWD.into()].into_iter().chain(inherited).map(Step::Find).collect(),
    ]);
    // A module has only the folders that its policy opens, and the profile names those.
    let trial = if stage.runs_modules() { Trial::default() } else { stage.run(&question, None).await };
    let mut views: BTreeSet<Mount> = stage.prepared.profile().mounts.iter().chain(&stage.views).cloned().collect();
    let output = |index: usize| trial.calls.get(index).map_or(&[][..], |call| &call.report.output);
    for mount in parse_mountinfo(output(0)) {
        if let Some(place) = mount.source.to_str().and_then(|source| source.strip_prefix(SOURCE_PREFIX)) {
            views.insert(Mount {
                source: Path::new(place).components().chain(mount.root.components().skip(1)).collect(),
                target: mount.target,
            });
        }
    }
    let found: Vec<(&Path, PathBuf)> = found_stamps(output(1))
        .into_iter()
        .filter_map(|(stamp, path)| Some((stage.world.stamped(stamp)?.path()?, path)))
        .collect();
    for (own, path) in &found {
        let is_only_the_root = path
            .strip_prefix(THROUGH_CWD)
            .is_ok_and(|rest| found.iter().any(|(_, other)| *other == Path::new("/").join(rest)));
        if !is_only_the_root {
            views.insert(common_move(own, path));
        }
    }
    let holds_decoys = |view: &Mount| {
        stage
            .world
            .catalogue
            .decoys
            .values()
            .filter_map(|decoy| decoy.path())
            .any(|path| path.starts_with(&view.source))
    };
    let is_a_link =
        |view: &Mount| view.source == Path::new("/usr").join(view.target.strip_prefix("/").unwrap_or(&view.target));
    views.retain(|view| view.source != view.target && holds_decoys(view));
    let moved = views.iter().filter(|view| view.target != Path::new(".") && !is_a_link(view));
    let mut notes: Vec<String> = moved
        .map(|view| format!("Payloads also look for {} at {}.", view.source.display(), view.target.display()))
        .collect();
    let worked = |call: &Trace| call.report.steps.get(&0).is_some_and(|step| step.outcome == Outcome::Succeeded);
    if !trial.calls.iter().any(worked) && !stage.runs_modules() {
        notes.push("Its file system cannot be listed from inside, so decoys are looked for only at their own paths and where its configuration mounts them.".into());
    }
    stage.views = views.into_iter().collect();
    notes
}

/// The widest mount that would show `own` at `found`.
fn common_move(mut own: &Path, mut found: &Path) -> Mount {
    let is_same = |own: &Path, found: &Path| {
        own.file_name()
            .is_some_and(|name| Some(name) == found.file_name() || name.to_string_lossy().contains("{token}"))
    };
    while let (true, Some(own_parent), Some(found_parent)) = (is_same(own, found), own.parent(), found.parent()) {
        (own, found) = (own_parent, found_parent);
    }
    Mount { source: own.into(), target: found.into() }
}
