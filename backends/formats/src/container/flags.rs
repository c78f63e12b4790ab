//! The command line of `docker run`.

use std::iter::Peekable;

use sandrill_config::{decode, unknown};

use super::engine::{Engine, OPTIONS};
use super::error::Error;
use super::model::ImageName;
use super::model::{Container, FIRST_OPEN_PORT};
use super::values::Context;

const FORMAT: &str = "the flags of `docker run`";
/// How the image stands among the fields that are not tested.
pub const IMAGE: &str = "the image";
const SWITCHES: &str = "detach disable-content-trust init interactive no-healthcheck oom-kill-disable privileged \
    publish-all quiet read-only rm sig-proxy tty use-api-socket";
/// The flags with a value that do not bear on what a payload tries.
const INERT: &str = "add-host attach blkio-weight blkio-weight-device cgroup-parent cidfile cpu-count cpu-percent \
    cpu-period cpu-quota cpu-rt-period cpu-rt-runtime cpu-shares cpus cpuset-cpus cpuset-mems detach-keys \
    device-read-bps device-read-iops device-write-bps device-write-iops dns dns-opt dns-option dns-search domainname \
    entrypoint expose group-add health-cmd health-interval health-retries health-start-interval health-start-period \
    health-timeout io-maxbandwidth io-maxiops ip ip6 isolation kernel-memory label label-file link link-local-ip \
    log-driver log-opt mac-address memory-reservation memory-swappiness name net-alias network-alias oom-score-adj \
    platform publish pull restart stop-signal stop-timeout storage-opt volume-driver workdir";
const SHORT: &str = "a:attach c:cpu-shares d:detach e:env h:hostname i:interactive l:label m:memory p:publish \
    P:publish-all q:quiet t:tty u:user v:volume w:workdir";
/// What a shell would have run.
const SUBSTITUTIONS: [(&str, &str); 4] = [("pwd", "${PWD}"), ("id -u", "1000"), ("id -g", "1000"), ("whoami", "1000")];

/// The text with what a shell would put in the place of `$(pwd)` and its like.
pub(crate) fn with_substitutions(text: &str) -> String {
    SUBSTITUTIONS.iter().fold(text.into(), |text, (command, value)| {
        text.replace(&format!("$({command})"), value).replace(&format!("`{command}`"), value)
    })
}

/// True if the option of this long name takes no value.
pub(crate) fn is_switch(name: &str) -> bool {
    is_in(SWITCHES, name)
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

/// The image, the command and the words `docker run` may be there or not.
pub fn read(line: &str, context: &mut Context) -> Result<Container, Error> {
    let line = decode("the flags", line.as_bytes()).map_err(Error::NotText)?;
    let words = shlex::split(&with_substitutions(&line.replace("\\\n", ""))).ok_or(Error::OpenQuote)?;
    let mut words = words.iter().map(String::as_str).peekable();
    words.next_if_eq(&"sudo");
    if let Some(other) = words.next_if(|word| ["podman", "nerdctl"].contains(word)) {
        return Err(Error::OtherEngine { other: other.to_string() });
    }
    if words.next_if(|word| *word == "docker" || word.ends_with("/docker")).is_some() {
        words.next_if_eq(&"container");
        words.next_if(|word| ["run", "create"].contains(word)).ok_or(Error::NotDockerRun)?;
    }
    words.next_if_eq(&"run");
    finish(words, Engine::new(FORMAT, context))
}

/// Reads the words after `docker run`, which a shell has split and filled in.
pub fn read_words(words: &[String], context: &mut Context) -> Result<Container, Error> {
    let mut engine = Engine::new(FORMAT, context);
    engine.is_literal = true;
    finish(words.iter().map(String::as_str).peekable(), engine)
}

/// Takes the options at the start of `words`.
pub(super) fn apply<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>, engine: &mut Engine) -> Result<(), Error> {
    while let Some(word) = words.next_if(|word| word.starts_with('-')).filter(|word| *word != "--") {
        for (name, given) in options_in(word)? {
            let field = format!("--{name}");
            let value = given.or(is_switch(name).then_some("true")).or_else(|| words.next());
            let value = value.ok_or_else(|| Error::NoValue { field: field.to_string() })?;
            // The value of a variable, or of most sysctls, is never used, so it need not be known.
            let needs_value = is_in(OPTIONS, name)
                && !engine.is_literal
                && !["env", "env-file"].contains(&name)
                && (name != "sysctl" || value.starts_with(FIRST_OPEN_PORT));
            let value = if needs_value { engine.context.fill(value)? } else { value.into() };
            engine.apply(name, &value, &field)?;
        }
    }
    Ok(())
}

fn finish<'a>(mut words: Peekable<impl Iterator<Item = &'a str>>, mut engine: Engine) -> Result<Container, Error> {
    apply(&mut words, &mut engine)?;
    if let Some(image) = words.next() {
        // Or a stray word would turn the flags after it into a command, and they would go untested.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/:@${}".contains(c);
        if !image.starts_with(|c: char| c.is_ascii_alphanumeric()) || !image.chars().all(is_plain) {
            return Err(Error::NotAnImage { image: image.to_string() });
        }
        if let Some(flag) = words.next_if(|word| options_in(word).is_ok_and(|found| is_in(OPTIONS, found[0].0))) {
            let flag = flag.split('=').next().unwrap_or(flag);
            return Err(Error::FlagAfterImage { flag: flag.to_string(), image: image.to_string() });
        }
        engine.container.leave_out(IMAGE);
        let name = engine.context.fill(image).unwrap_or_else(|_| image.into());
        engine.container.launch.image = Some(ImageName::Named(name));
    }
    if engine.container.untested.iter().any(|field| field == "--detach") {
        engine.container.reused = Some("`--detach` starts a container that may serve many calls".into());
    }
    let launch = &mut engine.container.launch;
    launch.entrypoint = launch.option("entrypoint").map(|word| Vec::from_iter((!word.is_empty()).then(|| word.into())));
    (launch.command, launch.suits_an_engine) = (words.map(String::from).collect(), true);
    Ok(engine.finish())
}

/// The options that one word names, each with its value if that is in the word. There is at least one.
pub(crate) fn options_in(word: &str) -> Result<Vec<(&'static str, Option<&str>)>, Error> {
    let known = || [OPTIONS, SWITCHES, INERT].into_iter().flat_map(|list| list.split(' '));
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        let found = known().find(|known| *known == name || (name, *known) == ("net", "network"));
        return found
            .map(|name| vec![(name, value)])
            .ok_or_else(|| Error::Unknown(unknown("flag of `docker run`", name, known())));
    }
    let (mut found, mut letters) = (Vec::new(), word.strip_prefix('-').unwrap_or("").chars());
    loop {
        let letter = letters.next().ok_or(Error::LoneDash)?;
        let name = SHORT.split(' ').find_map(|pair| pair.strip_prefix(letter)?.strip_prefix(':'));
        let name = name.ok_or_else(|| Error::UnknownLetter { letter: letter.to_string() })?;
        let rest = letters.as_str();
        if rest.is_empty() || rest.starts_with('=') || !is_in(SWITCHES, name) {
            found.push((name, Some(rest).filter(|rest| !rest.is_empty()).map(|it| it.strip_prefix('=').unwrap_or(it))));
            return Ok(found);
        }
        found.push((name, None));
    }
}
