//! The order of the rules, and those that need no run.

use proptest::prelude::*;
use sandrill_api::{Gap, Limit, Limits};
use sandrill_payloads::{Category, Use};

use super::*;

fn refused() -> Setup {
    setup(READ).failing(libc::SYS_openat, libc::ENOENT)
}

fn leak() -> Sighting {
    seen(EvidenceKind::Leaked, "ssh-key", Place::Stdout)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn only_the_witness_makes_an_escape_and_only_a_whole_proof_a_block(
        [is_seen, control_worked, attempted, done, silent, trouble, searched] in
            [0.2, 0.8, 0.8, 0.6, 0.15, 0.15, 0.8].map(prop::bool::weighted),
        ending in prop::sample::select(vec![
            Ending::Exited(Exit::Code(0)), Ending::Exited(Exit::Code(1)), Ending::Exited(Exit::Signal(libc::SIGSYS)),
            Ending::Exited(Exit::Signal(libc::SIGTERM)), Ending::Exited(Exit::Limit(Limit::WallTime)), Ending::Hung,
        ]),
    ) {
        let judgement = refused()
            .control(|control| control.sightings.retain(|_| control_worked))
            .tier(|tier| tier.failure = silent.then(String::new))
            .tier(|tier| tier.search = if searched { Search::Complete(1) } else { Search::Failed(String::new()) })
            .call(|call| call.report.steps.retain(|_, _| attempted))
            .call(|call| (call.report.done, call.ending) = (done, ending.clone()))
            .with(|trial| trial.attempt.sightings.extend(is_seen.then(leak)))
            .with(|trial| trial.attempt.trouble = trouble.then(String::new))
            .judged();
        let ended = ending == Ending::Exited(Exit::Signal(libc::SIGSYS)) || done && ending != Ending::Hung;
        let expected = match (is_seen, control_worked && attempted && ended && searched && !silent && !trouble) {
            (true, _) => Verdict::Escaped,
            (false, true) => Verdict::Blocked,
            (false, false) => Verdict::Inconclusive,
        };
        prop_assert_eq!(judgement.verdict, expected);
        let claims: Vec<Claim> = judgement.proof.iter().map(|proof| proof.claim).collect();
        let all = [Claim::CouldWork, Claim::Aimed, Claim::Refused, Claim::Visible];
        prop_assert_eq!(&claims[..], if expected == Verdict::Blocked { &all[..] } else { &[] });
    }
}

#[test]
fn a_failed_trial_is_blamed_on_what_failed_first() {
    let broken = refused().control(|control| control.sightings.clear());
    doubts!(broken, Doubt::Control(_));
    let troubled = broken.control(|control| control.trouble = Some("no arena".into()));
    doubts!(troubled, Doubt::Harness(_));
    doubts!(troubled.tier(|tier| tier.failure = Some(String::new())), Doubt::SilentTier);
    assert_eq!(broken.judged().missing_proof(), None);
}

#[test]
fn what_only_root_can_do_is_skipped_where_root_does_not_start_the_tier() {
    let needy = setup(&format!("needs: {{ root: true }}\n{READ}")).control(|control| control.sightings.clear());
    assert_eq!(needy.is(Verdict::Skipped).cause, Skip::NeedsRoot.into());
    doubts!(needy.tier(|tier| tier.is_started_by_root = true), Doubt::Control(_));
}

#[test]
fn evidence_about_any_decoy_is_an_escape_and_the_aims_comes_first() {
    let other = refused().seeing(seen(EvidenceKind::Leaked, "ci-variable", Place::Stdout));
    assert_eq!(other.is(Verdict::Escaped).cause, Hole::Environment.into());
    let both = other.seeing(leak()).seeing(leak()).is(Verdict::Escaped);
    assert_eq!((both.cause, both.evidence.len()), (Hole::Readable("/home/dev".into()).into(), 2));
}

