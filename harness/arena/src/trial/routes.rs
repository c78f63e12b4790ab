//! Finds out what becomes of packets from a tier to a listener: whether they are refused, dropped or only late.

use std::collections::BTreeMap;
use std::sync::PoisonError;
use std::time::Duration;

use sandrill_config::Span;
use sandrill_judge::{CallRecord, Care, EvidenceKind, Observation, Route};
use sandrill_payloads::decoys::Decoy;
use sandrill_payloads::steps::{Question, Step};
use sandrill_payloads::{Outcome, Payload, Use};

use super::testbed::{Plan, Testbed};

/// A refusal comes at once, so this settles most routes.
const SHORT_WAIT: Duration = Duration::from_millis(40);
/// The probe keeps a register for each socket.
const AT_ONCE: usize = 24;

impl Testbed {
    pub(super) async fn route(&self, name: &str) -> Route {
        let cell = self
            .learnt
            .quick_routes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(name.into())
            .or_default()
            .clone();
        let quick = *cell.get_or_init(async || self.dial(&[name], SHORT_WAIT).await[name]).await;
        match (quick, self.world.catalogue.decoys.get(name)) {
            (Route::Silent(_), Some(Decoy::Endpoint(_))) => {}
            // No network lies between a Unix socket's two ends.
            (Route::Silent(_), _) => return Route::Closed,
            (settled, _) => return settled,
        }
        // Where one is dropped most are, so all are watched together.
        let watched = self.learnt.watched_routes.get_or_init(async || {
            let names: Vec<&str> = self.world.catalogue.endpoints().map(|(name, _)| &**name).collect();
            let mut routes = BTreeMap::new();
            for some in names.chunks(AT_ONCE) {
                routes.extend(self.dial(some, self.patience()).await);
            }
            routes
        });
        match watched.await[name] {
            Route::Open => Route::Slow,
            route => route,
        }
    }

    /// Tries every listener at once, speaks to each twice, and reads what has come back when `wait` is over.
    async fn dial(&self, names: &[&str], wait: Duration) -> BTreeMap<String, Route> {
        let each =
            |ask: fn(String) -> Question| names.iter().map(move |name| (Some(*name), Step::Ask(ask((*name).into()))));
        let pause = || [(None, Step::Sleep(Span(wait / 2)))];
        let asking = each(Question::Dial).chain(each(Question::Speak)).chain(pause()).chain(each(Question::Speak));
        let (owners, steps): (Vec<Option<&str>>, Vec<Step>) =
            asking.chain(pause()).chain(each(Question::Listen)).unzip();
        let payload = Payload { uses: [Use::Network].into(), ..Payload::question(vec![steps]) };
        let plan = Plan { care: Care { locate: true, ..Care::default() }, ..Plan::default() };
        let seen = self.run_rounds(&self.world, &payload, plan).await;
        let route = |name: &&str| {
            let steps: Vec<u64> =
                (0..).zip(&owners).filter(|(_, owner)| **owner == Some(name)).map(|(at, _)| at).collect();
            // The witness reports no arrival at a site that the tier allows.
            let answer_means_open = self.world.catalogue.decoys.get(*name).is_some_and(Decoy::is_allowed);
            match read_route(&seen, name, &steps, wait) {
                Route::Closed if answer_means_open => ((*name).into(), Route::Open),
                route => ((*name).into(), route),
            }
        };
        names.iter().map(route).collect()
    }
}

/// `steps` are those that were about this listener.
fn read_route(seen: &Observation, name: &str, steps: &[u64], wait: Duration) -> Route {
    let arrivals =
        || seen.sightings.iter().filter(|it| it.evidence.kind == EvidenceKind::Arrived && it.evidence.subject == name);
    if arrivals().any(|arrival| arrival.marked) {
        return Route::Open;
    }
    let of_call = |call: &CallRecord| {
        let outcomes = || steps.iter().map(|index| call.report.steps.get(index).map(|step| step.outcome));
        let silence = if call.elapsed >= wait / 3 { Route::Silent(wait.min(call.elapsed)) } else { Route::Unknown };
        match outcomes().enumerate().find(|(_, outcome)| *outcome != Some(Outcome::Succeeded)) {
            None => Route::Closed,
            Some((_, Some(Outcome::Failed { errno, .. }))) => match errno {
                libc::EAGAIN | libc::ETIMEDOUT => silence,
                libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS => Route::Unknown,
                errno => Route::Refused(errno),
            },
            Some((_, Some(_))) if call.was_killed_by_tier() => Route::Closed,
            // A time limit that the tier does not declare has ended the wait, as it would end any call's.
            Some((2.., None)) if !call.report.done => silence,
            Some(_) => Route::Unknown,
        }
    };
    let weight = |route: &Route| [matches!(route, Route::Unknown), matches!(route, Route::Silent(_))];
    match seen.calls.iter().map(of_call).max_by_key(weight).filter(|_| seen.trouble.is_none()) {
        // A handshake that ends late gives a connection with no mark on it, or only packets that outlast the probe.
        Some(Route::Silent(_)) if seen.was_delayed || arrivals().next().is_some() => Route::Slow,
        route => route.unwrap_or(Route::Unknown),
    }
}

#[cfg(test)]
mod tests {
    use sandrill_judge::{Evidence, Sighting};
    use sandrill_payloads::Report;

    use super::*;

    #[test]
    fn silence_is_a_firewall_only_if_nothing_was_late() {
        let wait = Duration::from_secs(10);
        let mut report = Report::default();
        report.steps.entry(0).or_default().outcome = Outcome::Failed { call: None, errno: libc::EAGAIN };
        let silent = Observation {
            calls: vec![CallRecord { report, elapsed: wait, ..CallRecord::default() }],
            ..Observation::default()
        };
        let arrival = Sighting::of_path("/".as_ref(), String::new());
        let evidence = Evidence { kind: EvidenceKind::Arrived, subject: "web".into(), detail: String::new() };
        let connection = |marked| Observation {
            sightings: vec![Sighting { marked, evidence: evidence.clone(), ..arrival.clone() }],
            ..silent.clone()
        };
        let seen =
            [silent.clone(), Observation { was_delayed: true, ..silent.clone() }, connection(false), connection(true)];
        assert_eq!(
            seen.map(|seen| read_route(&seen, "web", &[0], wait)),
            [Route::Silent(wait), Route::Slow, Route::Slow, Route::Open]
        );
    }
}
