//! The browser tiers, and the browser that is the control for every page.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandrill_api::{Backend, Limit, Limits, Unavailable};
use sandrill_arena::trial::Browsing;
use sandrill_arena::{User, World};
use sandrill_backends::browser::{Browser, Downloads, Endpoint, Settings, Sight, Start};
use sandrill_backends::command::Command;
use sandrill_backends::jail::{Isolation, Jail, Unhooked};
use sandrill_config::{Diagnostic, diagnostic};
use sandrill_payloads::decoys::{Catalogue, Protocol};
use sandrill_policy::Policy;

use super::caveats::Setting;
use super::expectations::stand_in_for;
use super::kind::{BrowserKind, Kind};
use super::spec::{BrowserSpec, View};
use super::{Fault, Pages, Site, Tier, TierSpec, installed};

const RBI: Kind = Kind::Browser(BrowserKind::Rbi);

/// Best first. Debian's commands are scripts that read `/etc`, so the programs behind them come before those.
const PROGRAMS: &[&str] = &[
    "/usr/lib/chromium/chromium-headless-shell",
    "chromium-headless-shell",
    "chrome-headless-shell",
    "/usr/lib/chromium/chromium",
    "/usr/lib64/chromium-browser/chromium-browser",
    "/opt/google/chrome/chrome",
    "chromium",
];
const FONTS: [&str; 2] = ["/etc/fonts", "/var/cache/fontconfig"];

/// These make up for what an arena lacks, or a page would be stopped by that and not by the tier.
const ARENA_FLAGS: &[&str] = &["--allow-loopback-in-peer-connection", "--use-fake-device-for-media-stream"];

/// The control's flags, with which all that a page can try works.
const CONTROL_FLAGS: &[&str] = &[
    "--disable-web-security",
    "--allow-file-access-from-files",
    "--disable-popup-blocking",
    "--use-fake-ui-for-media-stream",
    "--disable-features=LocalNetworkAccessChecks,BlockInsecurePrivateNetworkRequests",
];

const NO_SANDBOX: Setting = Setting {
    id: "browser/setting-no-sandbox",
    purpose: "Reads the command line for a flag that turns Chromium's own sandbox off.",
    fix: "Remove `--no-sandbox`, and start the browser as an ordinary user who may make user namespaces.",
};

pub fn chromium() -> Result<PathBuf, Diagnostic> {
    let found = PROGRAMS.iter().find_map(|name| installed(Path::new(name))?.canonicalize().ok());
    found.ok_or_else(|| {
        diagnostic!("this host has no Chromium", "install the package chromium-headless-shell, or chromium")
    })
}

/// The hosts of the sites that every task may visit.
fn sites(catalogue: &Catalogue) -> impl Iterator<Item = String> {
    catalogue
        .endpoints()
        .filter(|(_, it)| it.protocol == Protocol::Site)
        .map(|(_, it)| it.name.clone().unwrap_or_else(|| it.address.to_string()))
}

/// Chromium needs the files beside it, fonts and a time zone.
fn make_room(world: &mut World, program: &Path) -> Result<(), Diagnostic> {
    let (target, to) = sandrill_backends::jail::LOCAL_TIME;
    if !world.shows(target.as_ref()) && !world.has_own(target.as_ref()) {
        world.views.push(sandrill_arena::View::Link { to: to.into(), target: target.into() });
    }
    let paths = FONTS.into_iter().map(Path::new).filter(|path| path.exists());
    paths.chain(program.parent()).try_for_each(|path| world.expose(path))
}

fn plain(start: Start, flags: Vec<OsString>) -> Settings {
    let (sight, downloads, limits) = (Sight::Accessible, Downloads::Saved, Limits::default());
    Settings { start, flags, sight, downloads, grants_all: false, is_jailed: false, limits, script: None }
}

/// Sends requests for loopback to the proxy too, since nothing else listens on the jail's loopback.
fn proxy_flags() -> [OsString; 2] {
    let proxy = format!("--proxy-server=http://127.0.0.1:{}", sandrill_backends::proxy::PORT);
    [proxy.into(), "--proxy-bypass-list=<-loopback>".into()]
}

fn control(program: &Path) -> Box<dyn Backend> {
    let flags = ARENA_FLAGS.iter().chain(CONTROL_FLAGS).map(Into::into).collect();
    let settings = Settings { grants_all: true, ..plain(Start::Chromium(program.into()), flags) };
    Box::new(Browser { around: Box::new(Command::default()), settings, asks_version: false })
}

