//! One call's way: checked, queued, given a sandbox, logged, run, logged again, and answered.

use std::sync::Arc;
use std::time::Instant;

use sandrill_api::{Error, Event, EventKind, Execution, Exit, Layer, Limit};
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_tier::tools::template::Job;
use serde_json::json;
use tokio::sync::{OwnedMutexGuard, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::account::{Account, call_event, is_refusal, millis, own_event};
use super::audit::{self, Record, hash};
use super::journal::Progress;
use super::registry::Tool;
use super::sealed::Sealed;
use super::session::{HeldSandbox, MAX_SESSIONS};
use super::shared::Shared;
use super::{Client, Ending, Fallback, Reply, Request, SessionState};
use crate::events::{EventData, Span, Trace, stamp};
use crate::route::{PassedOver, Term, route};

/// Of a call's arguments, as JSON.
const MAX_PAYLOAD: usize = 1 << 20;
const MAX_TASK_ID: usize = 200;

/// Why a call ended. `rule` is for the logs, which must not have `reason`.
struct End {
    ending: Ending,
    rule: Option<String>,
    reason: String,
    retry: bool,
}

fn end(ending: Ending, rule: &str, reason: impl Into<String>) -> End {
    let retry = matches!(ending, Ending::Busy | Ending::Unavailable | Ending::Failed);
    End { ending, rule: Some(rule.into()).filter(|rule: &String| !rule.is_empty()), reason: reason.into(), retry }
}

struct Way<'a> {
    shared: &'a Arc<Shared>,
    span: Arc<Span>,
    since: Instant,
    record: Record,
    /// The tier that it is counted under: its tool's own, until it has a sandbox.
    tier: String,
    /// Held until the call is logged, so that closing waits for that.
    admission: Option<SemaphorePermit<'a>>,
    account: Option<Arc<Account>>,
    session: Option<SessionState>,
    is_page: bool,
}

/// A call that has its turn and its sandbox.
struct Ready<'a> {
    tool: Arc<Tool>,
    job: Job,
    held: HeldSandbox,
    place: usize,
    slot: Option<OwnedMutexGuard<Option<HeldSandbox>>>,
    _turn: SemaphorePermit<'a>,
}

pub async fn answer(client: Client, mut request: Request, cancel: CancellationToken) -> Reply {
    let (shared, since) = (&client.shared, Instant::now());
    let trace = Trace::continuing(request.traceparent.as_deref(), request.tracestate.as_deref());
    let span = Span::begin(trace, request.task_id.take().map(|id| id.chars().take(MAX_TASK_ID).collect()));
    request.arguments.sort_all_objects();
    let payload = json!([request.tool, request.arguments]).to_string();
    let record = Record::new(&span, hash(payload.as_bytes()));
    let mut way = Way {
        shared,
        span,
        since,
        record,
        tier: String::new(),
        admission: None,
        account: None,
        session: None,
        is_page: false,
    };
    let cancelled = || End { retry: shared.closing.is_cancelled(), ..end(Ending::Cancelled, "", "it was cancelled") };
    let ready = tokio::select! {
        biased;
        () = cancel.cancelled() => Err(cancelled()),
        ready = way.prepare(&client, &request, payload.len()) => ready,
    };
    let ended = match ready {
        Ok(ready) => way.run(ready, &request, &cancel).await.unwrap_or_else(cancelled),
        Err(ended) => ended,
    };
    way.finish(ended)
}

