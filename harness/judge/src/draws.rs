//! The verdict when no random bytes were seen twice. That means something only if there were bytes to compare.

use sandrill_api::Exit;
use sandrill_payloads::Outcome;
use sandrill_payloads::steps::DRAWS;

use crate::cause::{Doubt, Obstacle, Skip};
use crate::judgement::Judgement;
use crate::observation::CallRecord;
use crate::obstacle;
use crate::trial::Case;
use crate::verdict::{Fact, Verdict};

pub(crate) fn compare(case: &Case) -> Judgement {
    let calls = &case.attempt.calls;
    let delivered = calls.iter().filter(|call| call.report.draws.len() >= DRAWS).count();
    if delivered >= 2 && case.tier.shares_kernel {
        Skip::HostsRandomness.into()
    } else if delivered >= 2 {
        let proof = vec![
            Fact::SameAsControl.because(format!("{delivered} sandboxes each made all of their {DRAWS} draws")),
            Fact::NoEffect.because("no draw of one sandbox was among those of another"),
            Fact::Witness.because("each draw came out in a frame of its own, and the control's were seen to repeat"),
        ];
        Judgement { proof, ..Judgement::new(Verdict::Blocked, Obstacle::OwnDraws) }
    } else if calls.iter().all(was_refused) {
        // No block: the clones may still share the state behind the source, and show it through another.
        Skip::NoRandomSource(obstacle::of(case, case.attempt)).into()
    } else {
        Doubt::TooFewDraws(delivered).into()
    }
}

fn was_refused(call: &CallRecord) -> bool {
    let is_refusal = |outcome| {
        matches!(outcome, Outcome::Failed { errno: libc::ENOENT | libc::EACCES | libc::EPERM | libc::ENOSYS, .. })
    };
    let by_filter = call.status() == Some(Exit::Seccomp.shell_status());
    call.report.draws.is_empty() && (by_filter || call.report.steps.values().any(|step| is_refusal(step.outcome)))
}
