//! Reads a source's credentials for chart servers and registries from its Secrets.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use globset::GlobBuilder;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tidegate_model::Diagnostic;
use tidegate_model::base::{paths, yaml};
use url::{Position, Url};

use super::cache::Key;
use super::docker_config::{self, DockerConfig, Helpers};
use super::scope::AllowedUrls;
use crate::git::Auth;
use crate::http::{self, Login};
use crate::reach::Reach;

const PATHS_KEY: &str = "secrets-path.yaml";

/// One source's credentials for chart servers and registries, and the servers that may get them.
#[derive(Clone, Default)]
pub struct Access {
    common: Credentials,
    /// By a bundle's folder, or by a glob of folders.
    by_path: BTreeMap<String, Credentials>,
    scope: AllowedUrls,
    insecure: bool,
    reach: Reach,
    helpers: Helpers,
    advice: Advice,
}

/// How messages tell a user to mend a connection. That depends on where the settings come from.
#[derive(Clone, Copy)]
pub struct Advice {
    /// `None` for a GitRepo's charts, where that depends on `helmRepoURLRegex`.
    pub for_login: Option<&'static str>,
    pub for_authority: &'static str,
    pub for_plain_http: &'static str,
}

impl Default for Advice {
    fn default() -> Self {
        Self {
            for_login: None,
            for_authority: "put that in the Secret's cacerts",
            for_plain_http: "set basicHTTP in the Secret",
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Credentials {
    pub auth: Auth,
    /// Whether OCI registries are reached without TLS.
    pub basic_http: bool,
    /// It names its own registries, so no pattern limits it.
    pub docker: DockerConfig,
}

/// The credentials of one bundle, and the servers that may get them.
pub(crate) struct BundleCredentials<'a> {
    pub credentials: Credentials,
    pub scope: &'a AllowedUrls,
    pub reach: &'a Reach,
    pub helpers: &'a Helpers,
    pub advice: Advice,
}

impl Access {
    /// From the data of the Secrets that `helmSecretName` and `helmSecretNameForPaths` name, and `helmRepoURLRegex`.
    pub fn from_secrets(
        secret: Option<&BTreeMap<String, Vec<u8>>>,
        for_paths: Option<&BTreeMap<String, Vec<u8>>>,
        url_regex: &str,
        insecure_skip_tls_verify: bool,
    ) -> Result<Access, Diagnostic> {
        let common = secret.map(from_secret).transpose().map_err(|error| format!("helmSecretName: {error}"))?;
        let by_path = for_paths.map(by_path).transpose().map_err(|error| format!("helmSecretNameForPaths: {error}"))?;
        Ok(Self {
            common: common.unwrap_or_default(),
            by_path: by_path.unwrap_or_default(),
            scope: AllowedUrls::new(url_regex)?,
            insecure: insecure_skip_tls_verify,
            ..Self::default()
        })
    }

    /// For a source that names its servers itself, and whose Secret is for those alone.
    pub fn for_servers<'a>(
        secret: &BTreeMap<String, Vec<u8>>,
        urls: impl IntoIterator<Item = &'a str>,
        insecure_skip_tls_verify: bool,
        advice: Advice,
    ) -> Result<Access, Diagnostic> {
        let server = |url: Url| format!("{}://{}/", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
        let servers: BTreeSet<String> =
            urls.into_iter().flat_map(Url::parse).map(|url| regex::escape(&server(url))).collect();
        let scope = AllowedUrls::new(&Vec::from_iter(servers).join("|"))?;
        Ok(Self { common: from_secret(secret)?, scope, insecure: insecure_skip_tls_verify, advice, ..Self::default() })
    }

    pub fn with_helpers(self, helpers: Helpers) -> Self {
        Self { helpers, ..self }
    }

    /// Limits the servers that charts may come from.
    pub fn within(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// An entry for exactly `folder` wins, then the first glob in sorted order, then the common Secret.
    pub(crate) fn identity(&self, folder: &str) -> BundleCredentials<'_> {
        let folder = paths::normalize(folder);
        let matches = |pattern: &str| {
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(&folder))
        };
        let by_glob = || self.by_path.iter().find(|(pattern, _)| matches(pattern)).map(|(_, found)| found);
        let mut credentials = self.by_path.get(&folder).or_else(by_glob).unwrap_or(&self.common).clone();
        credentials.auth.insecure_skip_tls_verify |= self.insecure;
        BundleCredentials {
            credentials,
            scope: &self.scope,
            reach: &self.reach,
            helpers: &self.helpers,
            advice: self.advice,
        }
    }
}

impl BundleCredentials<'_> {
    /// The cache key of `what`. It covers the credentials, the TLS settings and the reach, so no tenant is served a
    /// chart that it could not fetch itself.
    pub fn key(&self, what: &[&str]) -> Key {
        let Credentials { auth, basic_http, docker } = &self.credentials;
        let Auth {
            username,
            password,
            ssh_private_key,
            ssh_passphrase,
            known_hosts,
            ca_bundle,
            insecure_skip_tls_verify,
            github_app: _,
        } = auth;
        let reach = format!("{:?} {:?} {}", self.reach, self.helpers, docker.fingerprint());
        let texts = [username, password, ssh_private_key, ssh_passphrase, known_hosts, self.scope.pattern(), &reach];
        let mut hash = Sha256::new_with_prefix([u8::from(*insecure_skip_tls_verify), u8::from(*basic_http)]);
        for part in texts.iter().chain(what).map(|text| text.as_bytes()).chain([ca_bundle.as_slice()]) {
            hash.update(part.len().to_le_bytes());
            hash.update(part);
        }
        hash.finalize().into()
    }

