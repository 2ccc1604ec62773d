//! Picks the proxy for a URL from the environment.
//!
//! ureq's own choice ignores the scheme, and the address ranges that clusters put in `NO_PROXY`.

use std::net::IpAddr;

use url::{Host, Url};

/// `variable` reads the environment. Loopback is never reached through a proxy.
pub fn for_url(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let read =
        |name: &str| [name.to_uppercase(), name.into()].iter().filter_map(|it| variable(it)).find(|it| !it.is_empty());
    let proxy = read(&format!("{}_proxy", url.scheme()))?;
    let exempt = format!("localhost,127.0.0.0/8,::1,{}", read("no_proxy").unwrap_or_default()).to_lowercase();
    (!exempt.split(',').any(|entry| exempts(entry.trim(), url))).then_some(proxy)
}

fn exempts(entry: &str, url: &Url) -> bool {
    let port = url.port_or_known_default().unwrap_or_default();
    let host = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    match url.host() {
        _ if entry == "*" => true,
        Some(Host::Domain(name)) => {
            let domain = host.trim_start_matches(['*', '.']);
            name == host || (!domain.is_empty() && name.ends_with(&format!(".{domain}")))
        }
        Some(Host::Ipv4(address)) => in_range(address.into(), host),
        Some(Host::Ipv6(address)) => in_range(address.into(), host),
        None => false,
    }
}

fn in_range(address: IpAddr, range: &str) -> bool {
    let (network, prefix) = range.split_once('/').unwrap_or((range, "128"));
    let shared_bits = match (address, network.trim_matches(['[', ']']).parse()) {
        (_, Ok(network)) if address == network => return true,
        (IpAddr::V4(address), Ok(IpAddr::V4(network))) => (address.to_bits() ^ network.to_bits()).leading_zeros(),
        (IpAddr::V6(address), Ok(IpAddr::V6(network))) => (address.to_bits() ^ network.to_bits()).leading_zeros(),
        _ => return false,
    };
    prefix.parse().is_ok_and(|prefix| shared_bits >= prefix)
}
