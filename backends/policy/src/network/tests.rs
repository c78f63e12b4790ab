use proptest::prelude::*;
use sandrill_config::Document;

use super::*;
use crate::Policy;

fn network(entries: &[&str]) -> Network {
    Network { allow: entries.iter().map(|entry| entry.parse().unwrap()).collect(), ..Network::default() }
}

fn allows(network: &Network, authority: &str) -> bool {
    Endpoint::parse(authority, None).is_ok_and(|endpoint| network.rule_for(&endpoint).is_some())
}

fn dials(network: &Network, authority: &str, address: &str) -> bool {
    network.may_dial(&Endpoint::parse(authority, None).unwrap(), address.parse().unwrap())
}

#[test]
fn each_spelling_of_an_entry_has_one_meaning() {
    for (text, meaning) in [
        (" Example.TEST.:443", "example.test:443"),
        ("example.test", "example.test:80,443"),
        ("*.example.test:80, 8000-8100", "*.example.test:80,8000-8100"),
        ("host:*", "host:*"),
        ("HTTPS://host/", "host:443"),
        ("http://host", "host:80"),
        ("https://[2001:db8::1]:8443/", "[2001:db8::1]:8443"),
        ("[2001:DB8:0::1]", "[2001:db8::1]:80,443"),
        ("[::ffff:192.0.2.1]:443", "192.0.2.1:443"),
        ("192.0.2.0/24", "192.0.2.0/24:80,443"),
        ("[::ffff:192.0.2.0]/120:1", "192.0.2.0/24:1"),
        ("[2001:db8::/32]:443", "[2001:db8::]/32:443"),
    ] {
        assert_eq!(text.parse::<Destination>().unwrap().to_string(), meaning);
    }
}

#[test]
fn a_bad_entry_gets_its_line_and_a_hint() {
    for (entry, expected) in [
        ("'https://host/api'", "has a path"),
        ("host/api", "has a path"),
        ("'ftp://host'", "neither http"),
        ("me@host", "user name"),
        ("'*'", "mode: host"),
        ("'a.*.test'", "first label"),
        ("'*.192.0.2.1'", "write a range"),
        (".example.test", "`*.example.test`"),
        ("host:0", "not a port"),
        ("host:65536", "not a port"),
        ("host:90-80", "`80-90`"),
        ("host:80,443", "quotes"),
        ("2001:db8::1", "brackets"),
        ("192.0.2.1/24", "`192.0.2.0/24`"),
        ("192.0.2.0/33", "not a range"),
        ("192.0.2.01", "leading zeros"),
        ("bücher.test", "xn--"),
        ("''", "not a host name"),
    ] {
        let document = Document::parse("p.yaml", format!("network:\n  allow: [{entry}]")).unwrap();
        let problem = Policy::default().apply(&document).unwrap_err();
        assert_eq!(problem.line.as_ref().unwrap().0, 2, "{problem}");
        assert!(
            problem.message.to_string().contains(expected) && problem.message.to_string().contains('\n'),
            "{problem}"
        );
    }
}

#[test]
fn an_allowlist_and_the_hosts_network_exclude_each_other_across_files() {
    let files = ["network: { mode: host }", "network: { allow: host }"].map(|text| Document::parse("p", text).unwrap());
    for (first, second) in [(0, 1), (1, 0)] {
        let mut policy = Policy::default();
        policy.apply(&files[first]).unwrap();
        assert!(policy.apply(&files[second]).unwrap_err().message.to_string().contains("mode: host"));
    }
}

#[test]
fn odd_spellings_gain_nothing() {
    let network = network(&["site.test:443", "*.wild.test:443", "192.0.2.1:443"]);
    for same in ["SITE.test.:443", "a.b.wild.test:443", "[::ffff:c000:201]:443", "192.0.2.1.:443"] {
        assert!(allows(&network, same), "{same}");
    }
    let others = "site.test:80 site.test:+443 site.test site.test..:443 a.site.test:443 xsite.test:443 wild.test:443 \
                  .wild.test:443 xwild.test:443 site.test.other.test:443 site.test@other.test:443 a@site.test:443 \
                  other.test#.wild.test:443 other.test\0.wild.test:443 %73ite.test:443 3221225985:443 0xc0000201:443 \
                  0300.0.2.1:443 192.0.513:443 [::192.0.2.1]:443 [::ffff:c000:201%1]:443";
    others.split(' ').for_each(|other| assert!(!allows(&network, other), "{other}"));
}

