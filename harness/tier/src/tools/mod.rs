//! The tool registry of `sandrill.yaml`: what each tool runs, and in which tiers.

pub mod template;

use std::path::Path;

use sandrill_backends::shape::Shape;
use sandrill_config::{Diagnostic, Problem, Span, diagnostic, words_or_map};
use sandrill_policy::layers::{Entry, Stack};
use sandrill_policy::{LimitsFile, Policy};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::{Config, Tier, TierSpec, Words};

/// How many sandboxes wait in each tier, unless `serve` is told otherwise.
pub const WARM: usize = 2;
/// Of each stream of a call, `serve` passes on this much.
pub const MAX_REPLY: usize = 1 << 20;
pub const NO_GPU: &str = "no tier gives a call a GPU, since its driver would be within the call's reach";

/// One tool for an agent. It has a `command`, a `page` or a `notebook`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSpec {
    /// What the agent is told of it.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub arguments: Shape,
    /// A program and its words. The word `{NAME}` stands for that argument.
    pub command: Option<Words>,
    /// The command's standard input: a text, or `{NAME}`.
    pub stdin: Option<String>,
    /// An address to open and read: `{NAME}`, or an address with `{NAME}` after its host.
    pub page: Option<String>,
    /// An interpreter that runs the argument `code`, and keeps its variables from call to call.
    pub notebook: Option<Notebook>,
    /// Whether a client's calls share one sandbox.
    pub session: bool,
    /// The default is `jail`, and for a page `rbi`.
    pub sandbox_tier: Option<String>,
    /// They replace a built-in default, and only tighten a limit that the tier or its policy states.
    pub limits: LimitsFile,
    /// The tiers to try in order, when the one before cannot make a sandbox.
    pub fallback: Vec<Fallback>,
    pub audit_contract: AuditContract,
    /// Always refused.
    #[schemars(skip)]
    gpu: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Notebook {
    Python,
}

/// What the audit log keeps of each call, besides what it always keeps.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuditContract {
    /// Public keys of age. With one or more, the payload itself is kept, encrypted.
    pub encrypt_to: Vec<String>,
    /// How often CPU, memory and network are read. The default is 100ms.
    pub sample_every: Option<Span>,
}

/// A tier's name, or that with limits.
#[derive(Clone, Debug, JsonSchema)]
pub struct Fallback(#[schemars(schema_with = "name_or_step")] Step);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Step {
    #[serde(alias = "tier")]
    sandbox_tier: String,
    /// These may only tighten the tool's.
    #[serde(default)]
    limits: LimitsFile,
}

fn name_or_step(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "anyOf": [{ "type": "string" }, Step::json_schema(generator)] })
}

impl<'de> Deserialize<'de> for Fallback {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let named = |words: Vec<String>| Step { sandbox_tier: words.join(" "), limits: LimitsFile::default() };
        words_or_map(from, "a tier", &["sandbox_tier", "tier", "limits"], named).map(Self)
    }
}

/// A problem with a key of the tool of this name.
pub fn problem(config: &Config, tool: &str, key: &str, message: Diagnostic) -> Problem {
    config.problem(&["tools", tool, key], message.clone()).unwrap_or_else(|| Problem::new(tool, message))
}

/// A tool's limits in a tier. They replace a built-in default, and only tighten what the user has written for the tier.
fn within(own: &LimitsFile, tier: &TierSpec, folder: &Path) -> Result<LimitsFile, Problem> {
    let stack = Stack::open(Policy::default(), &tier.policy, folder)?;
    let mut written = stack.policy.limits.clone();
    written.0.retain(|limit, _| stack.origin(|entry| matches!(entry, Entry::Limit(own, _) if own == limit)).is_some());
    tier.limits.apply(&mut written);
    let (mut limits, mut wanted) = (own.or(&tier.limits), written.clone());
    own.apply(&mut wanted);
    for (limit, most) in written.0.into_iter().filter(|(limit, most)| wanted.get(*limit).is_none_or(|it| it > *most)) {
        limits.set(limit, most);
    }
    Ok(limits)
}

impl ToolSpec {
    /// Whether its calls can run in this tier.
    pub fn suits(&self, tier: &Tier) -> Result<(), Diagnostic> {
        let unfit = match (tier.is_browser, self.page.is_some()) {
            (true, false) => Some(diagnostic!("is a browser", "give the tool a `page`, or another tier")),
            (false, true) => Some(diagnostic!("opens no pages", "use `rbi`")),
            _ => (tier.kind == crate::Kind::None)
                .then_some(diagnostic!("is no sandbox", "name a real one, such as `jail`")),
        };
        unfit.map_or(Ok(()), |why| Err(Diagnostic { what: format!("tier `{}` {}", tier.name, why.what), ..why }))
    }

    /// Its own tier, and then its fallbacks.
    pub fn tiers(&self) -> impl Iterator<Item = &str> {
        let first = self.sandbox_tier.as_deref().unwrap_or(if self.page.is_some() { "rbi" } else { "jail" });
        std::iter::once(first).chain(self.fallback.iter().map(|Fallback(step)| &*step.sandbox_tier)).map(str::trim)
    }

    /// Those tiers, each with its name and with the tool's limits.
    pub fn chain(&self, name: &str, config: &Config) -> Result<Vec<(String, TierSpec)>, Problem> {
        let fail = |key: &str, message: Diagnostic| problem(config, name, key, message);
        let is_no = |word: &String| ["false", "no", "off", "none", "0"].iter().any(|no| word.eq_ignore_ascii_case(no));
        if self.gpu.as_ref().is_some_and(|word| !is_no(word)) {
            return Err(fail("gpu", diagnostic!("{NO_GPU}", "remove `gpu`, and run that work outside sandrill")));
        }
        let own = self.limits.to_limits();
        for Fallback(step) in &self.fallback {
            let theirs = step.limits.or(&self.limits).to_limits();
            let looser = own.0.iter().find(|(limit, most)| theirs.get(**limit).is_none_or(|amount| amount > **most));
            if let Some((limit, most)) = looser {
                let (tier, most) = (&step.sandbox_tier, limit.show(*most));
                return Err(fail(
                    "fallback",
                    diagnostic!("`{tier}` loosens the tool's `{limit}`", "give at most {most}"),
                ));
            }
        }
        let rest = self.fallback.iter().map(|Fallback(step)| ("fallback", step.limits.or(&self.limits)));
        let link = |((key, limits), tier): ((&str, LimitsFile), &str)| {
            let (tier, spec) = config.tier(tier).map_err(|message| fail(key, message))?;
            if spec.base.as_ref().is_some_and(|base| base.eq_ignore_ascii_case("none")) {
                return Err(fail(key, diagnostic!("tier `{tier}` is no sandbox", "name a real one, such as `jail`")));
            }
            Ok((tier, TierSpec { limits: within(&limits, &spec, &config.folder)?, tool: Some(name.into()), ..spec }))
        };
        std::iter::once(("sandbox_tier", self.limits.clone())).chain(rest).zip(self.tiers()).map(link).collect()
    }
}
