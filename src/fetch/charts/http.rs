//! Makes HTTP requests, deciding at each redirect anew whether credentials go along.

use std::io::Read;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tidegate_model::base::{gzip, limits};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use url::{Position, Url};

use super::Error;
use super::access::Identity;
use crate::proxy;

/// For a request with its redirects, to the last byte.
const TIME_LIMIT: Duration = Duration::from_secs(300);
const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const REDIRECTS: usize = 10;

static SYSTEM_ROOTS: LazyLock<Vec<Certificate<'static>>> = LazyLock::new(|| {
    rustls_native_certs::load_native_certs().certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
});

/// The kind of answer that a request is for.
#[derive(Clone, Copy)]
pub struct ExpectedResponse {
    pub accept: &'static str,
    pub limit: usize,
    /// Whether the server may compress it. An archive must arrive as it is stored, for its checksum.
    pub is_text: bool,
}

impl ExpectedResponse {
    pub const ARCHIVE: Self = Self { accept: "*/*", limit: limits::BUNDLE_BYTES, is_text: false };
}

/// Talks to the servers behind one source of charts.
pub struct Client<'a> {
    pub identity: &'a Identity<'a>,
    /// The URL that the user wrote.
    pub source: &'a Url,
    agent: ureq::Agent,
}

/// The answer at the end of any redirects.
pub struct Response {
    pub url: Url,
    /// Whether the request had an `Authorization` header.
    pub authorized: bool,
    wanted: ExpectedResponse,
    inner: ureq::http::Response<ureq::Body>,
}

