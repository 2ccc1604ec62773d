//! Picks the proxy for a server from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, as kubectl and Helm do.

use super::network::Network;

/// The name and the value of the variable that applies, if one does.
pub fn from_environment(is_tls: bool, host: &str, port: u16) -> Option<(&'static str, String)> {
    let variable = |name: &str| {
        [name, &name.to_lowercase()].iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
    };
    let name = if is_tls { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
    let exempt = variable("NO_PROXY").is_some_and(|list| is_exempt(&list, &host, port));
    Some((name, variable(name).filter(|_| !exempt)?))
}

fn is_exempt(list: &str, host: &str, port: u16) -> bool {
    list.to_ascii_lowercase().split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
        let entry = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
        let domain = entry.trim_start_matches(['*', '.']);
        match host.parse() {
            _ if entry == "*" => true,
            Ok(ip) => entry.parse::<Network>().is_ok_and(|network| network.contains(ip)),
            Err(_) => host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')),
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_takes_domains_addresses_networks_and_ports() {
        for (list, host, want) in [
            ("*", "git.example.com", true),
            ("other, Example.com", "git.example.com", true),
            (".example.com", "git.example.com", true),
            ("*.example.com:443", "git.example.com", true),
            ("example.com:8443", "git.example.com", false),
            ("ample.com,,", "git.example.com", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/16,2.3", "10.1.2.3", false),
            ("10.1.2.3:443", "10.1.2.3", true),
            ("[::1]:443", "::1", true),
            ("fd00::/8", "fd12::1", true),
        ] {
            assert_eq!(super::is_exempt(list, host, 443), want, "{list} for {host}");
        }
    }
}