#[test]
fn a_name_alone_reaches_no_internal_address() {
    let network = network(&["site.test:443"]);
    let internal = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.169.254 172.31.0.1 192.168.0.1 198.51.100.7 \
                    224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 \
                    64:ff9b::10.0.0.1 2002:a00:1:: 2001::1";
    internal.split(' ').for_each(|address| assert!(!dials(&network, "site.test:443", address), "{address}"));
    for address in ["192.0.2.1", "203.0.113.9", "2001:db8::1", "::ffff:192.0.2.1", "64:ff9b::192.0.2.1"] {
        assert!(dials(&network, "site.test:443", address), "{address}");
    }
}

#[test]
fn an_address_rule_opens_an_internal_address_on_its_own_ports() {
    let network = network(&["site.test:*", "10.0.0.0/8:443", "localhost:8080"]);
    assert!(dials(&network, "site.test:443", "10.1.2.3") && !dials(&network, "site.test:80", "10.1.2.3"));
    assert!(dials(&network, "localhost:8080", "::1") && !dials(&network, "localhost:8080", "192.168.0.1"));
    assert!(!dials(&network, "site.test:8080", "127.0.0.1") && !allows(&network, "127.0.0.1:8080"));
    assert!(!dials(&network, "other.test:443", "10.1.2.3"));
}

const NAME: &str = "([ab]{1,2}\\.){0,3}test";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn names_match_by_whole_labels(rule in NAME, name in NAME, low in 1..9u16, more in 0..4u16, port in 1..14u16) {
        let labels = |name: &str| name.rsplit('.').map(str::to_owned).collect::<Vec<_>>();
        let (asked, on_port) = (format!("{}.:{port}", name.to_uppercase()), low <= port && port <= low + more);
        let is_below = name != rule && labels(&name).starts_with(&labels(&rule));
        let entry = format!("{rule}:{low}-{}", low + more);
        prop_assert_eq!(allows(&network(&[&entry]), &asked), name == rule && on_port);
        prop_assert_eq!(allows(&network(&[&format!("*.{entry}")]), &asked), is_below && on_port);
    }

    #[test]
    fn a_range_holds_what_shares_its_prefix(address: u32, prefix in 0..=32u8, flipped in 0..32u8) {
        let network = network(&[&format!("{}/{prefix}:1", masked(Ipv4Addr::from(address).into(), prefix))]);
        let other = Ipv4Addr::from(address ^ (1 << 31 >> flipped));
        for spelling in [format!("{other}:1"), format!("[::ffff:{other}]:1")] {
            prop_assert_eq!(allows(&network, &spelling), flipped >= prefix);
        }
    }

    #[test]
    fn names_and_addresses_never_stand_for_each_other(name in NAME, address: IpAddr) {
        let literal = format!("{}:80", Hostname::Address(address));
        prop_assert!(!allows(&network(&[&name, "*.test"]), &literal));
        prop_assert!(!allows(&network(&["0.0.0.0/0", "[::]/0"]), &(name + ":80")));
    }

    #[test]
    fn no_number_passes_for_a_name(text in "((0[xX][0-9a-f]{0,8}|[0-9]{1,10})\\.){0,3}(0x[0-9a-f]{0,8}|[0-9]{1,10})") {
        prop_assert!(!matches!(text.parse(), Ok(Hostname::Name(_))));
    }

    #[test]
    fn what_parses_is_shown_as_it_parses(text in "(http://|\\*\\.|\\[)?[a1.:/é\\]]{0,6}(:[1-9*,-]{1,4})?") {
        if let Ok(entry) = text.parse::<Destination>() {
            prop_assert_eq!(entry.to_string().parse(), Ok(entry));
        }
    }
}
