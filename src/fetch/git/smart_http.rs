//! git's smart HTTP protocol, for fetching, with git's rules for redirects.

use std::io::{self, Read, Write};

use rustls::CertificateError;
use ureq::http::Response;
use ureq::{Body, BodyReader, RequestBuilder};
use url::Url;

use super::address::{Address, Scheme};
use super::error::GitError;
use super::origin::Origin;
use super::timeouts;
use crate::http::{self, Agent, rate_limits};

const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    origin: Origin,
}

impl Client {
    /// Asks for the references. As in git, only this first request may be redirected, and the rest follow it.
    pub fn discover(origin: &Origin) -> Result<(Self, Exchange), GitError> {
        let mut client = Self::new(origin)?;
        for _ in 0..=MAX_REDIRECTS {
            let url = client.url("info/refs?service=git-upload-pack")?;
            client.origin.guard().map(|reach| http::check_proxied(&url, reach)).transpose()?;
            rate_limits::check(&url, &client.account()).map_err(|paused| GitError::Failed(paused.to_string()))?;
            let request = client.authorize(client.agent.get(&url, timeouts::fetch())?);
            let response = request.call().map_err(|error| explain(&url, error))?;
            let location = response.headers().get("location").filter(|_| response.status().is_redirection());
            let Some(location) = location else {
                let answer = client.body(response, "application/x-git-upload-pack-advertisement");
                let answer = answer.map_err(|error| match &client.origin.address {
                    moved if *moved == origin.address => error,
                    moved => error.about(format!("redirected to {}:{}", moved.host, moved.port)),
                })?;
                return Ok((client.clone(), Exchange { answer: Some(answer), ..client.exchange() }));
            };
            let address = redirect(&url, &String::from_utf8_lossy(location.as_bytes()))?;
            client = Self::new(&client.origin.redirected(address).map_err(|error| error.about("it redirects"))?)?;
        }
        Err(GitError::Failed(format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    pub fn exchange(&self) -> Exchange {
        Exchange { client: self.clone(), request: Vec::new(), answer: None }
    }

    fn new(origin: &Origin) -> Result<Self, GitError> {
        Ok(Self { agent: origin.agent()?, origin: origin.clone() })
    }

    fn url(&self, endpoint: &str) -> Result<Url, GitError> {
        let url = format!("{}/{endpoint}", self.origin.address.url().trim_end_matches('/'));
        Url::parse(&url).map_err(|error| GitError::Invalid(format!("the URL is not valid: {error}")))
    }

    fn account(&self) -> String {
        self.origin.login().map(|login| login.header()).unwrap_or_default()
    }

    fn authorize<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match self.origin.login() {
            Some(login) => request.header("authorization", login.header()),
            None => request,
        }
    }

    fn post(&self, body: &[u8]) -> Result<BodyReader<'static>, GitError> {
        let result = "application/x-git-upload-pack-result";
        let url = self.url("git-upload-pack")?;
        let request = self.authorize(self.agent.post(&url, timeouts::fetch())?).header("accept", result);
        let response = request.content_type("application/x-git-upload-pack-request").send(body);
        self.body(response.map_err(|error| explain(&url, error))?, result)
    }

    fn body(&self, response: Response<Body>, media_type: &str) -> Result<BodyReader<'static>, GitError> {
        rate_limits::note(&self.url("")?, &self.account(), &response);
        let status = response.status();
        let has_login = self.origin.login().is_some();
        let message = match status.as_u16() {
            200 if response.body().mime_type() == Some(media_type) => return Ok(response.into_body().into_reader()),
            200 => "it does not answer as a git server does; check the URL".into(),
            401 | 403 if has_login => {
                self.origin.auth.github_app.iter().for_each(|app| app.forget(&self.origin.address));
                format!("it refuses the credentials ({status})")
            }
            401 | 403 => format!("it asks for credentials, and there are none for it ({status})"),
            404 => format!("there is no such repository, or no access to it ({status})"),
            _ => format!("it answers {status}"),
        };
        Err(GitError::Failed(message))
    }
}

/// Why a request got no response.
fn explain(url: &Url, error: ureq::Error) -> GitError {
    if let Some(refusal) = http::refusal(&error) {
        return refusal.clone().into();
    }
    let is_untrusted = matches!(
        http::tls_error(&error),
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
    );
    let error = match error {
        _ if is_untrusted => {
            GitError::Failed("its certificate is not trusted; put its authority in the CA bundle".into())
        }
        ureq::Error::Io(error) => error.into(),
        ureq::Error::Timeout(_) => GitError::Failed("it does not answer in time".into()),
        other => GitError::Failed(other.to_string()),
    };
    if Agent::uses_proxy(url) { error.about("through the proxy") } else { error }
}

/// The repository that a redirect of the request for its references leads to.
fn redirect(from: &Url, location: &str) -> Result<Address, GitError> {
    let refuse = |reason: String| GitError::Failed(format!("it redirects{reason}"));
    let target = from.join(location).map_err(|error| refuse(format!(" to an invalid URL: {error}")))?;
    let address = Address::parse(&target[..url::Position::AfterPath]).map_err(|error| refuse(format!(": {error}")))?;
    let is_safe = address.scheme == Scheme::Https || (address.scheme == Scheme::Http && from.scheme() == "http");
    if !is_safe {
        return Err(refuse(" to a URL that is not https".into()));
    }
    let Some(repository) = address.path.strip_suffix("/info/refs") else {
        return Err(refuse(" to a page, perhaps to sign in; check the credentials".into()));
    };
    Ok(Address { path: repository.into(), ..address })
}

/// One request and its answer. What is written is sent at the first read.
pub struct Exchange {
    client: Client,
    request: Vec<u8>,
    answer: Option<BodyReader<'static>>,
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.answer {
            Some(answer) => answer.read(buffer),
            None => self.answer.insert(self.client.post(&self.request).map_err(io::Error::other)?).read(buffer),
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
            let from = "https://host/a/info/refs".parse().unwrap();
            let got = super::redirect(&from, location).ok().map(|address| address.url());
            assert_eq!(got.as_deref(), want, "{location}");
        }
    }
}
