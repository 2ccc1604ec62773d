//! Gives ureq the proxy for a server.

use tidegate_model::Diagnostic;
use tidegate_model::base::proxy;
use ureq::{Proxy, ProxyProtocol};
use url::Url;

/// ureq's own choice ignores the scheme, and the address ranges that clusters put in `NO_PROXY`.
pub fn for_url(url: &Url) -> Result<Option<Proxy>, Diagnostic> {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    let Some((name, value)) = proxy::from_environment(url.scheme() == "https", host, port) else { return Ok(None) };
    let proxy =
        Proxy::new(&value).ok().filter(|it| matches!(it.protocol(), ProxyProtocol::Http | ProxyProtocol::Https));
    // The error names the variable, and not its value, which may have a password.
    proxy.map(Some).ok_or_else(|| format!("{name} is not an http or https URL").into())
}
