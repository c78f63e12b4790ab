//! The part of nsjail's schema that describes packet filters and user-mode networking.

use super::Fault;
use super::field::{self, choice, message};
use super::parse::{Node, Syntax};

choice! {
    TrafficAction { Unknown = "UNKNOWN_ACTION", #[default] Drop = "DROP", Reject = "REJECT", Allow = "ALLOW" }
}

choice! {
    IpFamily { #[default] Ipv4 = "IPV4", Ipv6 = "IPV6" }
}

choice! {
    TrafficProtocol { #[default] Unknown = "UNKNOWN_PROTO", Tcp = "TCP", Udp = "UDP", Icmp = "ICMP", Icmpv6 = "ICMPV6" }
}

message! {
    /// A rule for the kernel to apply in the jail's network namespace.
    TrafficRule {
        src_ip: Option<String>,
        dst_ip: Option<String>,
        iif: Option<String>,
        oif: Option<String>,
        proto: Option<TrafficProtocol>,
        sport: Option<u32>,
        dport: Option<u32>,
        sport_end: Option<u32>,
        dport_end: Option<u32>,
        action: Option<TrafficAction>,
        ip_family: IpFamily,
    }
}

choice! {
    NetBackend { #[default] Nstun = "NSTUN", Pasta = "PASTA" }
}

message! {
    /// A way out of the network namespace through a process outside it.
    UserNet {
        backend: NetBackend,
        /// nsjail starts pasta only if this block is there.
        pasta: Option<Pasta>,
        rule4: Vec<NstunRule>,
        rule6: Vec<NstunRule>,
        ip4: String = "10.255.255.2",
        gw4: String = "10.255.255.1",
        ip6: String = "fc00::2",
        gw6: String = "fc00::1",
        ns_iface: String = "eth0",
    }
}

message! {
    /// Settings that become arguments of the `pasta` program.
    Pasta {
        nat: bool = true,
        enable_tcp: bool = true,
        enable_udp: bool = true,
        enable_icmp: bool = true,
        ip4_enabled: bool = true,
        mask4: String = "255.255.255.0",
        enable_ip4_dhcp: bool,
        ip6_enabled: bool = true,
        mask6: String = "64",
        enable_ip6_dhcp: bool,
        enable_ip6_ra: bool,
        enable_dns: bool,
        dns_forward: String,
        map_gw: bool = true,
        tcp_map_in: String = "none",
        udp_map_in: String = "none",
        tcp_map_out: String = "none",
        udp_map_out: String = "none",
    }
}

choice! {
    Direction { #[default] GuestToHost = "GUEST_TO_HOST", HostToGuest = "HOST_TO_GUEST" }
}

choice! {
    NstunAction {
        Drop = "DROP",
        Reject = "REJECT",
        #[default]
        Allow = "ALLOW",
        Redirect = "REDIRECT",
        EncapSocks5 = "ENCAP_SOCKS5",
        EncapConnect = "ENCAP_CONNECT",
    }
}

choice! {
    NstunProtocol { #[default] Any = "ANY", Tcp = "TCP", Udp = "UDP", Icmp = "ICMP" }
}

message! {
    /// A rule for nsjail's own network stack.
    NstunRule {
        direction: Direction,
        action: NstunAction,
        proto: NstunProtocol,
        src_ip: Option<String>,
        sport: Option<u32>,
        sport_end: Option<u32>,
        dst_ip: Option<String>,
        dport: Option<u32>,
        dport_end: Option<u32>,
        redirect_ip: Option<String>,
        redirect_port: Option<u32>,
    }
}
