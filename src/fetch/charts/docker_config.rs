//! Finds a registry's credentials in Docker's `config.json`, or gets them from a credential helper that it names.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use globset::GlobBuilder;
use serde_json::Value;
use tidegate_model::Diagnostic;
use tidegate_model::base::object::text;
use tidegate_model::base::{limits, names, yaml};
use tidegate_render::program;
use url::{Position, Url};

use super::Error;
use crate::http::Login;

/// The key of a Secret of the type `kubernetes.io/dockerconfigjson`.
pub const SECRET_KEY: &str = ".dockerconfigjson";
const DOCKER_HUB: &str = "docker.io";

/// Not `Debug`, as it holds passwords.
#[derive(Clone, Default)]
pub struct DockerConfig(Value);

/// The credential helpers that may be run.
#[derive(Clone, Debug)]
pub enum Helpers {
    /// For a user's own machine.
    Any,
    Listed(Vec<String>),
}

impl Default for Helpers {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

#[derive(PartialEq)]
pub enum Credential {
    /// The `Authorization` header.
    Basic(String),
    /// An identity token, which the registry's token service exchanges.
    Refresh(String),
    Bearer(String),
}

impl DockerConfig {
    pub fn parse(bytes: &[u8]) -> Result<Self, Diagnostic> {
        // The parser's own message could quote a password.
        let json: Value = serde_json::from_str(&yaml::decode(bytes)?).map_err(|error| {
            Diagnostic::new("it is not valid JSON; write it with `docker login`").at_line(error.line())
        })?;
        if json.is_object() { Ok(Self(json)) } else { Err("it must be a JSON object with `auths`".into()) }
    }

    pub fn is_set(&self) -> bool {
        !self.0.is_null()
    }

    pub fn fingerprint(&self) -> String {
        names::sha256_hex(self.0.to_string())
    }

    /// `source` is `oci://host/name`. It blocks while a helper runs.
    pub fn credential(&self, source: &Url, helpers: &Helpers) -> Result<Option<Credential>, Error> {
        let stored = entry_for(&self.0["auths"], source).and_then(stored_credential);
        let helper = entry_for(&self.0["credHelpers"], source).unwrap_or(&self.0["credsStore"]);
        let Some(helper) = helper.as_str().filter(|name| !name.is_empty()) else { return Ok(stored) };
        match helpers {
            Helpers::Listed(names) if !names.iter().any(|name| name == helper) => stored.map(Some).ok_or_else(|| {
                let advice = "the operator allows one for a namespace with --allow-credential-helper";
                Error::transient(format!(
                    "the credential helper {:?} is not allowed here; {advice}",
                    limits::cut(helper, 100)
                ))
            }),
            _ => Ok(run_helper(helper, source).map_err(Error::transient)?.or(stored)),
        }
    }
}

fn host_of(authority: &str) -> String {
    let host = authority.to_lowercase();
    if ["index.docker.io", "registry-1.docker.io"].contains(&host.as_str()) { DOCKER_HUB.into() } else { host }
}

/// As for the kubelet, a key may have a scheme, a `*` for one part of the host, and a path. The longest that fits counts.
fn entry_for<'a>(entries: &'a Value, source: &Url) -> Option<&'a Value> {
    let host = host_of(&source[Position::BeforeHost..Position::AfterPort]);
    let fit = |(key, entry): (&String, &'a Value)| {
        let key = key.split_once("://").map_or(key.as_str(), |(_, rest)| rest).trim_end_matches('/');
        let (pattern, path) = key.split_once('/').unwrap_or((key, ""));
        let path = if ["v1", "v2"].contains(&path) { "" } else { path };
        let pattern = host_of(pattern);
        let parts = |name: &str| name.replace(['.', ':'], "/");
        let glob = GlobBuilder::new(&parts(&pattern).replace("**", "*")).literal_separator(true).build();
        let is_host = pattern == host || (pattern.contains('*') && glob.ok()?.compile_matcher().is_match(parts(&host)));
        let is_below = path.is_empty() || format!("{}/", source.path()).starts_with(&format!("/{path}/"));
        (is_host && is_below).then_some(((path.len(), pattern == host), entry))
    };
    entries.as_object()?.iter().filter_map(fit).max_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}

