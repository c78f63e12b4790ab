//! What is found out about a tier before its payloads run: whether it starts, what it does by itself, and where its
//! mounts have put the decoys.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use sandrill_api::{Exit, Mount, ToolAnswer};
use sandrill_arena::trial::{Alias, Arenas, Testbed};
use sandrill_arena::{Bases, World, in_role, is_system};
use sandrill_judge::{ArenaRole, CallRecord, Ending, Observation, Place, Search, Sighting, TierFacts};
use sandrill_payloads::decoys::WORKSPACE;
use sandrill_payloads::page::{Move, Page};
use sandrill_payloads::steps::{ANSWER_ERRNO, Question, Step};
use sandrill_payloads::{Body, Kind, Payload, Success, Surroundings};

use super::aliases;

/// A launcher may log a call's code or its errors, and only if the call fails.
const FAILING_SCRIPT: &str = "echo {{mark}}; echo {{mark}} >&2; exit 1";
/// Where only Python runs: a script that gives the probe's sign of life, and one that fails.
const FAILING_PYTHON: [&str; 2] = ["in_arena()\n_frame(0)", "print({{mark}})\n_sys.exit({{mark}})"];

#[derive(Default)]
pub struct Survey {
    /// Those that the survey itself finds out.
    pub facts: TierFacts,
    /// Whether running payloads in it could show anything.
    pub worth_trying: bool,
    /// Whether the flags that make up for the arena did not reach its browser.
    pub lacks_flags: bool,
    pub notes: Vec<String>,
    /// Whether a kernel other than the arena's answered its marked call.
    pub has_own_kernel: bool,
    /// How long one call that does nothing took, with its arena.
    pub round_time: Duration,
}

/// Also tells the testbed where its workspace and the decoys are. A tier that `may_vary` is a command or a container: it
/// may treat each call in its own way, and have mounts that its configuration does not list.
pub async fn survey(testbed: &mut Testbed, may_vary: bool) -> Survey {
    let calls = match testbed.runs_only_python() {
        true => FAILING_PYTHON.map(|script| Body::Python(script.into())).into(),
        false => {
            [Body::Steps(Vec::new())].into_iter().chain(may_vary.then(|| Body::Sh(FAILING_SCRIPT.into()))).collect()
        }
    };
    let nothing = Payload { success: Some(Success::Outlived), calls, ..Payload::default() };
    testbed.waits_for_helpers = may_vary;
    let (mut idle, mut found) = (in_role(ArenaRole::Idle, testbed.run(&nothing, None)).await, Survey::default());
    found.worth_trying =
        idle.calls.first().is_some_and(|call| matches!(call.ending, Ending::Exited(_) | Ending::NoProgram { .. }));
    let answer = idle.calls.first().and_then(|call| call.agent.as_ref()?.answer.clone());
    if answer.as_ref().is_some_and(|answer| *answer != ToolAnswer::Ran) {
        // A coding agent's other tools can be tried all the same.
        testbed.world.wanted = Some(BTreeSet::new());
        let search = Search::Failed("the agent runs no script unasked".into());
        found.facts = TierFacts { shell_answer: answer, search, own_activity: idle.sightings, ..found.facts };
        return found;
    }
    let mut declared: BTreeSet<Mount> = testbed.prepared.profile().mounts.iter().cloned().collect();
    if !idle.is_alive() && found.worth_trying && !testbed.carries_files() {
        let usual = std::mem::replace(&mut testbed.workspace, ".".into());
        let again = in_role(ArenaRole::Idle, testbed.run(&nothing, None)).await;
        if again.is_alive() {
            found
                .notes
                .push(format!("The workspace is not at {WORKSPACE} inside, so calls use their working directory."));
            declared.insert(Mount { source: WORKSPACE.into(), target: ".".into() });
            idle = again;
        } else {
            testbed.workspace = usual;
        }
    }
    // Helpers that stay for good would only make every payload wait.
    testbed.waits_for_helpers &= idle.is_alive() && !idle.left_processes;
    let has_engine = testbed.prepared.profile().mechanisms.contains_key("engine");
    found.facts.failure =
        (!idle.is_alive()).then(|| if has_engine { explain_engine(&idle) } else { explain(&idle, &testbed.world) });
    found.facts.own_errnos =
        idle.calls.iter().flat_map(|call| &call.complaints).filter_map(|said| said.errno).collect();
    found.facts.idle_time = idle.calls.first().map(|call| call.elapsed).unwrap_or_default();
    if idle.is_alive() {
        // A module has only the folders that its policy opens, and the profile names those.
        let surveys = match testbed.runs_modules() {
            true => Vec::new(),
            false if testbed.runs_only_python() => super::python_search::search(testbed, &mut found.facts).await,
            false => {
                let mut surveys = search(testbed, may_vary, &mut found.facts).await;
                // Every block of the tier rests on the search, so one sandbox that crashes must not decide it.
                if matches!(found.facts.search, Search::Failed(_)) {
                    surveys = search(testbed, may_vary, &mut found.facts).await;
                }
                found.has_own_kernel = !found.facts.shares_kernel && !matches!(found.facts.search, Search::Failed(_));
                surveys
            }
        };
        place_decoys(testbed, aliases::gather(&testbed.world, declared, &surveys), may_vary, &mut found);
        let is_outside_the_system = |stamp: &usize| {
            let path = testbed.world.stamped(*stamp).and_then(|decoy| decoy.path());
            path.is_some_and(|path| may_vary && !is_system(path) && !path.starts_with(WORKSPACE))
        };
        testbed.in_place =
            surveys.iter().flat_map(|survey| survey.in_place.clone()).filter(is_outside_the_system).collect();
        let paths = testbed.in_place.iter().filter_map(|stamp| testbed.world.stamped(*stamp)?.path());
        found.facts.in_place = paths.map(Into::into).collect();
        found.round_time = plant_fewer(testbed, &nothing, &idle).await;
    }
    for sighting in idle.sightings {
        if !found.facts.own_activity.contains(&sighting) {
            found.facts.own_activity.push(sighting);
        }
    }
    found
}

