//! Sends the request of a gate's check to the server that a Secret on the hub names.

use std::collections::BTreeMap;

use tidegate_model::Diagnostic;
use tidegate_model::check::{Answer, MAX_BODY_BYTES, TIMEOUT};
use url::Url;

use crate::server::{AllowedHosts, Server};

/// `secret` is the Secret's data.
pub fn ask(
    secret: &BTreeMap<String, Vec<u8>>,
    path_and_query: &str,
    allowed: &AllowedHosts,
) -> Result<Answer, Diagnostic> {
    let server = Server::new(secret, allowed, TIMEOUT)?;
    let mut request = server.agent.get(&url_of(server.address.clone(), path_and_query), TIMEOUT)?;
    for (name, value) in
        [("Authorization", server.bearer_or_basic().as_deref()), ("X-Scope-OrgID", server.text("tenant"))]
    {
        request = value.into_iter().fold(request, |request, value| request.header(name, value));
    }
    let mut response = request.call().map_err(|error| server.explain(&error))?;
    let body = response.body_mut().with_config().limit(MAX_BODY_BYTES as u64).read_to_vec();
    Ok(Answer { code: response.status().as_u16(), body: body.map_err(|error| server.explain(&error))? })
}

/// The check's path goes below that of the address, and its query after the address's own.
fn url_of(mut url: Url, path_and_query: &str) -> Url {
    let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
    if !path.is_empty() {
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    }
    let queries: Vec<&str> = url.query().into_iter().chain([query]).filter(|query| !query.is_empty()).collect();
    let query = queries.join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::host_pattern;

    #[test]
    fn a_path_stays_below_the_address() {
        for (address, path, want) in [
            ("http://a:9090", "/api/v1/query?query=up", "http://a:9090/api/v1/query?query=up"),
            ("https://a/prom/", "/x", "https://a/prom/x"),
            ("https://a/check?key=k", "", "https://a/check?key=k"),
            ("https://a/check?key=k", "/x?y=1", "https://a/check/x?key=k&y=1"),
            ("https://a", "//b/x", "https://a//b/x"),
        ] {
            assert_eq!(url_of(address.parse().unwrap(), path).as_str(), want);
        }
    }

    #[test]
    fn a_host_that_is_not_listed_is_not_asked() {
        let allowed =
            AllowedHosts { patterns: vec![host_pattern("*.example.com").unwrap()], ..AllowedHosts::default() };
        let secret = [("address".into(), b"http://a.example.com@127.0.0.1:1\n".into())].into();
        assert!(ask(&secret, "/", &allowed).is_err_and(|error| error.message.contains("--allow-host")));
    }
}
