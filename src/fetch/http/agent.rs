//! Builds the `ureq` agent through which every HTTP request goes.

use std::time::Duration;

use tidegate_model::Diagnostic;
use ureq::RequestBuilder;
use ureq::typestate::{WithBody, WithoutBody};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use url::{Position, Url};

use super::proxy;
use super::resolver::Guarded;
use super::tls::Tls;
use crate::reach::{Reach, Refusal};

pub struct Settings<'a> {
    pub user_agent: &'static str,
    /// PEM certificates to trust besides the system's.
    pub ca_bundle: &'a [u8],
    pub insecure_skip_verify: bool,
    /// For resolving the host's name, and again for connecting.
    pub connect_timeout: Duration,
    /// For each read and write.
    pub idle_timeout: Duration,
    /// Limits the addresses that it connects to.
    pub reach: Option<&'a Reach>,
}

/// It returns a redirect or an error status as it would any other response.
#[derive(Clone)]
pub struct Agent(ureq::Agent);

impl Agent {
    pub fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .user_agent(settings.user_agent)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_resolve(Some(settings.connect_timeout))
            .timeout_connect(Some(settings.connect_timeout))
            .timeout_per_read(Some(settings.idle_timeout))
            .timeout_per_write(Some(settings.idle_timeout));
        let tls = Tls::new(settings.ca_bundle, settings.insecure_skip_verify).map_err(|error| error.to_string())?;
        let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default()).chain(tls);
        Ok(Self(ureq::Agent::with_parts(config.build(), connector, Guarded(settings.reach.cloned()))))
    }

    /// `timeout` runs to the last byte of the response. A login in `url` is not sent.
    pub fn get(&self, url: &Url, timeout: Duration) -> Result<RequestBuilder<WithoutBody>, Diagnostic> {
        configure(self.0.get(without_login(url)), url, timeout)
    }

    pub fn post(&self, url: &Url, timeout: Duration) -> Result<RequestBuilder<WithBody>, Diagnostic> {
        configure(self.0.post(without_login(url)), url, timeout)
    }

    pub fn head(&self, url: &Url, timeout: Duration) -> Result<RequestBuilder<WithoutBody>, Diagnostic> {
        configure(self.0.head(without_login(url)), url, timeout)
    }

    pub fn put(&self, url: &Url, timeout: Duration) -> Result<RequestBuilder<WithBody>, Diagnostic> {
        configure(self.0.put(without_login(url)), url, timeout)
    }

    pub fn uses_proxy(url: &Url) -> bool {
        proxy::for_url(url).is_ok_and(|proxy| proxy.is_some())
    }
}

/// A proxy resolves the name itself, so what it resolves to here is all that can be checked. A name that only the proxy
/// knows is let through.
pub fn check_proxied(url: &Url, reach: &Reach) -> Result<(), Refusal> {
    if !Agent::uses_proxy(url) {
        return Ok(());
    }
    let resolved = url.socket_addrs(|| None).unwrap_or_default();
    resolved.iter().try_for_each(|address| reach.check_ip(address.ip()))
}

fn without_login(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery])
}

fn configure<B>(request: RequestBuilder<B>, url: &Url, timeout: Duration) -> Result<RequestBuilder<B>, Diagnostic> {
    Ok(request.config().proxy(proxy::for_url(url)?).timeout_global(Some(timeout)).build())
}

/// The failure of TLS that caused `error`, if one did.
pub fn tls_error(error: &ureq::Error) -> Option<&rustls::Error> {
    match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref()?.downcast_ref(),
        _ => None,
    }
}