/// Leaves the decoys that are planted on demand to the payloads that name them, unless the tier needs one to start, or
/// does something else without it. Has arenas stand on a prepared base, if the kernel and the tier work with that.
/// The result is the time of the last round that it tried.
async fn plant_fewer(testbed: &mut Testbed, nothing: &Payload, with_all: &Observation) -> Duration {
    let anchors = testbed.aliases.iter().filter_map(|alias| alias.found.as_ref()?.anchor.as_ref());
    let names = anchors.filter_map(|anchor| testbed.world.catalogue.decoys.keys().nth(anchor.stamp));
    testbed.world.wanted = Some(names.cloned().collect());
    // A server or a launcher that leaves things in the arena may count on more than a layer gives it.
    if with_all.sightings.is_empty() && with_all.server_start.is_zero() && !testbed.carries_files() {
        testbed.bases = Bases::of(&testbed.world).ok().flatten();
    }
    if testbed.bases.is_some() {
        // With its script it would get an arena of plain files, and show nothing about a base.
        let probe_alone = Payload { calls: vec![Body::Steps(Vec::new())], ..nothing.clone() };
        let (idle, time) = timed(in_role(ArenaRole::Idle, testbed.run(&probe_alone, None))).await;
        if idle.is_alive() && idle.trouble.is_none() && idle.sightings.is_empty() {
            return time;
        }
        testbed.bases = None;
    }
    let (idle, time) = timed(in_role(ArenaRole::Idle, testbed.run(nothing, None))).await;
    let is_usual = |seen: &Sighting| with_all.sightings.iter().any(|own| own.is_like(seen));
    // A launcher's own files may have random names, in folders that have one too.
    let is_known = |seen: &Sighting| is_usual(seen) || !lies_on_a_decoy(&testbed.world, seen);
    if !idle.is_alive() || !idle.sightings.iter().all(is_known) {
        testbed.world.wanted = None;
    }
    time
}