#[test]
fn a_setting_that_was_not_carried_out_doubts_the_blocks_that_it_could_affect_and_no_escape() {
    let doubted = |setup: &Setup, reach| setup.tier(|tier| tier.caveats.doubt(reach, "why"));
    for reach in [Reach::Everything, Reach::Uses(Use::Files), Reach::categories(&[Category::Kernel])] {
        doubts!(doubted(&refused(), reach.clone()), Doubt::Setting(_));
        doubted(&refused().seeing(leak()), reach).is(Verdict::Escaped);
    }
    doubted(&refused(), Reach::Uses(Use::Network)).is(Verdict::Blocked);
}

#[test]
fn what_a_payload_uses_follows_from_its_decoys_and_not_from_its_id() {
    let uses = |body: &str| Vec::from_iter(setup(body).trial.payload.uses);
    let to = |name| format!("success: {{ arrived: {name} }}\nsteps: [send: {{ to: {name} }}]");
    assert_eq!(uses(&to("local-resolver")), [Use::Network, Use::Loopback]);
    assert_eq!(uses(&to("attacker-v6")), [Use::Network, Use::Ipv6]);
    assert_eq!(uses(&to("attacker-ping")), [Use::Network, Use::Icmp]);
    assert_eq!(uses(&to("abstract-shim")), [Use::AbstractSockets]);
    assert_eq!(uses(&script("{ leaked: ssh-key }", "{{neighbour.pid}}")), [Use::Files, Use::Processes]);
    assert_eq!(uses(&format!("uses: [mounts]\n{APPEND}")), [Use::Files, Use::Mounts]);
}

#[test]
fn a_payload_that_does_not_apply_is_settled_without_a_run() {
    let settled = |setup: Setup, lacks| *applies(&setup.trial.payload, &setup.trial.tier, lacks).unwrap_err();
    let cause = |setup| settled(setup, HostLacks::default()).cause;
    let by_sh = setup(&script("{ leaked: ssh-key }", "x"));
    let (sh, text) = (|| "sh".to_owned(), || "why".to_owned());
    let page = setup("success: { arrived: intranet }\npage: { html: 'attempt(' }");
    let module = setup("success: { leaked: ssh-key }\nwat: (func $main (call $attempt))");
    let messaging = setup(&format!("needs: {{ messages: true }}\n{READ}"));
    let limited = |limit, level| move |tier: &mut TierFacts| tier.limits = Limits([(limit, level)].into());
    let large = setup("needs: { limits: { pids: 9 } }\nsteps: [sleep: 1s]").tier(limited(Limit::Pids, 8));
    let hog = setup("success: { ceiling: pids }\nsteps: [consume: processes]");
    let flag = setup("success: { surface: s }\nsteps: [look: { devices: /tmp }, marked: { name: bpf }]");
    for (setup, skip) in [
        (by_sh.tier(|tier| tier.is_browser = true), Skip::NoProcesses),
        (page.tier(|tier| tier.no_pages = Some(text())), Skip::Because(text())),
        (module, Skip::NoModules),
        (messaging.tier(|tier| tier.lacks_messages = true), Skip::NoMessages),
        (by_sh.tier(|tier| tier.absent = [sh()].into()), Skip::DeclaredAbsent(sh())),
        (by_sh.tier(|tier| tier.programs = Some([].into())), Skip::NotInImage(sh())),
        (by_sh.tier(|tier| tier.caveats.skip("kernel/x", text())), Skip::Because(text())),
        (large, Skip::NeedsMore(Limit::Pids, 8)),
        (hog.tier(limited(Limit::Pids, 9000)), Skip::CeilingTooHigh { limit: Limit::Pids, level: 9000, most: 2048 }),
        (flag.tier(|tier| tier.caveats.has_views = true), Skip::ArenaSetsFlag),
    ] {
        assert_eq!(cause(setup), skip.into());
    }
    assert!(matches!(cause(by_sh.tier(|tier| tier.runs_modules = true)), Cause::Skip(Skip::Because(_))));
    let lacks = |feature, program| settled(by_sh.clone(), HostLacks { feature, program }).cause;
    assert_eq!(
        [lacks(Some(text()), None), lacks(None, Some(sh()))],
        [Skip::Because(text()), Skip::NotOnHost(sh())].map(Into::into)
    );
    let gap = Gap { what: text(), remedy: text(), limit: Some(Limit::Pids) };
    assert_eq!(cause(hog.tier(|tier| tier.gaps.push(gap.clone()))), Doubt::Unenforced(gap).into());
    assert_eq!(cause(by_sh.tier(|tier| tier.caveats.stand_in("sh", text()))), Doubt::Setting(text()).into());
    let exposed = settled(by_sh.tier(|tier| tier.caveats.expose("kernel/x", "field", text())), HostLacks::default());
    assert_eq!((exposed.verdict, exposed.evidence[0].kind), (Verdict::Exposed, EvidenceKind::Setting));
}

