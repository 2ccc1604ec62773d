//! Makes requests to one repository of an OCI registry, logging in as the registry asks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use url::Url;

use super::Error;
use super::access::BundleCredentials;
use super::client::{Call, Client, ExpectedResponse, Response, shown};
use super::docker_config::Credential;
use super::location::api_host;

pub const JSON: ExpectedResponse = ExpectedResponse { accept: "application/json", limit: 16 << 20, is_text: true };

pub struct Registry<'a> {
    client: Client<'a>,
    /// `https://host/v2/name/`
    base: Url,
    /// What a token must allow.
    actions: &'static str,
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
        Ok(Self {
            client: Client::new(identity, source)?,
            base,
            actions: "pull",
            authorization: None,
            withheld_from: None,
        })
    }

    pub fn for_pushing(self) -> Self {
        Self { actions: "pull,push", ..self }
    }

    pub fn shown(&self) -> String {
        shown(self.client.source)
    }

    pub fn send(&mut self, path: &str, expected: ExpectedResponse) -> Result<Response, Error> {
        self.call(Call::Get, path, expected)
    }

    /// `path` is relative to the repository, or a whole URL. Answers one challenge.
    pub fn call(&mut self, call: Call, path: &str, expected: ExpectedResponse) -> Result<Response, Error> {
        let url = self.base.join(path).map_err(|_| self.unexpected_answer("a link that is no URL"))?;
        let response = self.attempt(call, &url, expected)?;
        // A challenge from where we were redirected to is not the registry's.
        if response.status() != 401 || response.url.origin() != self.base.origin() {
            return Ok(response);
        }
        let challenge = response.headers("www-authenticate").find_map(Challenge::parse);
        self.authorization = match (challenge, self.credential()?) {
            (_, Some(Credential::Bearer(token))) => Some(format!("Bearer {token}")),
            (Some(Challenge::Bearer { realm, service }), credential) => {
                Some(self.token(&realm, service.as_deref(), credential)?)
            }
            (_, Some(Credential::Basic(header))) => Some(header),
            (_, Some(Credential::Refresh(_)) | None) => None,
        };
        if self.authorization.is_some() { self.attempt(call, &url, expected) } else { Ok(response) }
    }

    /// It is looked for only when the registry asks, as that may run a program.
    fn credential(&self) -> Result<Option<Credential>, Error> {
        let identity = self.client.identity;
        match self.client.source_login() {
            Some(header) => Ok(Some(Credential::Basic(header))),
            None => identity.credentials.docker.credential(self.client.source, identity.helpers),
        }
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

    fn attempt(&self, call: Call, url: &Url, expected: ExpectedResponse) -> Result<Response, Error> {
        let authorization = |url: &Url| self.authorization.clone().filter(|_| url.origin() == self.base.origin());
        self.client.send(call, url, expected, &authorization)
    }

    /// Gets a token from `realm`, with the login if the registry may have that. A registry that is trusted with it could
    /// as well pass it on, and GitLab's and Docker Hub's realms are on other hosts.
    fn token(&mut self, realm: &str, service: Option<&str>, credential: Option<Credential>) -> Result<String, Error> {
        let mut url = Url::parse(realm).map_err(|_| self.unexpected_answer("a token realm that is no URL"))?;
        let scope = format!("repository:{}:{}", self.client.source.path().trim_start_matches('/'), self.actions);
        let asked = service.map(|service| ("service", service)).into_iter().chain([("scope", scope.as_str())]);
        let realm = url.origin();
        let may_have_it = |to: &Url| (to.scheme() == "https" || self.base.scheme() == "http") && to.origin() == realm;
        let response = match &credential {
            Some(Credential::Refresh(token)) if may_have_it(&url) => {
                let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "tidegate")];
                let form =
                    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(asked.chain(grant)).finish();
                let call = Call::Post("application/x-www-form-urlencoded", form.as_bytes());
                let mut response = self.client.send(call, &url, JSON, &|_| None)?;
                response.authorized = true;
                response
            }
            _ => {
                url.query_pairs_mut().extend_pairs(asked);
                let login = |to: &Url| match &credential {
                    Some(Credential::Basic(header)) if may_have_it(to) => Some(header.clone()),
                    _ => None,
                };
                self.client.send(Call::Get, &url, JSON, &login)?
            }
        };
        let refused = shown(if credential.is_some() { &response.url } else { self.client.source });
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
