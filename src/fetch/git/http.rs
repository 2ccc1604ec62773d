//! git's smart HTTP protocol, for fetching.

use std::io::{self, Read, Write};

use anyhow::{Context, anyhow, bail, ensure};
use ureq::http::Response;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Body, BodyReader, RequestBuilder};
use url::Url;

use super::tls::Tls;
use super::{Address, Origin, Scheme, transport};
use crate::proxy;

const REDIRECTS: usize = 5;
/// Some servers speak git only to an agent whose name starts so.
const USER_AGENT: &str = concat!("git/2.0 (tidegate ", env!("CARGO_PKG_VERSION"), ")");

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    origin: Origin,
    is_proxied: bool,
}

impl Client {
    /// Asks for the references. As in git, only this first request may be redirected, and the rest follow it.
    pub fn discover(origin: &Origin) -> anyhow::Result<(Self, Exchange)> {
        let tls = Tls::new(&origin.auth)?;
        let mut client = Self::new(origin.clone(), &tls)?;
        for _ in 0..=REDIRECTS {
            let url = client.url("info/refs?service=git-upload-pack");
            let response = client.authorize(client.agent.get(&url)).call().map_err(|error| client.explain(error))?;
            let location = response.headers().get("location").filter(|_| response.status().is_redirection());
            let Some(location) = location else {
                let answer = client.body(response, "application/x-git-upload-pack-advertisement");
                let answer = answer.map_err(|error| match &client.origin.address {
                    moved if *moved == origin.address => error,
                    moved => error.context(format!("redirected to {}:{}", moved.host, moved.port)),
                })?;
                return Ok((client.clone(), Exchange { answer: Some(answer), ..client.exchange() }));
            };
            let address = redirect(&url, &String::from_utf8_lossy(location.as_bytes()))?;
            client = Self::new(client.origin.redirected(address), &tls)?;
        }
        bail!("it redirects more than {REDIRECTS} times")
    }

    pub fn exchange(&self) -> Exchange {
        Exchange { client: self.clone(), request: Vec::new(), answer: None }
    }

    fn new(origin: Origin, tls: &Tls) -> anyhow::Result<Self> {
        let address = &origin.address;
        let proxy = proxy::for_server(address.scheme == Scheme::Https, address.bare_host(), address.port)?;
        let silence = Some(transport::longest_silence());
        let is_proxied = proxy.is_some();
        let config = Agent::config_builder()
            .proxy(proxy)
            .user_agent(USER_AGENT)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_resolve(silence)
            .timeout_connect(silence)
            .timeout_per_read(silence)
            .timeout_per_write(silence)
            .timeout_global(Some(transport::longest_fetch()));
        let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default()).chain(tls.clone());
        Ok(Self { agent: Agent::with_parts(config.build(), connector, DefaultResolver::default()), origin, is_proxied })
    }

    fn url(&self, endpoint: &str) -> String {
        format!("{}/{endpoint}", self.origin.address.url().trim_end_matches('/'))
    }

    fn authorize<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match self.origin.basic() {
            Some(basic) => request.header("authorization", format!("Basic {basic}")),
            None => request,
        }
    }

    fn post(&self, body: &[u8]) -> anyhow::Result<BodyReader<'static>> {
        let result = "application/x-git-upload-pack-result";
        let request = self.authorize(self.agent.post(self.url("git-upload-pack"))).header("accept", result);
        let response = request.content_type("application/x-git-upload-pack-request").send(body);
        self.body(response.map_err(|error| self.explain(error))?, result)
    }

    fn body(&self, response: Response<Body>, media_type: &str) -> anyhow::Result<BodyReader<'static>> {
        let status = response.status();
        match (status.as_u16(), self.origin.basic().is_some()) {
            (200, _) if response.body().mime_type() == Some(media_type) => Ok(response.into_body().into_reader()),
            (200, _) => bail!("it does not answer as a git server does; check the URL"),
            (401 | 403, true) => bail!("it refuses the credentials ({status})"),
            (401 | 403, false) => bail!("it asks for credentials, and there are none for it ({status})"),
            (404, _) => bail!("there is no such repository, or no access to it ({status})"),
            _ => bail!("it answers {status}"),
        }
    }

    fn explain(&self, error: ureq::Error) -> anyhow::Error {
        let error = match error {
            ureq::Error::Io(error) => match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(
                    rustls::CertificateError::UnknownIssuer | rustls::CertificateError::Other(_),
                )) => anyhow!("its certificate is not trusted; put its authority in the CA bundle"),
                _ => error.into(),
            },
            ureq::Error::Timeout(_) => anyhow!("it does not answer in time"),
            other => anyhow!("{other}"),
        };
        if self.is_proxied { error.context("through the proxy") } else { error }
    }
}

/// The repository that a redirect of the request for its references leads to.
fn redirect(from: &str, location: &str) -> anyhow::Result<Address> {
    let target = Url::parse(from).and_then(|from| from.join(location)).context("it redirects to an invalid URL")?;
    let mut address = Address::parse(&target[..url::Position::AfterPath]).context("it redirects")?;
    let is_safe = address.scheme == Scheme::Https || (address.scheme == Scheme::Http && from.starts_with("http:"));
    ensure!(is_safe, "it redirects to a URL that is not https");
    let repository = address.path.strip_suffix("/info/refs");
    address.path = repository.context("it redirects to a page, perhaps to sign in; check the credentials")?.into();
    Ok(address)
}

/// One request and its answer. What is written is sent at the first read.
pub struct Exchange {
    client: Client,
    request: Vec<u8>,
    answer: Option<BodyReader<'static>>,
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let failed = |error| io::Error::other(format!("{error:#}"));
        match &mut self.answer {
            Some(answer) => answer.read(buffer),
            None => self.answer.insert(self.client.post(&self.request).map_err(failed)?).read(buffer),
        }
    }
}

impl Write for Exchange {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.request.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_redirect_leads_to_a_repository_and_never_out_of_tls() {
        for (location, want) in [
            ("/b.git/info/refs?service=git-upload-pack", Some("https://host/b.git")),
            ("https://me:pass@other:8443/b/info/refs", Some("https://other:8443/b")),
            ("http://host/a/info/refs", None),
            ("file:///a/info/refs", None),
            ("/login?next=/a/info/refs", None),
        ] {
            let got = super::redirect("https://host/a/info/refs", location).ok().map(|address| address.url());
            assert_eq!(got.as_deref(), want, "{location}");
        }
    }
}