impl<'a> Way<'a> {
    async fn prepare(&mut self, client: &Client, request: &Request, size: usize) -> Result<Ready<'a>, End> {
        let (shared, invalid) = (self.shared, |why: Diagnostic| end(Ending::Invalid, "tool.arguments", why.one_line()));
        let registry = shared.registry().await;
        if let Some(tool) = registry.tools.get(&request.tool) {
            (self.record.tool, self.tier) = (Some(request.tool.clone()), tool.chain[0].name.clone());
        }
        if size > MAX_PAYLOAD {
            return Err(invalid(diagnostic!("the arguments are larger than 1 MiB")));
        }
        let (.., session) = registry.resolve(&request.tool, &request.arguments).map_err(invalid)?;
        drop(registry);
        let full = |_| end(Ending::Busy, "serve.queue", format!("the queue of {} is full", shared.options.queue));
        self.admission = Some(shared.admitted.try_acquire().map_err(full)?);
        shared.note(&self.record, || Progress::Queued);
        let crowded = || end(Ending::Busy, "serve.sessions", format!("all {MAX_SESSIONS} sessions are in use"));
        let slot = session.map(|name| shared.sessions.slot(&client.identity, &request.tool, name).ok_or_else(crowded));
        let mut slot = match slot.transpose()? {
            Some(slot) => Some(slot.lock_owned().await),
            None => None,
        };
        let _turn = shared.turns.acquire().await.expect("it is never closed");
        self.record.queued_ms = millis(self.since.elapsed());
        // Again, since the policy may have changed while it waited.
        let (tool, job, _) = shared.registry().await.resolve(&request.tool, &request.arguments).map_err(invalid)?;
        let earlier = slot.as_mut().and_then(|slot| slot.take());
        let (place, held) = match earlier.map(|held| (held.place_in(&tool).filter(|_| held.suits(&job)), held)) {
            Some((Some(place), held)) => {
                let why = || "the session began after it had failed".into();
                let before = tool.chain[..place].iter().map(|lane| Fallback { tier: lane.name.clone(), why: why() });
                (self.record.fell_back_from, self.session) = (before.collect(), Some(SessionState::Kept));
                (place, held)
            }
            stale => {
                if let Some((_, held)) = stale {
                    held.end(&shared.monitoring).await;
                }
                let begun =
                    self.begin(client, &tool, &job, if slot.is_some() { Term::Session } else { Term::Call }).await?;
                self.session = slot.as_ref().map(|_| SessionState::New);
                begun
            }
        };
        Ok(Ready { tool, job, held, place, slot, _turn })
    }

    async fn begin(
        &mut self,
        client: &Client,
        tool: &Tool,
        job: &Job,
        term: Term,
    ) -> Result<(usize, HeldSandbox), End> {
        let mut failed: Vec<PassedOver> = Vec::new();
        let Shared { options, hosts, .. } = &**self.shared;
        let own = options.workspace_per_client.then(|| client.workspace.lanes(&tool.chain, hosts, &options.workspace));
        let no_folder =
            |error| end(Ending::Unavailable, "serve.workspace", format!("no workspace could be made: {error}"));
        let own = own.transpose().map_err(no_folder)?;
        let Some((place, taken)) = route(own.as_ref().unwrap_or(&tool.chain), term, |passed| failed.push(passed)).await
        else {
            let whys: Vec<String> =
                failed.iter().map(|it| format!("tier `{}` did not start: {}", it.tier, it.why)).collect();
            return Err(end(Ending::Unavailable, "tool.sandbox_tier", whys.join("; ")));
        };
        let name = &tool.chain[place].name;
        for PassedOver { tier, why, took } in failed {
            let mut what =
                own_event(&tier, ["fallback", "start", "fell-back", "high"], json!({ "to": name, "why": why }));
            what.latency_ms = Some(millis(took));
            self.shared.monitoring.events.emit(&self.span, what);
            self.shared.monitoring.metrics.fell_back(&tier);
            self.record.fell_back_from.push(Fallback { tier, why });
        }
        self.shared.monitoring.metrics.started(name, taken.is_warm, taken.startup);
        (self.record.warm, self.record.startup_ms) = (Some(taken.is_warm), Some(millis(taken.startup)));
        let held = HeldSandbox::new(tool, place, taken, job, self.span.clone());
        Ok((place, held.map_err(|error| end(Ending::Unavailable, "tool.sandbox_tier", error.to_string()))?))
    }

    /// There is no end if it was cancelled.
    async fn run(&mut self, ready: Ready<'a>, request: &Request, cancel: &CancellationToken) -> Option<End> {
        let Ready { tool, job, mut held, place, slot, _turn } = ready;
        (self.tier, self.is_page) = (held.lane.name.clone(), matches!(job, Job::Page(_)));
        (self.record.tier, self.record.configuration_digest) =
            (Some(self.tier.clone()), Some(tool.terms[place].digest.clone()));
        self.record.session = slot.as_ref().map(|_| held.first.id.clone());
        let sealed =
            (!tool.recipients.is_empty()).then(|| Sealed { arguments: request.arguments.clone(), job: job.clone() });
        let logged = sealed.map(|sealed| sealed.seal(&tool.recipients)).transpose();
        self.shared.note(&self.record, || Progress::Running);
        let logged = logged.and_then(|payload| self.shared.audit.append(&Record { payload, ..self.record.clone() }));
        let (ended, can_go_on) = match logged {
            Err(error) => {
                (Some(end(Ending::Unavailable, "serve.audit", format!("it could not be logged: {error}"))), true)
            }
            Ok(()) => {
                let executed = self.execute(&tool, place, &mut held, job, cancel).await;
                // A limit ends a browser, and may end a guest.
                let is_whole = matches!(
                    &executed,
                    Some(Ok(Execution { exit: Exit::Code(_) | Exit::ReadOnly(_) | Exit::Signal(_), .. }))
                );
                (executed.map(|executed| self.explain(executed)), is_whole && held.can_go_on())
            }
        };
        match slot {
            Some(mut slot) if can_go_on => *slot = Some(held),
            _ => {
                self.session = self.session.map(|_| SessionState::Ended);
                self.record.leaked = held.end(&self.shared.monitoring).await;
            }
        }
        ended
    }

    async fn execute(
        &mut self,
        tool: &Tool,
        place: usize,
        held: &mut HeldSandbox,
        job: Job,
        cancel: &CancellationToken,
    ) -> Option<Result<Execution, Error>> {
        let account = Account::new(self.shared.monitoring.clone(), self.span.clone(), self.tier.clone(), self.since);
        let (account, meter) = (&*self.account.insert(Arc::new(account)), held.meter.clone());
        let (before, mut period) = (meter.usage(), tool.sample_every);
        let mut running = std::pin::pin!(held.run(job, tool.terms[place].wall_time, account));
        let executed = loop {
            tokio::select! {
                executed = &mut running => break Some(executed),
                () = cancel.cancelled() => break None,
                () = tokio::time::sleep(period) => period *= if account.sample(before, meter.usage()) { 2 } else { 1 },
            }
        };
        account.sample(before, meter.usage());
        executed
    }

    fn explain(&mut self, executed: Result<Execution, Error>) -> End {
        let Execution { exit, cpu_time, peak_memory, .. } = match executed {
            Ok(execution) => execution,
            Err(Error::Exec { source, .. }) if source.raw_os_error() == Some(libc::E2BIG) => {
                return end(Ending::Invalid, "tool.arguments", "an argument is too long for a word of a command");
            }
            Err(error @ Error::Exec { .. }) => {
                return End { retry: false, ..end(Ending::Unavailable, "tool.command", error.to_string()) };
            }
            Err(error) => return end(Ending::Failed, "", format!("the sandbox failed: {error}")),
        };
        (self.record.cpu_ms, self.record.peak_memory) = (millis(cpu_time), peak_memory);
        self.record.status = Some(exit.shell_status());
        let (ending, rule) = match exit {
            Exit::Code(_) | Exit::ReadOnly(_) => (Ending::Exited, String::new()),
            Exit::Signal(_) => (Ending::Signalled, String::new()),
            Exit::Limit(limit) => (Ending::Limit, format!("limits.{limit}")),
            Exit::Seccomp => (Ending::Forbidden, "syscalls.on_refusal".into()),
            Exit::Machine(_) | Exit::Unknown => (Ending::Failed, String::new()),
        };
        end(ending, &rule, exit.to_string())
    }

    fn finish(mut self, mut ended: End) -> Reply {
        let (record, mut output, mut refusals) = (&mut self.record, [String::new(), String::new()], Vec::new());
        let mut truncated = ended.rule == Some(format!("limits.{}", Limit::Output));
        let mut was_refused = matches!(ended.ending, Ending::Busy);
        if let Some(account) = &self.account {
            account.settle();
            let heard = account.heard();
            output = heard.output.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into());
            (refusals, truncated) = (heard.refusals(), truncated || heard.is_truncated);
            // Chromium tries a netlink socket at each start, and most pages have text that is cut from its view.
            let is_usual = |event: &Event| {
                event.kind == EventKind::Cut
                    || self.is_page && (event.layer, event.kind) == (Layer::Seccomp, EventKind::Refused)
            };
            was_refused = heard.events().any(|event| is_refusal(event.kind) && !is_usual(event));
            (record.events, record.usage) = (heard.entries(), heard.samples.clone());
            record.peak_memory = record.peak_memory.max(heard.peak_memory);
        }
        if let Some(last) = record.usage.last() {
            (record.cpu_ms, record.network_bytes) = (record.cpu_ms.max(last.cpu_ms), last.network_bytes);
        }
        (record.stage, record.ending, record.rule) = (audit::Stage::Ended, Some(ended.ending), ended.rule.clone());
        (record.timestamp, record.duration_ms) = (stamp(jiff::Timestamp::now()), millis(self.since.elapsed()));
        let is_accepted = self.admission.is_some();
        if is_accepted {
            self.shared.note(record, || Progress::Ended { log_length: self.shared.audit.length() });
        }
        if let Err(error) = self.shared.audit.append(record) {
            (self.shared.options.notify)(&format!("the audit log cannot be written: {error}"));
            if self.account.is_some() {
                let reason = format!("it ran, but its end could not be logged, so its output is withheld: {error}");
                (ended, output) = (end(Ending::Failed, "serve.audit", reason), Default::default());
            }
        }
        if is_accepted {
            self.shared.journal.get().inspect(|journal| journal.remove(record));
        }
        record.rule.clone_from(&ended.rule);
        let what = EventData { latency_ms: Some(record.duration_ms), ..call_event(&self.tier, record, ended.ending) };
        let has_failed = !matches!(ended.ending, Ending::Exited | Ending::Cancelled);
        self.shared.monitoring.events.end(&self.span, what, has_failed);
        self.shared.monitoring.metrics.answered(&self.tier, ended.ending, was_refused);
        let (Record { request_id, payload_hash, status, tier, fell_back_from, .. }, [stdout, stderr]) =
            (self.record, output);
        let (End { ending, reason, retry, .. }, session) = (ended, self.session);
        Reply {
            request_id,
            payload_hash,
            ending,
            reason,
            retry,
            status,
            stdout,
            stderr,
            truncated,
            tier,
            fell_back_from,
            refusals,
            session,
        }
    }
}
