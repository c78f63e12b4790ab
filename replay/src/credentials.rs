//! Keeps credentials out of snapshots.
//!
//! A credential is known by the header that carries it. It got there from an argument, a variable or a file, and a
//! server may echo it, so it is replaced wherever it stands. The call then works as before, with the placeholder.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::Engine;
use regex::bytes::{Captures, Regex};

use crate::cassette::{header, header_line};
use crate::{Call, Data, Effects, Exchange};

pub const PLACEHOLDER: &str = "REDACTED";
/// A shorter value would be found in text that has nothing to do with it, so it is replaced only after its name.
const MIN_LENGTH: usize = 6;
/// Cookies also hold plain words, such as a language or a theme.
const MIN_COOKIE: usize = 8;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn carries_one(name: &str) -> bool {
    static SECRET: LazyLock<Regex> =
        LazyLock::new(|| regex("(?i)auth|cookie|token|secret|passw|session|signature|credential|jwt|[-_]key$|apikey"));
    static HARMLESS: LazyLock<Regex> =
        LazyLock::new(|| regex("(?i)authenticate$|^access-control-|ratelimit|^surrogate-key$|author$|authority$"));
    SECRET.is_match(name.as_bytes()) && !HARMLESS.is_match(name.as_bytes())
}

/// The header's value with placeholders, and what those stand for. Schemes, cookie names and attributes stay.
fn split(name: &str, value: &[u8]) -> (Vec<u8>, Vec<Vec<u8>>) {
    static COOKIE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)((?:^|;)(?:[^=;]*=)?)([^;]+)"));
    static SCHEME: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)^((?:[A-Za-z][A-Za-z0-9-]* +)?)(.+)"));
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)^((?i:bearer +)?)(.+)"));
    let (pattern, count, least) = match &*name.to_ascii_lowercase() {
        "cookie" => (&COOKIE, 0, MIN_COOKIE),
        "set-cookie" => (&COOKIE, 1, MIN_COOKIE),
        name if name.ends_with("authorization") => (&SCHEME, 1, MIN_LENGTH),
        _ => (&WHOLE, 1, MIN_LENGTH),
    };
    let mut secrets = Vec::new();
    let masked = pattern.replacen(value, count, |found: &Captures| {
        // `curl -u` and most libraries are given the pair before it is encoded.
        let pair = base64::engine::general_purpose::STANDARD.decode(&found[2]).ok();
        let pair = pair.filter(|_| found[1].trim_ascii().eq_ignore_ascii_case(b"basic")).unwrap_or_default();
        let mut halves = pair.splitn(2, |byte| *byte == b':');
        // Some services take their key as the user's name, with no password.
        let user = halves.next();
        let password = halves.next().filter(|password| !password.is_empty()).or(user);
        let secret = password.filter(|password| password.len() >= least).unwrap_or(&pair);
        let unquoted = found[2].strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(&found[2]);
        secrets.extend([unquoted, secret].into_iter().filter(|secret| secret.len() >= least).map(<[u8]>::to_vec));
        [&found[1], PLACEHOLDER.as_bytes()].concat()
    });
    (masked.into_owned(), secrets)
}

fn headers_mut(exchange: &mut Exchange) -> impl Iterator<Item = &mut Data> {
    exchange.headers.iter_mut().chain(exchange.response.iter_mut().flat_map(|response| &mut response.headers))
}

/// Replaces the credentials in its headers, and only there. The result is what they were.
pub fn mask(exchange: &mut Exchange) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    for line in headers_mut(exchange) {
        if let Some((name, value)) = header(line).filter(|(name, _)| carries_one(name)) {
            let (masked, secrets) = split(name, value);
            found.extend(secrets);
            *line = header_line(name, &masked);
        }
    }
    found
}

/// Replaces every credential of this call and its exchanges. The result is whether there was one outside a header.
pub fn scrub(call: &mut Call, did: &mut Effects) -> bool {
    static WRITTEN: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)^((?:-H|--header=)?([A-Za-z0-9_-]+): *)([^$`\n]+)$"));
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?-u)((?:-H|--header)[ =]?['"]([A-Za-z0-9_-]+): *)([^$`\n'"]+)(['"])"#));
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?is-u)^[^=]*(?:token|secret|password|api_?key|access_key)=(.{8,})"));
    let before = call.clone();
    let mut secrets: BTreeSet<Vec<u8>> = did.http.iter_mut().flat_map(mask).collect();
    // A header that was written on the command line is one too, even if its request was refused.
    for (word, pattern) in (0..call.argv.len()).flat_map(|word| [(word, &WRITTEN), (word, &QUOTED)]) {
        let masked = pattern.replace_all(&call.argv[word], |found: &Captures| {
            let name = String::from_utf8_lossy(&found[2]);
            let (value, more) =
                if carries_one(&name) { split(&name, &found[3]) } else { (found[3].into(), Vec::new()) };
            secrets.extend(more);
            [&found[1], &value, found.get(4).map_or(&b""[..], |quote| quote.as_bytes())].concat()
        });
        call.argv[word] = masked.into_owned().into();
    }
    secrets.extend(call.env.iter().filter_map(|entry| Some(VARIABLE.captures(entry)?[1].to_vec())));
    secrets.retain(|secret| !PLACEHOLDER.as_bytes().windows(secret.len()).any(|part| part == secret));
    let mut secrets = Vec::from_iter(secrets);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut was_elsewhere = *call != before;
    for data in call.data_mut().chain(did.data_mut()) {
        for secret in &secrets {
            let (mut kept, mut from) = (Vec::new(), 0);
            for at in memchr::memmem::find_iter(data, secret) {
                kept.extend([&data[from..at], PLACEHOLDER.as_bytes()].concat());
                from = at + secret.len();
            }
            if from > 0 {
                (*data, was_elsewhere) = ([&kept, &data[from..]].concat().into(), true);
            }
        }
    }
    was_elsewhere
}