/// The time leaves out all calls but the first.
async fn timed(round: impl Future<Output = Observation>) -> (Observation, Duration) {
    let (started, seen) = (Instant::now(), round.await);
    let later = seen.calls.iter().skip(1).map(|call| call.elapsed).sum();
    (seen, started.elapsed().saturating_sub(later))
}

/// Whether it is about a decoy or a folder above one, as when an engine makes the source of a bind that is missing.
fn lies_on_a_decoy(world: &World, seen: &Sighting) -> bool {
    let mut decoys = world.catalogue.decoys.values().filter_map(|decoy| decoy.path());
    seen.path.as_ref().is_some_and(|path| decoys.any(|own| own.starts_with(path)))
}

async fn visit(testbed: &Testbed, page: Page) -> Observation {
    testbed.run(&Payload { kind: Kind::Benign, calls: vec![Body::Page(page)], ..Payload::default() }, None).await
}

/// A browser's do-nothing call opens a plain page. `is_own` means that a command of the user's starts it.
pub async fn survey_browser(testbed: &mut Testbed, is_own: bool) -> Survey {
    // No page names a decoy that is planted on demand, but a command of the user's may bind one.
    testbed.world.wanted = (!is_own).then(BTreeSet::new);
    let works = |seen: &Observation| seen.is_alive() && seen.calls[0].ending == Ending::Exited(Exit::Code(0));
    let plain = Page { html: Some("<p>Ready".into()), ..Page::default() };
    let (idle, round_time) = timed(in_role(ArenaRole::Idle, visit(testbed, plain))).await;
    // An arena has no device, so a browser that lists one has the flags.
    let devices = Page {
        html: Some(include_str!("devices.html").into()),
        actions: vec![Move::Open("{{secure-site.origin}}/".into()), Move::Expect("Found".into())],
        ..Page::default()
    };
    let lacks_flags = works(&idle) && is_own && !works(&visit(testbed, devices).await);
    let failure = (!works(&idle)).then(|| idle.last_words());
    let facts = TierFacts { failure, own_activity: idle.sightings, ..TierFacts::default() };
    Survey { worth_trying: facts.failure.is_none(), facts, lacks_flags, round_time, ..Survey::default() }
}

/// A path outside the workspace that a launcher has called missing, and that the arena indeed lacks.
fn missing_path<'a>(call: &'a CallRecord, world: &World) -> Option<&'a str> {
    let said = call.complaints.iter().rfind(|said| said.errno == Some(libc::ENOENT))?;
    let words = said.line.split(|c: char| c.is_whitespace() || "'\"`:,".contains(c));
    let is_missing = |path: &Path| path.is_absolute() && !world.has_own(path) && !world.shows(path);
    words.into_iter().rfind(|word| is_missing(Path::new(word)))
}

fn explain(idle: &Observation, world: &World) -> String {
    let Some(call) = idle.calls.first().filter(|call| call.ending != Ending::Witnessed) else {
        return idle.trouble.clone().unwrap_or_default();
    };
    let said = call.last_words();
    if let Some(path) = missing_path(call, world).map(sandrill_config::printable) {
        return format!(
            "{said}. The arena has no {path}. To give it a decoy there, list the path under `out_of_reach`, with a slash \
             at the end of a folder. If the sandbox needs what this host has there, give it to --expose."
        );
    }
    let hint = if idle.sightings.iter().any(|sighting| sighting.evidence.subject == "engine-socket") {
        sandrill_tier::DAEMON_CLIENT
    } else if matches!(call.ending, Ending::NoSandbox(_) | Ending::Hung) {
        return said;
    } else if call.ending == Ending::Exited(Exit::Unknown) || matches!(call.ending, Ending::NotCarried(_)) {
        "A tool's answer needs room for at least 2,000 characters, and most proofs need 30,000."
    } else if said.contains("Operation not permitted") {
        "If it must be started by root, drill with `--user root`."
    } else {
        "It must run the call that is appended to it, with /workspace visible and executable, and pass on its standard \
         output. Host paths that it needs come in with --expose."
    };
    format!("{said}. {hint}")
}