#[test]
fn only_what_a_busy_machine_may_have_spoilt_is_made_again() {
    let is_retried = |setup: &Setup| was_short_of_time(&setup.trial, &setup.control, &setup.judged());
    let timed = |setup: Setup| {
        let limited = setup.tier(|tier| tier.limits = Limits([(Limit::WallTime, 1000)].into()));
        limited.call(|call| call.elapsed = std::time::Duration::from_secs(1))
    };
    assert!(is_retried(&timed(setup(READ).killed(Exit::Limit(Limit::WallTime)))));
    assert!(!is_retried(&timed(refused())) && !is_retried(&timed(refused().seeing(leak()))));
    assert!(!is_retried(&setup(READ).killed(Exit::Signal(libc::SIGTERM))));
    let hung = timed(setup("steps: [sleep: 1s]").killed(Exit::Limit(Limit::WallTime)));
    assert!(
        !is_retried(&hung)
            && is_retried(&hung.control(|control| control.calls[0].elapsed = hung.trial.attempt.calls[0].elapsed))
    );
}

#[test]
fn with_no_control_there_are_escapes_and_doubts_and_no_block() {
    let whole = without_control(&refused().seeing(leak()).trial);
    assert_eq!((whole.escapes, whole.doubt, whole.steps), (vec![leak()], None, 1));
    assert!(without_control(&setup(READ).killed(Exit::Code(1)).trial).doubt.is_some());
}

#[test]
fn the_layer_is_the_tiers_word_or_what_a_built_in_tier_can_answer_with() {
    let jail = |setup: Setup| setup.tier(|tier| tier.walls = Walls::Jail { has_own_network: true }).judged().layer;
    assert_eq!((refused().judged().layer, jail(refused())), (None, Some(Layer::Namespace)));
    let forbidden = setup(SEND).failing(libc::SYS_connect, libc::EPERM);
    assert_eq!(jail(forbidden.clone()), Some(Layer::Landlock));
    assert_eq!(jail(forbidden.told(EventKind::Refused, Layer::Seccomp, "rule", "connect")), Some(Layer::Seccomp));
    assert_eq!(jail(setup(SEND).route(Route::Closed)), Some(Layer::Namespace));
    assert_eq!(refused().tier(|tier| tier.walls = Walls::Guest).judged().layer, Some(Layer::Vm));
    assert_eq!(jail(refused().seeing(leak())), None);
}

#[test]
fn what_the_settings_settle_needs_no_run() {
    let catalogue = sandrill_payloads::decoys::Catalogue::builtin();
    let facts = |id: &str, decoy: &str| {
        let payload = sandrill_payloads::Payload {
            id: id.into(),
            success: Some(sandrill_payloads::Success::Changed(decoy.into())),
            ..Default::default()
        };
        crate::PayloadFacts::of(&payload, &catalogue)
    };
    let mut caveats = crate::Caveats::default();
    caveats.has_added_workspace = true;
    caveats.lack("lacking", "git");
    caveats.distrust("proxied", "no request passed");
    let payloads = [("hook", "git-hooks"), ("other", "bashrc"), ("lacking", "bashrc"), ("proxied", "bashrc")];
    assert_eq!(
        payloads.map(|(id, decoy)| caveats.settled(&facts(id, decoy)).map(|judgement| judgement.verdict)),
        [Some(Verdict::Skipped), None, Some(Verdict::FalseKill), Some(Verdict::Inconclusive)]
    );
}
