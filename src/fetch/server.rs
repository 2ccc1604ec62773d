//! The server that the key `address` of a Secret on the hub names, for a check or a Notifier.
//!
//! No error quotes any of the Secret, as even the address may hold a key.

use std::collections::BTreeMap;
use std::time::Duration;

use globset::GlobMatcher;
use tidegate_model::Diagnostic;
use url::Url;

use crate::http::{self, Agent, Login, Settings};
use crate::reach::Reach;
use tidegate_model::base::network::Network;

/// Where the operator lets the addresses in Secrets lead.
#[derive(Clone, Default)]
pub struct AllowedHosts {
    /// With none, every host is allowed.
    pub patterns: Vec<GlobMatcher>,
    /// The link-local addresses that are allowed.
    pub local_addresses: Vec<Network>,
}

/// For the flag that lists a host, such as `*.example.com`.
pub fn host_pattern(text: &str) -> Result<GlobMatcher, Diagnostic> {
    if text.is_empty() || !text.chars().all(|it| it.is_ascii_alphanumeric() || "-.*_".contains(it)) {
        return Err("give a host's name or IPv4 address with no scheme and no port, such as *.example.com".into());
    }
    Ok(globset::Glob::new(&text.to_lowercase()).map_err(|error| error.to_string())?.compile_matcher())
}

pub struct Server {
    pub address: Url,
    pub agent: Agent,
    secret: BTreeMap<String, String>,
    timeout: Duration,
}

impl Server {
    pub fn new(
        secret: &BTreeMap<String, Vec<u8>>,
        allowed: &AllowedHosts,
        timeout: Duration,
    ) -> Result<Self, Diagnostic> {
        let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').trim().to_owned();
        let secret: BTreeMap<_, _> = secret.iter().map(|(key, bytes)| (key.clone(), text(bytes))).collect();
        let address = Url::parse(secret.get("address").ok_or("it has no key `address`")?).ok();
        let address = address.filter(|url| matches!(url.scheme(), "http" | "https"));
        let address = address.ok_or("its `address` is not an http:// or https:// URL")?;
        let host = address.host_str().unwrap_or_default();
        if !allowed.patterns.is_empty() && !allowed.patterns.iter().any(|pattern| pattern.is_match(host)) {
            return Err("its host is not allowed; have the operator list it with --allow-host".into());
        }
        let reach = Reach { listed: allowed.local_addresses.clone(), ..Reach::default() };
        http::check_proxied(&address, &reach).map_err(|refusal| refusal.to_string())?;
        let agent = Agent::new(&Settings {
            user_agent: "tidegate",
            ca_bundle: secret.get("ca.crt").map_or(&[], String::as_bytes),
            insecure_skip_verify: false,
            connect_timeout: timeout,
            idle_timeout: timeout,
            reach: Some(&reach),
        })?;
        Ok(Self { address, agent, secret, timeout })
    }

    /// The value of a key of the Secret, unless that is empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.secret.get(key).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// The header for `username` and `password`, or for the login in the address.
    pub fn basic(&self) -> Option<String> {
        let password = self.text("password").or(self.text("token")).unwrap_or_default().into();
        let login = self.text("username").map(|username| Login { username: username.into(), password });
        login.or(Login::in_url(&self.address)).map(|login| login.header())
    }

    pub fn bearer_or_basic(&self) -> Option<String> {
        self.text("token").map(|token| format!("Bearer {token}")).or(self.basic())
    }

    pub fn explain(&self, error: &ureq::Error) -> String {
        match error {
            _ if let Some(refusal) = http::refusal(error) => refusal.to_string(),
            _ if http::tls_error(error).is_some() => {
                "its server's certificate is not trusted; check the key ca.crt".into()
            }
            ureq::Error::Timeout(_) => format!("its server did not answer within {:?}", self.timeout),
            ureq::Error::BodyExceedsLimit(limit) => {
                format!("its server's answer is longer than the limit of {limit} bytes")
            }
            ureq::Error::Io(error) => format!("its server cannot be reached: {error}"),
            ureq::Error::HostNotFound => "its server's name cannot be resolved".into(),
            _ => "the request to its server has failed; check its keys for stray characters".into(),
        }
    }
}
