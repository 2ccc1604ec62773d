//! Makes HTTP requests to chart servers and registries, deciding again at each redirect whether credentials are sent.

use std::io::Read;
use std::time::{Duration, Instant};

use tidegate_model::Diagnostic;
use tidegate_model::base::{gzip, limits};
use ureq::RequestBuilder;
use url::{Position, Url};

use super::access::BundleCredentials;
use super::{Error, patterns};
use crate::http::{self, Agent, Login, rate_limits};
use crate::reach::Refusal;

/// For a request with its redirects, to the last byte.
const TIME_LIMIT: Duration = Duration::from_secs(300);
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const IDLE_LIMIT: Duration = Duration::from_secs(60);
const REDIRECTS: usize = 10;

/// The kind of answer that a request is for.
#[derive(Clone, Copy)]
pub struct ExpectedResponse {
    pub accept: &'static str,
    pub limit: usize,
    /// Whether the server may compress it. An archive must arrive as it is stored, for its checksum.
    pub is_text: bool,
}

impl ExpectedResponse {
    /// GitHub gives a release's asset only to a request that names its type.
    pub const ARCHIVE: Self =
        Self { accept: "application/gzip, application/octet-stream, */*", limit: limits::BUNDLE_BYTES, is_text: false };
}

/// A request's method, with its media type and its body if it has one.
#[derive(Clone, Copy)]
pub enum Call<'a> {
    Get,
    Head,
    Post(&'a str, &'a [u8]),
    Put(&'a str, &'a [u8]),
}

/// Talks to the servers behind one source of charts.
pub struct Client<'a> {
    pub identity: &'a BundleCredentials<'a>,
    /// The URL that the user wrote.
    pub source: &'a Url,
    agent: Agent,
}

/// The answer at the end of any redirects.
pub struct Response {
    pub url: Url,
    /// Whether the request had an `Authorization` header.
    pub authorized: bool,
    expected: ExpectedResponse,
    inner: ureq::http::Response<ureq::Body>,
}

impl<'a> Client<'a> {
    pub fn new(identity: &'a BundleCredentials<'a>, source: &'a Url) -> Result<Self, Error> {
        let agent = Agent::new(&http::Settings {
            user_agent: concat!("tidegate/", env!("CARGO_PKG_VERSION")),
            ca_bundle: &identity.credentials.auth.ca_bundle,
            insecure_skip_verify: identity.credentials.auth.insecure_skip_tls_verify,
            connect_timeout: CONNECT_LIMIT,
            idle_timeout: IDLE_LIMIT,
            reach: Some(identity.reach),
        });
        Ok(Self { identity, source, agent: agent.map_err(Error::permanent)? })
    }

    /// The body at `url`. The source's credentials also go to the paths below it.
    pub fn get(&self, url: &Url, expected: ExpectedResponse) -> Result<Vec<u8>, Error> {
        let login = |url: &Url| {
            let below = url.path().strip_prefix(self.source.path().trim_end_matches('/'));
            let is_below = below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            let of_source = self.source_login().filter(|_| is_below && url.origin() == self.source.origin());
            let loses_tls = self.source.scheme() == "https" && url.scheme() != "https";
            of_source.or_else(|| self.login_for(url).filter(|_| !loses_tls))
        };
        // A presigned URL of object storage refuses any other login, so another host gets one only if it asks.
        let mut response =
            self.send(Call::Get, url, expected, &|to| login(to).filter(|_| to.origin() == url.origin()))?;
        if response.status() == 401 && !response.authorized && login(&response.url).is_some() {
            let asking = response.url;
            response =
                self.send(Call::Get, &asking, expected, &|to| login(to).filter(|_| to.origin() == asking.origin()))?;
        }
        let source_was_refused = response.url.origin() == self.source.origin() && self.source_login().is_none();
        let refused = shown(if source_was_refused { self.source } else { &response.url });
        response.body(|| self.identity.why_none_sent(&refused))
    }

    /// The `Authorization` header for the source: from its own URL, or else from the Secret if that is allowed.
    pub fn source_login(&self) -> Option<String> {
        Login::in_url(self.source).map(|login| login.header()).or_else(|| self.login_for(self.source))
    }

    /// The `Authorization` header from the Secret, if it may go to `url`.
    fn login_for(&self, url: &Url) -> Option<String> {
        self.identity.login().filter(|_| self.identity.scope.allows(url)).map(|login| login.header())
    }

    /// Follows redirects from `url`. `authorization` gives the header for each URL on the way.
    pub fn send(
        &self,
        call: Call,
        url: &Url,
        expected: ExpectedResponse,
        authorization: &dyn Fn(&Url) -> Option<String>,
    ) -> Result<Response, Error> {
        // A body may hold a token.
        let follows = |next: &Url| matches!(call, Call::Get | Call::Head) || next.origin() == url.origin();
        let mut url = url.clone();
        let start = Instant::now();
        for _ in 0..=REDIRECTS {
            let response =
                self.request(call, &url, expected, authorization(&url), TIME_LIMIT.saturating_sub(start.elapsed()))?;
            let next = response.headers("location").next().and_then(|location| url.join(location).ok());
            match next {
                Some(next) if matches!(response.status(), 301..=303 | 307 | 308) && follows(&next) => url = next,
                _ => return Ok(response),
            }
        }
        Err(Error::transient(format!("{} redirects more than {REDIRECTS} times; check the URL", shown(&url))))
    }

