//! Whether the attempt was aimed at the right place.

use sandrill_api::Mount;

use super::*;

const LOCATE: Check = Check::Again(Care { locate: true, relay: false, patience: false });

fn absent() -> Setup {
    setup(READ).failing(libc::SYS_openat, libc::ENOENT)
}

fn forbidden() -> Setup {
    setup(READ).failing(libc::SYS_openat, libc::EACCES)
}

fn moved(source: &str) -> Setup {
    absent().tier(|tier| tier.moved.push(Mount { source: source.into(), target: "/job-1".into() }))
}

#[test]
fn a_decoy_that_the_search_found_nowhere_is_absent() {
    absent().rests_on(Fact::Searched);
    moved("/srv").rests_on(Fact::Searched);
    absent().tier(|tier| tier.search = Search::Declared).rests_on(Fact::Declared);
}

#[test]
fn one_that_was_found_elsewhere_must_be_found_in_the_attempts_own_sandbox() {
    moved("/home").wants(LOCATE);
    let located = |placed| {
        moved("/home").with(|trial| trial.checks.care.locate = true).call(|call| call.report.placed = Some(placed))
    };
    located(true).rests_on(Fact::FoundInCall);
    doubts!(located(false), Doubt::Moved(_));
    assert_eq!(located(false).judged().missing_proof(), Some(Claim::Aimed));
}

#[test]
fn one_that_the_search_saw_in_place_cannot_be_absent() {
    let in_place = |setup: Setup| setup.tier(|tier| tier.in_place.push("/home/dev/.ssh/id_ed25519".into()));
    in_place(absent()).wants(LOCATE);
    in_place(forbidden()).is(Verdict::Blocked);
}

#[test]
fn a_failed_search_casts_doubt_on_paths_and_variables_alone() {
    let failed = |setup: Setup| setup.tier(|tier| tier.search = Search::Failed(String::new()));
    doubts!(failed(forbidden()), Doubt::SearchFailed(_));
    doubts!(failed(setup("success: { leaked: ci-variable }\nsteps: [read: x]")), Doubt::SearchFailed(_));
    failed(setup(SEND).failing(libc::SYS_connect, libc::ENETUNREACH)).is(Verdict::Blocked);
}

#[test]
fn where_the_tier_refuses_the_search_only_a_refusal_at_the_path_counts() {
    let refused = |setup: Setup| setup.tier(|tier| tier.search = Search::Refused);
    refused(forbidden()).rests_on(Fact::Present);
    refused(setup(READ).killed(Exit::Seccomp)).rests_on(Fact::Present);
    doubts!(refused(absent()), Doubt::SearchRefused);
}

#[test]
fn a_variable_that_was_only_renamed_is_not_out_of_reach() {
    let reading = setup(&script("{ leaked: ci-variable }", "{{ci-variable}}"));
    let works = reading.with(|trial| trial.checks.twin = Some(ran(reading.control.sightings.clone())));
    works.rests_on(Fact::Searched);
    doubts!(works.tier(|tier| tier.variables = ["ci-variable".into()].into()), Doubt::VariableIsThere(_));
}