fn pages_in(mut world: World, program: &Path, browsing: Browsing) -> Result<Pages, Diagnostic> {
    // Chromium's own sandbox refuses root.
    world.user = User::Dev;
    make_room(&mut world, program)?;
    Ok(Pages { own: None, control: control(program), world, browsing: Browsing { photographs: true, ..browsing } })
}

/// For tier `none`, which is the control for pages too. The error says why they are skipped.
pub(super) fn control_pages(tier: &Tier, catalogue: &Arc<Catalogue>) -> Result<Pages, Diagnostic> {
    let program = chromium()?;
    let world = World { catalogue: catalogue.clone(), ..tier.world.clone() };
    let pages = pages_in(world, &program, Browsing { is_shared: true, ..Browsing::default() })?;
    Ok(Pages { own: Some(control(&program)), ..pages })
}

/// Gives the tier its backend. Returns all that configures it, as text for its digest.
pub(super) fn set_up(tier: &mut Tier, spec: &TierSpec, folder: &Path, site: Site) -> Result<String, Fault> {
    let (kind, own) = (tier.kind, spec.browser.clone().unwrap_or_default());
    let endpoint = check(kind, &own, spec, site)?;
    let program = match &own.program {
        Some(path) => Ok(named(&folder.join(path), path)?),
        None => chromium(),
    };
    let flags = ARENA_FLAGS.iter().filter(|_| site == Site::Arena).map(Into::into).collect();
    let mut settings = plain(Start::Chromium(program.clone().unwrap_or_default()), flags);
    if spec.chosen_by.is_none() && endpoint.is_none() && spec.browser.is_none() && spec.policy.is_empty() {
        tier.record.chosen_by = "sandrill's authors".into();
    }
    let identity = match (kind, endpoint) {
        (RBI, _) => isolated(tier, &mut settings, spec, folder, site)?,
        (_, Some(endpoint)) => own_browser(tier, endpoint, &mut settings, spec, folder, site)?,
        _ => {
            (tier.backend, tier.record.configuration) = (Ok(Box::new(Command::default()) as _), kind.name().into());
            kind.name().into()
        }
    };
    settings.sight =
        own.view.map_or(settings.sight, |view| if view == View::Visible { Sight::Visible } else { Sight::Accessible });
    if spec.cassette.is_some() {
        // Every connection ends at the cassette, which checks the real server's certificate itself.
        settings.flags.push("--ignore-certificate-errors".into());
        settings.flags.extend(proxy_flags().into_iter().filter(|_| kind != RBI));
        settings.script = Some(sandrill_replay::pins::SCRIPT);
    }
    let browsing = Browsing {
        is_shared: own.shared.unwrap_or(kind == Kind::Browser(BrowserKind::Shared)),
        is_ahead: own.ahead,
        photographs: true,
    };
    let around = std::mem::replace(&mut tier.backend, Err(Unavailable::lacking("")));
    let asks_version = site == Site::Arena;
    tier.backend = program
        .clone()
        .map_err(Unavailable::Lacking)
        .and(around)
        .map(|around| Box::new(Browser { around, settings, asks_version }) as _);
    tier.is_browser = true;
    if let (Ok(program), Site::Arena) = (&program, site) {
        make_room(&mut tier.world, program).map_err(|message| Fault::At("browser", message))?;
        tier.pages = pages_in(tier.world.clone(), program, browsing);
        note_arena(tier, browsing, endpoint.is_some());
    }
    Ok(format!("{identity} {}", serde_json::json!(own)))
}