fn stored_credential(entry: &Value) -> Option<Credential> {
    let field = |name: &str| entry[name].as_str().map(str::trim).filter(|text| !text.is_empty()).map(String::from);
    let encoded = || {
        let pair = String::from_utf8(BASE64_STANDARD.decode(field("auth")?).ok()?).ok()?;
        // `echo user:password | base64` adds a line break.
        let (username, password) = pair.trim_end_matches(['\r', '\n']).split_once(':')?;
        Some(Login { username: username.into(), password: password.into() })
    };
    let login = || encoded().or_else(|| Some(Login { username: field("username")?, password: field("password")? }));
    let token = field("registrytoken").map(Credential::Bearer).or(field("identitytoken").map(Credential::Refresh));
    token.or_else(|| Some(Credential::Basic(login()?.header())))
}

fn run_helper(name: &str, source: &Url) -> Result<Option<Credential>, Diagnostic> {
    let program = format!("docker-credential-{name}");
    let host = host_of(&source[Position::BeforeHost..Position::AfterPort]);
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { &host };
    let output = program::output(Command::new(program::find(&program)?).arg("get"), server.as_bytes());
    let output = output.map_err(|error| format!("{program}: {error}"))?;
    if !output.status.success() {
        let printed = [output.stdout, output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        // The protocol has no other sign for that.
        return match printed.contains("credentials not found") {
            true => Ok(None),
            false => {
                Err(format!("{program} failed: {}", limits::cut(printed.lines().next().unwrap_or_default(), 200))
                    .into())
            }
        };
    }
    let answer: Value = serde_json::from_slice(&output.stdout).map_err(|_| format!("{program} printed no JSON"))?;
    Ok(match (text(&answer, "/Username"), text(&answer, "/Secret")) {
        (_, "") => None,
        ("<token>", token) => Some(Credential::Refresh(token.into())),
        (username, password) => {
            Some(Credential::Basic(Login { username: username.into(), password: password.into() }.header()))
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn credential(config: &Value, source: &str) -> Result<Option<Credential>, Error> {
        let saved = format!("\u{feff}{config}\r\n");
        DockerConfig::parse(saved.as_bytes()).unwrap().credential(&source.parse().unwrap(), &Helpers::default())
    }

    #[test]
    fn a_login_goes_only_to_the_registry_that_its_key_names() {
        let keys =
            ["https://index.docker.io/v1/", "R.test", "r.test/team", "r.test:5000", "*.cloud.test", "eu.cloud.test"];
        let config = json!({"auths": Value::from_iter(keys.map(|key| (key, json!({"registrytoken": key}))))});
        for (source, want) in [
            ("oci://docker.io/a/b", Some(keys[0])),
            ("oci://r.test/a", Some("R.test")),
            ("oci://r.test/team/a", Some("r.test/team")),
            ("oci://r.test/teams", Some("R.test")),
            ("oci://r.test:5000/team", Some("r.test:5000")),
            ("oci://us.cloud.test/a", Some("*.cloud.test")),
            ("oci://eu.cloud.test/a", Some("eu.cloud.test")),
            ("oci://a.us.cloud.test/a", None),
            ("oci://us.cloud.test:5000/a", None),
            ("oci://r.test.other/a", None),
            ("oci://other/r.test", None),
        ] {
            assert!(credential(&config, source).unwrap() == want.map(|key| Credential::Bearer(key.into())), "{source}");
        }
    }

    #[test]
    fn each_form_of_entry_is_read_and_no_helper_runs_unless_it_is_listed() {
        let basic = || Ok(Some(Credential::Basic("Basic dTpw".into())));
        for (entry, store, want) in [
            (json!({"auth": "dTpw"}), "", basic()),
            (json!({"auth": "dTpwCg=="}), "", basic()),
            (json!({"username": "u", "password": "p"}), "", basic()),
            (json!({"auth": "dTo=", "identitytoken": "t"}), "", Ok(Some(Credential::Refresh("t".into())))),
            (json!({}), "", Ok(None)),
            (json!({"auth": "dTpw"}), "desktop", basic()),
            (json!({}), "desktop", Err(true)),
        ] {
            let found = credential(&json!({"auths": {"r": entry}, "credsStore": store}), "oci://r/a");
            assert!(
                found.map_err(|error| error.message.contains("--allow-credential-helper")) == want,
                "{entry} {store}"
            );
        }
    }
}
