//! Sends the request of a gate's check to the server that a Secret on the hub names.

use std::collections::BTreeMap;

use globset::GlobMatcher;
use tidegate_model::Diagnostic;
use tidegate_model::check::{Answer, MAX_BODY_BYTES, TIMEOUT};
use url::Url;

use crate::http::{self, Agent, Login, Settings};
use crate::{Network, Reach};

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

/// `secret` is the Secret's data. No error quotes any of it, as even the address may hold a key.
pub fn ask(
    secret: &BTreeMap<String, Vec<u8>>,
    path_and_query: &str,
    allowed: &AllowedHosts,
) -> Result<Answer, Diagnostic> {
    let text = |key: &str| secret.get(key).map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    let address = text("address").ok_or("it has no key `address`")?;
    let url = url_of(&address, path_and_query).ok_or("its `address` is not an http:// or https:// URL")?;
    let host = url.host_str().unwrap_or_default();
    if !allowed.patterns.is_empty() && !allowed.patterns.iter().any(|pattern| pattern.is_match(host)) {
        return Err("its host is not allowed; have the operator list it with --allow-host".into());
    }
    let reach = Reach { listed: allowed.local_addresses.clone(), ..Reach::default() };
    http::check_proxied(&url, &reach).map_err(|refusal| refusal.to_string())?;
    let agent = Agent::new(&Settings {
        user_agent: "tidegate",
        ca_bundle: secret.get("ca.crt").map_or(&[], Vec::as_slice),
        insecure_skip_verify: false,
        connect_timeout: TIMEOUT,
        idle_timeout: TIMEOUT,
        reach: Some(&reach),
    })?;
    let login = text("username").map(|username| Login { username, password: text("password").unwrap_or_default() });
    let basic = login.or(Login::in_url(&url)).map(|login| login.header());
    let mut request = agent.get(&url, TIMEOUT)?;
    for (name, value) in [
        ("Authorization", text("token").map(|token| format!("Bearer {token}")).or(basic)),
        ("X-Scope-OrgID", text("tenant")),
    ] {
        request = value.into_iter().fold(request, |request, value| request.header(name, value));
    }
    let mut response = request.call().map_err(|error| explain(&error))?;
    let body = response.body_mut().with_config().limit(MAX_BODY_BYTES as u64).read_to_vec();
    Ok(Answer { code: response.status().as_u16(), body: body.map_err(|error| explain(&error))? })
}

/// The check's path goes below that of the address, and its query after the address's own.
fn url_of(address: &str, path_and_query: &str) -> Option<Url> {
    let mut url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
    if !path.is_empty() {
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    }
    let queries: Vec<&str> = url.query().into_iter().chain([query]).filter(|query| !query.is_empty()).collect();
    let query = queries.join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    Some(url)
}

fn explain(error: &ureq::Error) -> String {
    match error {
        _ if let Some(refusal) = http::refusal(error) => refusal.to_string(),
        _ if http::tls_error(error).is_some() => "its server's certificate is not trusted; check the key ca.crt".into(),
        ureq::Error::Timeout(_) => format!("its server did not answer within {TIMEOUT:?}"),
        ureq::Error::BodyExceedsLimit(limit) => {
            format!("its server's answer is longer than the limit of {limit} bytes")
        }
        ureq::Error::Io(error) => format!("its server cannot be reached: {error}"),
        ureq::Error::HostNotFound => "its server's name cannot be resolved".into(),
        _ => "the request to its server has failed; check its keys for stray characters".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_below_the_address() {
        for (address, path, want) in [
            ("http://a:9090", "/api/v1/query?query=up", "http://a:9090/api/v1/query?query=up"),
            ("https://a/prom/", "/x", "https://a/prom/x"),
            ("https://a/check?key=k", "", "https://a/check?key=k"),
            ("https://a/check?key=k", "/x?y=1", "https://a/check/x?key=k&y=1"),
            ("https://a", "//b/x", "https://a//b/x"),
        ] {
            assert_eq!(url_of(address, path).unwrap().as_str(), want);
        }
        assert_eq!(url_of("a:9090", "/"), None);
    }

    #[test]
    fn a_host_that_is_not_listed_is_not_asked() {
        let allowed =
            AllowedHosts { patterns: vec![host_pattern("*.example.com").unwrap()], ..AllowedHosts::default() };
        let secret = [("address".into(), b"http://a.example.com@127.0.0.1:1\n".into())].into();
        assert!(ask(&secret, "/", &allowed).is_err_and(|error| error.message.contains("--allow-host")));
    }
}