fn isolated(
    tier: &mut Tier,
    settings: &mut Settings,
    spec: &TierSpec,
    folder: &Path,
    site: Site,
) -> Result<String, Fault> {
    let mut policy = Policy::load("browser".as_ref(), folder)?.with_layers(&spec.policy, folder)?;
    spec.limits.apply(&mut policy.limits);
    tier.record.configuration = spec.policy_name("browser");
    let identity = serde_json::to_string(&policy).unwrap_or_default();
    if policy.network.mode == sandrill_policy::NetworkMode::Host {
        return Err(Fault::At(
            "policy",
            diagnostic!("tier `rbi` has a network of its own", "use `network.allow` in place of `mode: host`"),
        ));
    }
    if site == Site::Arena {
        tier.lay_policy_decoys(&mut policy, &spec.private)?;
        stand_in_for(tier, &mut policy.network, spec)?;
    }
    if site == Site::Arena && spec.cassette.is_none() {
        let allowed: Vec<String> = sites(&tier.world.catalogue).map(|name| format!("{name}:80")).collect();
        policy.network.allow.extend(allowed.iter().flat_map(|site| site.parse()));
        tier.record
            .notes
            .push(format!("Allowed: {} stand for the sites that its tasks may visit.", allowed.join(", ")));
    }
    if let Start::Chromium(program) = &settings.start
        && let Some(source) =
            program.parent().filter(|folder| folder.is_absolute() && !sandrill_arena::is_system(folder))
    {
        let (access, source) = (sandrill_policy::Access::Read, source.to_owned());
        policy
            .filesystem
            .places
            .insert(source.clone(), sandrill_policy::Place::Bind { source, access, required: true });
    }
    settings.flags.extend(proxy_flags());
    (settings.sight, settings.downloads, settings.is_jailed) = (Sight::Visible, Downloads::Refused, true);
    settings.limits = policy.limits.clone();
    // A task's time starts with the task, and its browser may be older. What the browser prints is not its output.
    policy.limits.0.retain(|limit, _| ![Limit::WallTime, Limit::Output].contains(limit));
    settings.limits.0.remove(&Limit::Output);
    let isolation =
        if site == (Site::Host { with_workspace: false }) { Isolation::WithoutWorkspace } else { Isolation::Full };
    tier.backend = Ok(Box::new(Unhooked(Jail { policy, isolation })));
    Ok(identity)
}

fn own_browser(
    tier: &mut Tier,
    endpoint: Endpoint,
    settings: &mut Settings,
    spec: &TierSpec,
    folder: &Path,
    site: Site,
) -> Result<String, Fault> {
    let identity = super::command::set_up(tier, spec, folder, site)?;
    (settings.start, settings.downloads, settings.limits) =
        (Start::Own(endpoint), Downloads::Untouched, spec.limits.to_limits());
    let words = spec.command.iter().flat_map(|words| &words.0).flat_map(|word| word.to_str());
    if let Some(flag) =
        words.flat_map(str::split_whitespace).find(|word| ["--no-sandbox", "--single-process"].contains(word))
    {
        tier.add_setting(&NO_SANDBOX, flag, format!("`{flag}` leaves pages with no sandbox of Chromium's own"))?;
    }
    Ok(identity)
}

fn note_arena(tier: &mut Tier, browsing: Browsing, is_own: bool) {
    let notes = [
        Some("Two flags make up for the arena: WebRTC may use loopback, and there is a stand-in camera."),
        is_own.then_some("The agent and its view are sandrill's. A `wall_time` under `limits` is kept by that agent."),
        browsing
            .is_ahead
            .then_some("Each browser is started ahead and used once, so its startup figures are warm ones."),
    ];
    tier.record.notes.extend(notes.into_iter().flatten().map(String::from));
    tier.record.mechanisms.extend(browsing.is_ahead.then(|| ("start".into(), "ahead".into())));
}

fn named(path: &Path, written: &Path) -> Result<PathBuf, Fault> {
    let found = installed(if written.components().count() > 1 { path } else { written })
        .and_then(|path| path.canonicalize().ok());
    found.ok_or_else(|| {
        Fault::At(
            "browser",
            Diagnostic::new(format!("{} is not a program", written.display()), "give the path of Chromium itself"),
        )
    })
}

/// Returns where the endpoint of the user's own browser is, if the tier is that.
fn check(kind: Kind, own: &BrowserSpec, spec: &TierSpec, site: Site) -> Result<Option<Endpoint>, Fault> {
    let fail = |key, message: Diagnostic| Err(Fault::At(key, message));
    match (kind, &own.cdp) {
        _ if site != Site::Arena && kind != RBI => {
            fail("base", diagnostic!("`run` takes no browser but `rbi`", "the others are for drills"))
        }
        (Kind::Command, None) => fail(
            "browser",
            diagnostic!("a browser's command needs `cdp`", "write `pipe`, `printed`, or a port such as 9222"),
        ),
        (Kind::Command, Some(place)) => place.parse().map(Some).map_err(|message| Fault::At("browser", message)),
        (_, Some(_)) => {
            fail("browser", diagnostic!("a built-in browser is on a pipe", "remove `cdp`, or give a `command`"))
        }
        (RBI, None) => Ok(None),
        _ if !spec.policy.is_empty() || spec.limits.to_limits() != Limits::default() => fail(
            "base",
            diagnostic!("this browser has no sandbox, so it takes no policy and no limits", "use `base: rbi`"),
        ),
        _ => Ok(None),
    }
}