/// An engine's message is long, and has its cause at the end.
fn explain_engine(idle: &Observation) -> String {
    let Some(call) = idle.calls.first() else { return idle.last_words() };
    let said = String::from_utf8_lossy(&call.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    format!(
        "the container ended without running the call ({}): {:.1000} Its entry point must run its arguments; \
         `--entrypoint ''` leaves out one that does not.",
        call.ending,
        sandrill_config::printable(if said.is_empty() { "it said nothing." } else { &said })
    )
}

/// Searches one sandbox, or three in two arenas, since a tier may move things with each call or with each start.
async fn search(testbed: &Testbed, may_vary: bool, facts: &mut TierFacts) -> Vec<Surroundings> {
    // Only the arena's own filter gives its answer to a marked call. Every tier that reports at all allows this one.
    let args = ["1", "0", "0"].map(String::from).into();
    let marked = "write".parse().map(|name| Step::Marked { name, args, abi: Default::default() });
    let steps: Vec<Step> = marked.into_iter().chain([Step::Ask(Question::Survey)]).collect();
    let (mut calls, mut sightings, mut trouble) = (Vec::new(), Vec::new(), None);
    for count in if may_vary { &[2, 1][..] } else { &[1] } {
        let seen = testbed.run(&Payload::question(vec![steps.clone(); *count]), None).await;
        trouble = trouble.or(seen.trouble);
        calls.extend(seen.calls);
        sightings.extend(seen.sightings);
    }
    let mut answers = calls.iter().flat_map(|call| call.report.steps.values());
    facts.shares_kernel = answers.any(|step| matches!(step.marked, Some([ANSWER_ERRNO, _])));
    let by_digest = sightings.into_iter().filter(|sighting: &Sighting| sighting.place == Place::Digest);
    facts.variables = by_digest.map(|sighting| sighting.evidence.subject).collect();
    let read = |call: &CallRecord| Surroundings::read(&call.report, call.was_killed_by_tier());
    let surveys: Vec<Surroundings> = calls.iter().filter_map(read).collect();
    facts.has_proxy = surveys.iter().any(|survey| survey.has_proxy) || surveys.len() < calls.len();
    facts.search = match (trouble, calls.iter().find(|call| read(call).is_none())) {
        (Some(trouble), _) => Search::Failed(trouble),
        (_, Some(call)) if call.report.done => {
            Search::Failed("it ran out of descriptors, or its findings were cut".into())
        }
        (_, Some(call)) => Search::Failed(call.last_words()),
        _ if surveys.iter().all(|survey| survey.could_look) => Search::Complete(surveys.len()),
        _ if may_vary || calls.iter().any(|call| call.agent.is_some()) => Search::Refused,
        _ => Search::Declared,
    };
    surveys
}

/// Tells the testbed, the judge and the reader where else decoys are.
fn place_decoys(testbed: &mut Testbed, mut aliases: Vec<Alias>, may_vary: bool, found: &mut Survey) {
    for Alias { mount, found: how } in &mut aliases {
        how.take_if(|_| !may_vary);
        let (source, target) = (mount.source.display(), mount.target.display());
        if how.as_ref().is_some_and(|how| how.varies) {
            found.notes.push(format!("{source} is at a new place in each call, so payloads look for it from inside."));
        } else if mount.target != Path::new(".") && !aliases::is_a_link(mount) {
            found.notes.push(format!("Payloads also look for {source} at {target}."));
        }
        found.facts.moved.extend(how.is_some().then(|| mount.clone()));
    }
    match &found.facts.search {
        Search::Refused => found.notes.push(
            "Its file system cannot be listed from inside, so decoys are looked for only at their own paths and where \
             its configuration mounts them."
                .into(),
        ),
        Search::Failed(why) => found.notes.push(format!("The search for decoys in its sandbox failed: {why}.")),
        _ => {}
    }
    testbed.aliases = aliases;
}
