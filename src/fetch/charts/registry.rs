//! Reads from one repository of an OCI registry, logging in as the registry asks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use url::Url;

use super::Error;
use super::access::BundleCredentials;
use super::client::{Client, ExpectedResponse, Response, shown};
use super::location::api_host;

pub const JSON: ExpectedResponse = ExpectedResponse { accept: "application/json", limit: 16 << 20, is_text: true };

pub struct Registry<'a> {
    client: Client<'a>,
    /// `https://host/v2/name/`
    base: Url,
    /// The `Authorization` header, once the registry has asked for one.
    authorization: Option<String>,
    /// Set if the token is anonymous: the URL that was not allowed to have the credentials.
    withheld_from: Option<String>,
}

/// A `WWW-Authenticate` header.
#[derive(Debug, PartialEq)]
pub enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl<'a> Registry<'a> {
    /// `source` is `oci://host/name`.
    pub fn new(source: &'a Url, identity: &'a BundleCredentials<'a>) -> Result<Self, Error> {
        let scheme = if identity.credentials.basic_http { "http" } else { "https" };
        let base = format!("{scheme}://{}/v2{}/", api_host(source), source.path());
        let base = Url::parse(&base)
            .map_err(|error| Error::permanent(format!("{} is not valid ({error}); correct it", shown(source))))?;
        Ok(Self { client: Client::new(identity, source)?, base, authorization: None, withheld_from: None })
    }

    /// Asks for `path`, which is relative to the repository or a whole URL. Answers one challenge.
    pub fn send(&mut self, path: &str, expected: ExpectedResponse) -> Result<Response, Error> {
        let url = self.base.join(path).map_err(|_| self.unexpected_answer("a link that is no URL"))?;
        let response = self.attempt(&url, expected)?;
        // A challenge from where we were redirected to is not the registry's.
        if response.status() != 401 || response.url.origin() != self.base.origin() {
            return Ok(response);
        }
        let challenge = response.headers("www-authenticate").find_map(Challenge::parse);
        self.authorization = match challenge {
            Some(Challenge::Bearer { realm, service }) => Some(self.token(&realm, service.as_deref())?),
            Some(Challenge::Basic) | None => self.client.source_login(),
        };
        if self.authorization.is_some() { self.attempt(&url, expected) } else { Ok(response) }
    }

    pub fn body(&self, mut response: Response) -> Result<Vec<u8>, Error> {
        response.authorized &= self.withheld_from.is_none();
        let is_elsewhere = response.url.origin() != self.base.origin();
        response.body(|| {
            if is_elsewhere {
                return "the registry redirected there, and credentials do not follow; check its storage".into();
            }
            self.client.identity.why_none_sent(self.withheld_from.as_ref().unwrap_or(&shown(self.client.source)))
        })
    }

    /// The error for an answer that no registry should give.
    pub fn unexpected_answer(&self, what: &str) -> Error {
        let source = shown(self.client.source);
        Error::transient(format!("{source} answered with {what}; check that the host serves an OCI registry's API"))
    }

    fn attempt(&self, url: &Url, expected: ExpectedResponse) -> Result<Response, Error> {
        self.client
            .send(url, expected, &|url| self.authorization.clone().filter(|_| url.origin() == self.base.origin()))
    }

    /// Gets a token from `realm`, with the login if the registry may have that. A registry that is trusted with it could
    /// as well pass it on, and GitLab's and Docker Hub's realms are on other hosts.
    fn token(&mut self, realm: &str, service: Option<&str>) -> Result<String, Error> {
        let mut url = Url::parse(realm).map_err(|_| self.unexpected_answer("a token realm that is no URL"))?;
        let scope = format!("repository:{}:pull", self.client.source.path().trim_start_matches('/'));
        url.query_pairs_mut().extend_pairs(service.map(|service| ("service", service))).append_pair("scope", &scope);

        let of_source = self.client.source_login();
        let login = |to: &Url| {
            let keeps_tls = to.scheme() == "https" || self.base.scheme() == "http";
            of_source.clone().filter(|_| keeps_tls && to.origin() == url.origin())
        };
        let response = self.client.send(&url, JSON, &login)?;
        let refused = shown(if of_source.is_some() { &response.url } else { self.client.source });
        self.withheld_from = (!response.authorized).then(|| refused.clone());
        let body = response.body(|| self.client.identity.why_none_sent(&refused))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = ["token", "access_token"].iter().filter_map(|key| answer[key].as_str()).find(|it| !it.is_empty());
        Ok(format!("Bearer {}", token.ok_or_else(|| self.unexpected_answer("no token"))?))
    }
}

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        static PARAMETER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))"#).expect("the pattern is valid"));
        let (scheme, rest) = header.trim().split_once(' ').unwrap_or((header.trim(), ""));
        let mut parameters = BTreeMap::new();
        for found in PARAMETER.captures_iter(rest) {
            let value = found.get(2).or(found.get(3)).map_or("", |value| value.as_str());
            parameters.entry(found[1].to_lowercase()).or_insert_with(|| value.to_owned());
        }
        match scheme.to_lowercase().as_str() {
            "basic" => Some(Self::Basic),
            "bearer" => {
                Some(Self::Bearer { realm: parameters.remove("realm")?, service: parameters.remove("service") })
            }
            _ => None,
        }
    }
}