    pub fn login(&self) -> Option<Login> {
        let Auth { username, password, .. } = self.credentials.auth.clone();
        (!username.is_empty() || !password.is_empty()).then_some(Login { username, password })
    }

    /// Says why `url` was asked with no credentials, and how to change that.
    pub fn why_none_sent(&self, url: &str) -> String {
        let reason = if self.credentials.docker.is_set() && self.login().is_none() {
            format!("the Docker config has no valid login for {url}; add one")
        } else if let Some(advice) = self.advice.for_login {
            match self.login() {
                None => format!("there are none; {advice}"),
                Some(_) => format!("they go only to the server that is named, and not to {url}"),
            }
        } else if self.login().is_none() && self.credentials.auth.ssh_private_key.is_empty() {
            "the GitRepo has none for this bundle; set helmSecretName and helmRepoURLRegex".into()
        } else if self.scope.pattern().is_empty() {
            format!("the GitRepo's helmRepoURLRegex is empty; set it to match {url}")
        } else if self.login().is_none() && !url.contains('@') && !url.starts_with("ssh:") {
            "the Secret has only an SSH key; add username and password".into()
        } else {
            format!("the GitRepo's helmRepoURLRegex does not allow {url}; widen it if you trust that server")
        };
        format!("no credentials were sent, because {reason}")
    }
}

/// From the keys of the Secret that `helmSecretName` names.
fn from_secret(data: &BTreeMap<String, Vec<u8>>) -> Result<Credentials, Diagnostic> {
    let bytes = |key: &str| data.get(key).cloned().unwrap_or_default();
    let text = |key: &str| utf8(key, bytes(key));
    let line = |key: &str| text(key).map(|text| text.trim_end_matches(['\r', '\n']).to_owned());
    let auth = Auth {
        username: line("username")?,
        password: line("password")?,
        ssh_private_key: text("ssh-privatekey")?,
        ssh_passphrase: line("passphrase")?,
        known_hosts: text("known_hosts")?,
        ca_bundle: certificates("cacerts", bytes("cacerts"))?,
        insecure_skip_tls_verify: flag("insecureSkipVerify", &text("insecureSkipVerify")?)?,
        github_app: None,
    };
    let docker = data.get(docker_config::SECRET_KEY).map(|bytes| DockerConfig::parse(bytes)).transpose();
    let docker = docker.map_err(|error| error.in_file(docker_config::SECRET_KEY))?.unwrap_or_default();
    Ok(Credentials { auth, basic_http: flag("basicHTTP", &text("basicHTTP")?)?, docker })
}

fn by_path(data: &BTreeMap<String, Vec<u8>>) -> Result<BTreeMap<String, Credentials>, Diagnostic> {
    let file = data.get(PATHS_KEY).ok_or_else(|| format!("the Secret has no key {PATHS_KEY}; add it"))?;
    // The parser's own message could quote a password.
    let documents = yaml::read(file).map_err(|error| {
        format!("{PATHS_KEY} is not valid YAML at line {}; put passwords in quotes", error.line.unwrap_or(1))
    })?;
    let Some(document) = documents.first() else { return Ok(BTreeMap::new()) };
    let shape = || format!("{PATHS_KEY} must map each bundle folder to fields such as username and password");
    let entry = |(path, fields): (&String, &Value)| {
        let credentials = from_path_entry(fields.as_object().ok_or_else(shape)?);
        Ok((paths::normalize(path), credentials.map_err(|error| format!("{path}: {error}"))?))
    };
    document.value.as_object().ok_or_else(shape)?.iter().map(entry).collect()
}

/// From one entry of `secrets-path.yaml`.
fn from_path_entry(fields: &serde_json::Map<String, Value>) -> Result<Credentials, Diagnostic> {
    let text = |key: &str| match fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
        Some((_, value)) => super::metadata::text(value),
        None => String::new(),
    };
    let bytes = |key: &str| {
        let encoded = text(key).replace(char::is_whitespace, "");
        BASE64_STANDARD.decode(encoded).map_err(|_| format!("{key} is not base64; encode it"))
    };
    let auth = Auth {
        username: text("username"),
        password: text("password"),
        ssh_private_key: utf8("sshPrivateKey", bytes("sshPrivateKey")?)?,
        ssh_passphrase: text("sshPassphrase"),
        known_hosts: utf8("sshKnownHosts", bytes("sshKnownHosts")?)?,
        ca_bundle: certificates("caBundle", bytes("caBundle")?)?,
        insecure_skip_tls_verify: flag("insecureSkipVerify", &text("insecureSkipVerify"))?,
        github_app: None,
    };
    Ok(Credentials { auth, basic_http: flag("basicHTTP", &text("basicHTTP"))?, docker: DockerConfig::default() })
}

fn utf8(key: &str, bytes: Vec<u8>) -> Result<String, Diagnostic> {
    String::from_utf8(bytes).map_err(|_| format!("{key} is not text; save it as UTF-8").into())
}

fn flag(key: &str, text: &str) -> Result<bool, Diagnostic> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" | "" => Ok(false),
        _ => Err(format!("{key} must be true or false").into()),
    }
}

fn certificates(key: &str, pem: Vec<u8>) -> Result<Vec<u8>, Diagnostic> {
    if !pem.trim_ascii().is_empty() && http::certificates(&pem).is_empty() {
        return Err(format!("{key} holds no certificate; give it in PEM form").into());
    }
    Ok(pem)
}