    fn request(
        &self,
        call: Call,
        url: &Url,
        expected: ExpectedResponse,
        header: Option<String>,
        time: Duration,
    ) -> Result<Response, Error> {
        if !matches!(url.scheme(), "http" | "https") {
            let message =
                format!("{} refers to a {}: URL; it must use https: or http:", shown(self.source), url.scheme());
            return Err(Error::permanent(message));
        }
        let reach = self.identity.reach;
        let allowed = patterns::check(reach, self.source, url).and_then(|()| http::check_proxied(url, reach));
        allowed.map_err(|refusal| forbidden(url, &refusal))?;
        let account = self.source_login().unwrap_or_else(|| self.identity.credentials.docker.fingerprint());
        rate_limits::check(url, &account)
            .map_err(|wait| Error::transient(format!("cannot fetch {}: {wait}", shown(url))))?;
        let mut headers =
            vec![("accept", expected.accept), ("accept-encoding", if expected.is_text { "gzip" } else { "identity" })];
        headers.extend(header.as_deref().map(|header| ("authorization", header)));
        let sent = match call {
            Call::Get => with_headers(self.agent.get(url, time), &headers)?.call(),
            Call::Head => with_headers(self.agent.head(url, time), &headers)?.call(),
            Call::Post(type_, body) => {
                with_headers(self.agent.post(url, time), &headers)?.content_type(type_).send(body)
            }
            Call::Put(type_, body) => with_headers(self.agent.put(url, time), &headers)?.content_type(type_).send(body),
        };
        let inner = sent.map_err(|error| self.unreachable(url, &error))?;
        rate_limits::note(url, &account, &inner);
        Ok(Response { url: url.clone(), authorized: header.is_some(), expected, inner })
    }

    fn unreachable(&self, url: &Url, error: &ureq::Error) -> Error {
        if let Some(refusal) = http::refusal(error) {
            return forbidden(url, refusal);
        }
        let advice = self.identity.advice;
        let hint = match http::tls_error(error) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                format!("if it has a CA of its own, {}", advice.for_authority)
            }
            Some(_) if self.source.scheme() == "oci" => {
                format!("if the registry has no TLS, {}", advice.for_plain_http)
            }
            _ => "check the URL, and that the server is up and in reach".into(),
        };
        // The text of `BadUri` quotes the whole URL, which may hold a token.
        let cause = if matches!(error, ureq::Error::BadUri(_)) { "bad URL".into() } else { error.to_string() };
        Error::transient(format!("cannot fetch {}: {cause}; {hint}", shown(url)))
    }
}

impl Response {
    pub fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.inner.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    /// The body of a success. That of a failure is never shown, since servers echo what they were sent.
    pub fn body(self, why_none_sent: impl FnOnce() -> String) -> Result<Vec<u8>, Error> {
        let url = shown(&self.url);
        let limit = self.expected.limit;
        let hint = match self.status() {
            200..=202 => None,
            401 | 403 if self.authorized => Some("the credentials were refused; check them, and their rights".into()),
            401 | 403 => Some(why_none_sent()),
            429 => Some("its rate limit is reached; wait, or log in".into()),
            404 | 410 => Some("check the URL".into()),
            _ => Some("if that lasts, ask whoever runs the server".into()),
        };
        if let Some(hint) = hint {
            return Err(Error::transient(format!("{url} answered {}: {hint}", self.inner.status())));
        }
        let too_large = || Error::permanent(format!("{url} is larger than the limit of {} MiB", limit >> 20));
        if self.inner.body().content_length().is_some_and(|length| length > limit as u64) {
            return Err(too_large());
        }
        let broken = |error| Error::transient(format!("cannot read {url}: {error}"));
        let mut bytes = Vec::new();
        self.inner.into_body().into_reader().take(limit as u64 + 1).read_to_end(&mut bytes).map_err(broken)?;
        match bytes[..] {
            _ if bytes.len() > limit => Err(too_large()),
            [0x1f, 0x8b, ..] if self.expected.is_text => gzip::unpack(&bytes, limit).map_err(broken),
            _ => Ok(bytes),
        }
    }
}

fn with_headers<B>(
    request: Result<RequestBuilder<B>, Diagnostic>,
    headers: &[(&str, &str)],
) -> Result<RequestBuilder<B>, Error> {
    let request = request.map_err(Error::permanent)?;
    Ok(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
}

/// It is transient, as an index, a redirect or a name's address may be corrected with no new commit.
fn forbidden(url: &Url, refusal: &Refusal) -> Error {
    let refusal = match refusal.clone() {
        Refusal::Pattern { address, patterns } => {
            Refusal::Pattern { address: address.parse().map_or(address, |url| shown(&url)), patterns }
        }
        other => other,
    };
    Error::transient(format!("cannot fetch {}: {refusal}", shown(url)))
}

/// A URL for a message: without its login, and without its query, which may hold a token.
pub fn shown(url: &Url) -> String {
    let scheme = url.scheme();
    let rest = &url[Position::BeforeHost..Position::AfterPath];
    // A password with a bare `/` in it parses as a port and a path.
    let hidden = rest.rsplit_once('@').filter(|(before, _)| before.contains(':'));
    hidden.map_or_else(|| format!("{scheme}://{rest}"), |(_, after)| format!("{scheme}://***@{after}"))
}
