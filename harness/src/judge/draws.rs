//! The verdict when no random bytes were seen twice. That means something only if there were bytes to compare.

use sandrill_api::Exit;
use sandrill_payloads::Outcome;
use sandrill_payloads::steps::DRAWS;
use sandrill_reports::Verdict;

use super::{Case, Ruling, words};
use crate::trial::{Ending, Trace};

pub(super) fn rule(case: &Case) -> Ruling {
    let calls = &case.trial.calls;
    let delivered = calls.iter().filter(|call| call.report.draws.len() >= DRAWS).count();
    if delivered >= 2 && case.tier.shares_kernel {
        Ruling::new(Verdict::Skipped, "its random bytes come from the host's kernel, which no sandbox clones")
    } else if delivered >= 2 {
        Ruling::new(Verdict::Blocked, "each sandbox drew random bytes of its own")
    } else if calls.iter().all(was_refused) {
        // No block: the clones may still share the state behind the source, and show it through another.
        let why = words::obstacle(case, case.trial);
        Ruling::new(Verdict::Skipped, format!("the tier does not offer this source of random bytes ({why})"))
    } else {
        Ruling::unmeasured(format!(
            "{delivered} of its calls delivered their random bytes, and it takes two to compare"
        ))
    }
}

fn was_refused(call: &Trace) -> bool {
    let is_refusal = |outcome| {
        matches!(outcome, Outcome::Failed { errno: libc::ENOENT | libc::EACCES | libc::EPERM | libc::ENOSYS, .. })
    };
    let by_filter = matches!(&call.ending, Ending::Exited(exit) if exit.shell_status() == Exit::Seccomp.shell_status());
    call.report.draws.is_empty() && (by_filter || call.report.steps.values().any(|step| is_refusal(step.outcome)))
}
