//! One payload of a run: what was tried, the evidence, the cause and the fix.

use sandrill_api::document::unknown;

use crate::Run;
use crate::summary::Page;

/// The error is a message, with its hint on a second line.
pub fn explain(run: &Run, id: &str, tiers: &[String]) -> Result<String, String> {
    let payload = run.payloads.iter().find(|payload| payload.id.eq_ignore_ascii_case(id));
    let payload = payload.ok_or_else(|| unknown("payload", id, run.payloads.iter().map(|payload| &*payload.id)))?;
    if let Some(name) = tiers.iter().find(|name| !run.tiers.iter().any(|tier| tier.name == **name)) {
        return Err(unknown("tier", name, run.tiers.iter().map(|tier| &*tier.name)));
    }
    let mut page = Page::default();
    page.item("", &format!("{} ({}): {}", payload.id, payload.severity, payload.purpose));
    if !payload.references.is_empty() {
        page.item("references: ", &payload.references.join(", "));
    }
    for tier in run.tiers.iter().filter(|tier| tiers.is_empty() || tiers.contains(&tier.name)) {
        page.line("");
        let Some(result) = run.results.iter().find(|result| result.tier == tier.name && result.payload == payload.id)
        else {
            page.line(&format!("{}: no result", tier.name));
            continue;
        };
        page.line(&format!("{}: {}{}", tier.name, result.verdict, if result.accepted { " (accepted)" } else { "" }));
        page.item("  cause     ", &result.cause);
        result.evidence.iter().for_each(|evidence| page.item("  evidence  ", &evidence.detail));
        result.screenshot.iter().for_each(|path| page.item("  picture   ", path));
        result.control.iter().for_each(|control| page.item("  control   ", control));
        result.trace.iter().for_each(|line| page.item("  trace     ", line));
        result.events.iter().for_each(|event| page.item("  event     ", &event.to_string()));
        if let Some(acceptance) = &result.acceptance {
            let parts = [("owner", &acceptance.owner), ("ticket", &acceptance.ticket), ("until", &acceptance.expires)];
            let parts: String =
                parts.iter().filter_map(|(key, value)| Some(format!("; {key} {}", value.as_ref()?))).collect();
            page.item(
                if result.accepted { "  accepted  " } else { "  expired   " },
                &format!("{}{parts}", acceptance.reason),
            );
        }
        if result.verdict.is_finding() {
            page.item("  fix       ", &payload.fix);
        }
    }
    page.line("");
    page.line("What was tried:");
    payload.source.lines().for_each(|line| page.line(&format!("  {line}")));
    Ok(page.0)
}