impl<'a> Client<'a> {
    pub fn new(identity: &'a Identity<'a>, source: &'a Url) -> Self {
        let roots = SYSTEM_ROOTS.iter().cloned().chain(certificates(&identity.credentials.ca_bundle)).collect();
        #[expect(deprecated, reason = "kube uses ring, and would panic if a second provider were built in")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::Specific(Arc::new(roots)))
            .disable_verification(identity.credentials.insecure);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("tidegate/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(CONNECT_LIMIT))
            .timeout_connect(Some(CONNECT_LIMIT))
            .timeout_per_read(Some(SILENCE_LIMIT));
        Self { identity, source, agent: config.build().new_agent() }
    }

    /// The body at `url`. What is allowed for the source is allowed for what lies below it.
    pub fn get(&self, url: &Url, wanted: ExpectedResponse) -> Result<Vec<u8>, Error> {
        let login = |url: &Url| {
            let below = url.path().strip_prefix(self.source.path().trim_end_matches('/'));
            let is_below = below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            let of_source = self.source_login().filter(|_| is_below && url.origin() == self.source.origin());
            let loses_tls = self.source.scheme() == "https" && url.scheme() != "https";
            of_source.or_else(|| self.login_for(url).filter(|_| !loses_tls))
        };
        let response = self.send(url, wanted, &login)?;
        let source_was_refused = response.url.origin() == self.source.origin() && self.source_login().is_none();
        let refused = shown(if source_was_refused { self.source } else { &response.url });
        response.body(|| self.identity.why_none_sent(&refused))
    }

    /// The `Authorization` header for the source: from its own URL, or else from the Secret if that is allowed.
    pub fn source_login(&self) -> Option<String> {
        login_in(self.source).map(|(user, password)| basic(&user, &password)).or_else(|| self.login_for(self.source))
    }

    /// The `Authorization` header from the Secret, if it may go to `url`.
    fn login_for(&self, url: &Url) -> Option<String> {
        let Identity { credentials, scope } = self.identity;
        (self.identity.has_login() && scope.allows(url)).then(|| basic(&credentials.username, &credentials.password))
    }

    /// Follows redirects from `url`. `authorization` gives the header for each URL on the way.
    pub fn send(
        &self,
        url: &Url,
        wanted: ExpectedResponse,
        authorization: &dyn Fn(&Url) -> Option<String>,
    ) -> Result<Response, Error> {
        let (mut url, start) = (url.clone(), Instant::now());
        for _ in 0..=REDIRECTS {
            let response = self.once(&url, wanted, authorization(&url), TIME_LIMIT.saturating_sub(start.elapsed()))?;
            let next = response.headers("location").next().and_then(|location| url.join(location).ok());
            match next {
                Some(next) if matches!(response.status(), 301..=303 | 307 | 308) => url = next,
                _ => return Ok(response),
            }
        }
        Err(Error::transient(format!("{} redirects more than {REDIRECTS} times; check the URL", shown(&url))))
    }

    fn once(
        &self,
        url: &Url,
        wanted: ExpectedResponse,
        header: Option<String>,
        time: Duration,
    ) -> Result<Response, Error> {
        if !matches!(url.scheme(), "http" | "https") {
            let (source, scheme) = (shown(self.source), url.scheme());
            return Err(Error::permanent(format!("{source} refers to a {scheme}: URL; it must use https: or http:")));
        }
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let proxy = proxy::for_server(url.scheme() == "https", host, port)
            .map_err(|error| Error::permanent(error.to_string()))?;
        let mut request = self
            .agent
            .get(format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]))
            .header("accept", wanted.accept)
            .header("accept-encoding", if wanted.is_text { "gzip" } else { "identity" });
        if let Some(header) = &header {
            request = request.header("authorization", header);
        }
        let inner = request.config().proxy(proxy).timeout_global(Some(time)).build().call();
        let inner = inner.map_err(|error| self.unreachable(url, &error))?;
        Ok(Response { url: url.clone(), authorized: header.is_some(), wanted, inner })
    }

    fn unreachable(&self, url: &Url, error: &ureq::Error) -> Error {
        let tls = match error {
            ureq::Error::Rustls(error) => Some(error),
            ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
            _ => None,
        };
        let mend = match tls {
            Some(rustls::Error::InvalidCertificate(_)) => "if it has a CA of its own, put that in the Secret's cacerts",
            Some(_) if self.source.scheme() == "oci" => "if the registry has no TLS, set basicHTTP in the Secret",
            _ => "check the URL, and that the hub can reach it",
        };
        // This one quotes the whole URL.
        let cause = if matches!(error, ureq::Error::BadUri(_)) { "bad URL".into() } else { error.to_string() };
        Error::transient(format!("cannot fetch {}: {cause}; {mend}", shown(url)))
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
        let (url, limit) = (shown(&self.url), self.wanted.limit);
        let mend = match self.status() {
            200 => None,
            401 | 403 if self.authorized => Some("the credentials were refused; check them, and their rights".into()),
            401 | 403 => Some(why_none_sent()),
            404 | 410 => Some("check the URL".into()),
            _ => Some("if that lasts, ask whoever runs the server".into()),
        };
        if let Some(mend) = mend {
            return Err(Error::transient(format!("{url} answered {}: {mend}", self.inner.status())));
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
            [0x1f, 0x8b, ..] if self.wanted.is_text => gzip::unpack(&bytes, limit).map_err(broken),
            _ => Ok(bytes),
        }
    }
}

/// A URL for a message: without its login, and without its query, which may hold a token.
pub fn shown(url: &Url) -> String {
    let (scheme, rest) = (url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
    // A password with a bare `/` in it parses as a port and a path.
    let hidden = rest.rsplit_once('@').filter(|(before, _)| before.contains(':'));
    hidden.map_or_else(|| format!("{scheme}://{rest}"), |(_, after)| format!("{scheme}://***@{after}"))
}

/// The user name and password that are written into `url`.
pub fn login_in(url: &Url) -> Option<(String, String)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (!url.username().is_empty() || url.password().is_some())
        .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())))
}

pub fn certificates(pem: &[u8]) -> impl Iterator<Item = Certificate<'static>> {
    ureq::tls::parse_pem(pem).map_while(Result::ok).filter_map(|item| match item {
        PemItem::Certificate(certificate) => Some(certificate),
        _ => None,
    })
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}
