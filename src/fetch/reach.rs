//! Decides where a repository may make this process connect: its submodules, its charts, and every redirect.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tidegate_model::targeting::repo_patterns::RepoPatterns;

use crate::Network;

/// The first 96 bits of an address that NAT64 turns into the IPv4 address in its last 32.
const NAT64: u128 = 0x0064_ff9b << 64;

/// The default is that of a repository which is a path on this machine, and has no tenant's rules.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub patterns: RepoPatterns,
    /// The repository is on another machine, so it may not name this one.
    pub is_remote: bool,
    /// The loopback and link-local addresses that the operator allows.
    pub listed: Vec<Network>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "{address} is not allowed by allowedRepoPatterns; have it added, or use one that matches: {}",
        .patterns.join(", ")
    )]
    Pattern { address: String, patterns: Vec<String> },
    #[error("it leads to the loopback address {0}; use another, or have the operator pass --allow-local-address")]
    Loopback(IpAddr),
    #[error("it leads to the link-local address {0}; use another, or have the operator pass --allow-local-address")]
    LinkLocal(IpAddr),
}

impl Reach {
    /// The patterns must match one of the ways to write an address. The first is the one to show.
    pub fn check_spellings(&self, spellings: &[String]) -> Result<(), Refusal> {
        if spellings.iter().any(|spelling| self.patterns.allow(spelling) == Ok(true)) {
            return Ok(());
        }
        let address = spellings.first().cloned().unwrap_or_default();
        Err(Refusal::Pattern { address, patterns: self.patterns.0.clone() })
    }

    pub fn check_ip(&self, written: IpAddr) -> Result<(), Refusal> {
        let ip = destination(written);
        // A connection to the unspecified address goes to this machine.
        let (is_loopback, is_link_local) = match ip {
            IpAddr::V4(ip) => (ip.is_loopback() || ip.octets()[0] == 0, ip.is_link_local()),
            IpAddr::V6(ip) => (ip.is_loopback() || ip.is_unspecified(), ip.is_unicast_link_local()),
        };
        if self.listed.iter().any(|network| network.contains(ip) || network.contains(written)) {
            Ok(())
        } else if is_loopback && self.is_remote {
            Err(Refusal::Loopback(ip))
        } else if is_link_local {
            Err(Refusal::LinkLocal(ip))
        } else {
            Ok(())
        }
    }

    /// Those of a host's addresses that may be connected to. The caller must connect to these, and not resolve the name
    /// again, as its server could then give another answer.
    pub fn filter(&self, resolved: impl IntoIterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let mut allowed = Vec::new();
        let mut refusal = None;
        for address in resolved {
            match self.check_ip(address.ip()) {
                Ok(()) => allowed.push(address),
                Err(refused) => refusal = refusal.or(Some(refused)),
            }
        }
        refusal.filter(|_| allowed.is_empty()).map_or(Ok(allowed), Err)
    }
}

/// The IPv4 address that an IPv6 address stands for, or else the address itself.
fn destination(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V6(ip) if ip.to_bits() > 1 && matches!(ip.to_bits() >> 32, 0 | 0xffff | NAT64) => {
            let [.., a, b, c, d] = ip.octets();
            Ipv4Addr::new(a, b, c, d).into()
        }
        _ => ip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(ip: &str, is_remote: bool, listed: &[&str]) -> &'static str {
        let listed = listed.iter().map(|network| network.parse().unwrap()).collect();
        match (Reach { is_remote, listed, ..Reach::default() }).check_ip(ip.parse().unwrap()) {
            Ok(()) => "allowed",
            Err(Refusal::Loopback(_)) => "loopback",
            Err(Refusal::LinkLocal(_)) => "link-local",
            Err(Refusal::Pattern { .. }) => "pattern",
        }
    }

    #[test]
    fn loopback_is_only_for_a_local_repository_and_link_local_for_none() {
        let loopback = ["127.0.0.1", "127.9.9.9", "0.0.0.0", "0.1.2.3", "::1", "::", "::ffff:127.0.0.1", "::127.0.0.1"];
        let link_local = ["169.254.0.7", "fe80::7", "febf::7", "::ffff:169.254.0.7", "64:ff9b::169.254.0.7"];
        let others = ["10.0.0.1", "192.0.2.1", "169.255.0.1", "128.0.0.1", "fd00::1", "2001:db8::1", "::ffff:10.0.0.1"];
        for (ips, want) in [
            (&loopback[..], ["loopback", "allowed"]),
            (&link_local, ["link-local", "link-local"]),
            (&others, ["allowed", "allowed"]),
        ] {
            for ip in ips {
                assert_eq!([verdict(ip, true, &[]), verdict(ip, false, &[])], want, "{ip}");
            }
        }
    }

    #[test]
    fn the_operator_allows_what_is_listed_and_no_more() {
        for (ip, listed, want) in [
            ("127.0.0.2", "127.0.0.2", "allowed"),
            ("::ffff:127.0.0.2", "127.0.0.0/8", "allowed"),
            ("127.0.0.1", "127.0.0.2", "loopback"),
            ("::1", "127.0.0.0/8", "loopback"),
            ("169.254.0.7", "169.254.0.0/24", "allowed"),
            ("169.254.1.7", "169.254.0.0/24", "link-local"),
            ("fe80::7", "fe80::/10", "allowed"),
        ] {
            assert_eq!(verdict(ip, true, &[listed]), want, "{ip} with {listed}");
        }
        for invalid in ["localhost", "127.0.0.1/33", "127.0.0.1/", "127.0.0.1:80"] {
            assert!(invalid.parse::<Network>().is_err(), "{invalid}");
        }
    }

    #[test]
    fn a_host_with_several_addresses_keeps_the_allowed_ones() {
        let reach = Reach { is_remote: true, ..Reach::default() };
        let [local, other]: [SocketAddr; 2] = ["127.0.0.1:80", "192.0.2.1:80"].map(|it| it.parse().unwrap());
        assert_eq!(reach.filter([local, other]), Ok(vec![other]));
        assert_eq!(reach.filter([local]), Err(Refusal::Loopback(local.ip())));
    }
}
