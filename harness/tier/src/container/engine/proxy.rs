//! The proxy that a service's variables name: which sidecar it is, and which real hosts its settings allow.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sandrill_backends::engine::Step;
use sandrill_config::read_text;

use super::sidecars::Sidecar;
use crate::Fault;
use crate::container::Setup;

const VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];
/// Where an image may have a proxy's settings.
const SETTINGS: [&str; 5] = ["/etc/squid", "/etc/squid/conf.d", "/etc/tinyproxy", "/etc/envoy", "/etc/smokescreen"];
/// What tells a host's name from a file's.
const ENDINGS: [&str; 10] = ["com", "org", "net", "io", "dev", "ai", "co", "app", "edu", "gov"];
/// A line, a variable or a file with one of these in it lists what is refused.
const REFUSING: [&str; 5] = ["deny", "denied", "block", "black", "reject"];
const MAX_NAMES: usize = 8;

impl Setup<'_> {
    /// Returns the steps that wait for each proxy, since one that is not up yet would seem to refuse everything.
    pub(super) fn use_proxies(&mut self, sidecars: &[Sidecar]) -> Result<Vec<Step>, Fault> {
        let (launch, mut found) = (&self.container.launch, BTreeSet::new());
        let is_for_a_proxy = |name: &&String| VARIABLES.iter().any(|own| own.eq_ignore_ascii_case(name));
        let mut is_unknown = self.secrets.iter().any(|name| is_for_a_proxy(&name));
        for (_, url) in launch.values.iter().filter(|(name, url)| is_for_a_proxy(name) && !url.is_empty()) {
            let authority = url.rsplit("://").next().unwrap_or(url).split('/').next().unwrap_or(url);
            let (host, port) = authority.rsplit_once(':').unwrap_or((authority, "80"));
            let joined = launch.option("network").and_then(|mode| mode.strip_prefix("service:"));
            let is_it = |sidecar: &Sidecar| {
                let own = &sidecar.container.launch;
                let mut flags = own.networks.iter().flat_map(|(_, flags)| flags);
                flags.any(|flag| flag.split_once('=').is_some_and(|(_, name)| name == host))
                    || ["localhost", "127.0.0.1"].contains(&host) && own.service.as_deref() == joined
            };
            match sidecars.iter().position(is_it).zip(port.parse::<u16>().ok()) {
                Some(proxy) => _ = found.insert(proxy),
                None => is_unknown = true,
            }
        }
        if is_unknown {
            self.doubt_network(
                "its proxy is no service of the project, or takes a password, so here it has none".into(),
            );
        }
        let names: BTreeSet<String> = found.iter().flat_map(|(at, _)| allowed_by(&sidecars[*at])).collect();
        if names.is_empty() && !found.is_empty() {
            self.note(
                "Not tested: the way that its proxy allows, since no host's name was found in its settings.".into(),
            );
        }
        crate::expectations::stand_in_under_real_names(self.tier, &Vec::from_iter(names.into_iter().take(MAX_NAMES)))?;
        let name = |at: usize| sidecars[at].container.launch.service.clone().unwrap_or_default();
        Ok(found.into_iter().map(|(at, port)| Step::Await { container: name(at), port }).collect())
    }
}

fn allowed_by(Sidecar { container, image, files }: &Sidecar) -> BTreeSet<String> {
    let launch = &container.launch;
    let variables = launch.values.iter().map(|(name, value)| format!("{name} {value}"));
    let in_image = SETTINGS.iter().flat_map(|folder| image.root().resolve(folder.as_ref())?.read_dir()).flatten();
    let in_image = in_image.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    // The image's own settings are those that count only if the project gives it none.
    let files: Vec<PathBuf> =
        if files.is_empty() { in_image.map(|entry| entry.path()).collect() } else { files.clone() };
    let is_a_list_to_refuse = |file: &PathBuf| refuses(&file.file_name().unwrap_or_default().to_string_lossy());
    let texts = files.iter().filter(|file| !is_a_list_to_refuse(file)).flat_map(|file| read_text(file));
    texts.chain(variables).chain(launch.command.iter().cloned()).flat_map(|text| names_in(&text)).collect()
}

fn refuses(text: &str) -> bool {
    REFUSING.iter().any(|word| text.to_ascii_lowercase().contains(word))
}

/// A host for each name, wildcard or regular expression of a name in the text.
fn names_in(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line)).filter(|line| !refuses(line));
    let lines: Vec<String> = lines.map(|line| line.replace("\\.", ".").to_ascii_lowercase()).collect();
    let words = lines.iter().flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && !".-@/".contains(c)));
    let host = |word: &str| {
        let name = word.strip_prefix('.').map_or(word.into(), |parent| format!("any.{parent}"));
        let is_label = |label: &str| (1..64).contains(&label.len()) && !label.contains(['@', '/']);
        let has_ending = name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending));
        (has_ending && name.len() < 200 && name.split('.').all(is_label)).then_some(name)
    };
    words.filter_map(host).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_in_the_settings_of_common_proxies() {
        let text = "acl good dstdomain pypi.org .github.com # see example.org\n^files\\.pythonhosted\\.org$\n\
                    ALLOWED *.npmjs.org,crates.io:443\nacl denied dstdomain pastebin.com\ninclude /etc/a.org squid.conf\n\
                    cache_mgr ops@corp.com";
        assert_eq!(
            names_in(text),
            ["pypi.org", "any.github.com", "files.pythonhosted.org", "any.npmjs.org", "crates.io"]
        );
    }
}
