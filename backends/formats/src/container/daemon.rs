//! Docker's `daemon.json`.

use std::path::Path;

use sandrill_config::{Document, Problem, diagnostic, read_text};
use sandrill_judge::Reach;
use serde_json::{Map, Value};

use super::field::Field;
use super::model::{Container, Network, Seccomp, Users};

/// The arena's daemon gets these as they are. None can hold a secret.
const PASSED: &str = "allow-direct-routing bip default-address-pools default-cgroupns-mode default-ipc-mode \
    default-network-opts default-shm-size default-ulimits fixed-cidr fixed-cidr-v6 icc init ip-forward ip-forward-no-drop \
    ip-masq ip6tables iptables ipv6 mtu no-new-privileges";
/// Leaving these out closes no way that production has open.
const INERT: &str = "allow-nondistributable-artifacts authorization-plugins builder cgroup-parent containerd data-root \
    debug default-gateway default-gateway-v6 dns dns-opts dns-search exec-opts exec-root experimental features group \
    hosts init-path insecure-registries ip labels live-restore log-driver log-format log-level log-opts \
    max-concurrent-downloads max-concurrent-uploads max-download-attempts metrics-addr oom-score-adjust pidfile proxies \
    registry-mirrors runtimes selinux-enabled shutdown-timeout storage-driver storage-opts tls tlscacert tlscert tlskey \
    tlsverify userland-proxy userland-proxy-path";

/// Applies the file to the container, and returns the settings for the arena's daemon.
pub fn read(path: &Path, container: &mut Container) -> Result<Map<String, Value>, Problem> {
    let (name, text) = (path.display().to_string(), read_text(path)?);
    let document = Document::parse(&name, text.clone()).map_err(super::unquoted)?;
    let not_json = |_| Problem::new(&name, diagnostic!("it is no JSON object", "give Docker's daemon.json"));
    let mut settings: Map<String, Value> = serde_json::from_str(&text).map_err(not_json)?;
    let is_in = |list: &str, key: &str| list.split_whitespace().any(|known| known == key);
    for (key, field) in Field::root(&document).entries()? {
        let about = format!("{key} in daemon.json");
        match key {
            "no-new-privileges" => container.no_new_privileges |= field.truth()?,
            "init" => container.has_init |= field.truth()?,
            "default-runtime" => _ = container.runtime.get_or_insert(field.text()?.into()),
            "seccomp-profile" if container.seccomp != Seccomp::DockerDefault => {}
            "seccomp-profile" => {
                container.seccomp = match field.text()? {
                    "" | "builtin" => Seccomp::DockerDefault,
                    "unconfined" => Seccomp::Unconfined,
                    file => Seccomp::File(file.into()),
                }
            }
            "bridge" if container.network != Network::Bridge || !container.launch.networks.is_empty() => {}
            "bridge" if field.text()? == "none" => container.network = Network::None,
            "bridge" => {
                container.network = Network::Unknown("what the daemon's `bridge` reaches is set elsewhere".into())
            }
            "userns-remap" if field.is_zero() || container.launch.option("userns").is_some() => {}
            "userns-remap" => {
                container.users = Users::Mapped;
                container.leave_out(&about);
            }
            // Without TLS, a container on a bridge may find the daemon itself there.
            "hosts"
                if field.texts()?.iter().any(|host| host.starts_with("tcp:"))
                    && !settings.contains_key("tlsverify") =>
            {
                container.doubt(Reach::Uses(sandrill_payloads::Use::Network), &about, "opens the daemon to the network")
            }
            _ if is_in(PASSED, key) => {}
            _ if is_in(INERT, key) => container.leave_out(&about),
            _ => container.doubt(Reach::Everything, &about, "is not known, and may open a way"),
        }
    }
    settings.retain(|key, _| is_in(PASSED, key));
    Ok(settings)
}
