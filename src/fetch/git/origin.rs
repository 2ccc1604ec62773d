//! A repository's address with its credentials, and git's rules for where those credentials may go.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tidegate_model::base::limits;

use super::address::{Address, GitUrl, Scheme};
use super::error::GitError;
use super::github_app::GitHubApp;
use super::timeouts;
use crate::http::{self, Agent, Login};
use crate::reach::Reach;

/// Some servers speak git only to an agent whose name starts so.
const USER_AGENT: &str = concat!("git/2.0 (tidegate ", env!("CARGO_PKG_VERSION"), ")");

/// The credentials for a server, and the keys and certificates that verify it. As in a Secret, empty means unset.
#[derive(Clone, Default)]
pub struct Auth {
    pub username: String,
    pub password: String,
    pub ssh_private_key: String,
    pub ssh_passphrase: String,
    /// It takes the place of a user name and a password.
    pub github_app: Option<Arc<GitHubApp>>,
    pub known_hosts: String,
    pub ca_bundle: Vec<u8>,
    pub insecure_skip_tls_verify: bool,
}

impl Auth {
    /// Keeps only what verifies a server, which is safe to use with any.
    pub(crate) fn without_credentials(self) -> Self {
        let Self { known_hosts, ca_bundle, insecure_skip_tls_verify, .. } = self;
        Self { known_hosts, ca_bundle, insecure_skip_tls_verify, ..Self::default() }
    }
}

#[derive(Clone)]
pub struct Origin {
    pub(super) address: Address,
    pub(super) auth: Auth,
    /// Where its submodules and redirects may lead.
    reach: Reach,
    /// A repository or a server gave the address, and not a GitRepo.
    is_found: bool,
}

impl Origin {
    /// The repository that a GitRepo names. The credentials in the URL fill in for those that `auth` lacks.
    pub fn new(url: &str, auth: &Auth, reach: &Reach) -> Result<Self, GitError> {
        Self::parse(url, auth, reach)?.logged_in()
    }

    fn parse(url: &str, auth: &Auth, reach: &Reach) -> Result<Self, GitError> {
        let GitUrl { address, login, .. } = GitUrl::parse(url)?;
        let Login { username, password } = login.unwrap_or_default();
        let mut auth = auth.clone();
        if auth.username.is_empty() {
            auth.username = username;
        }
        if auth.password.is_empty() {
            auth.password = password;
        }
        Ok(Self { address, auth, reach: reach.clone(), is_found: false })
    }

    /// The same origin as one that a repository or a server gave, if the patterns allow that.
    pub(super) fn found(self) -> Result<Self, GitError> {
        self.reach.check_spellings(&self.address.spellings())?;
        Ok(Self { is_found: true, ..self })
    }

    /// What limits the addresses to which its own host may resolve.
    pub(super) fn guard(&self) -> Option<&Reach> {
        self.is_found.then_some(&self.reach)
    }

    /// The credentials that may be used at another address.
    fn auth_at(&self, address: &Address) -> Auth {
        let auth = self.auth.clone();
        if self.address.shares_credentials_with(address) { auth } else { auth.without_credentials() }
    }

    pub(super) fn redirected(&self, address: Address) -> Result<Self, GitError> {
        Self { auth: self.auth_at(&address), address, ..self.clone() }.found()
    }

    /// The origin of a submodule, from its URL in `.gitmodules`.
    pub(super) fn submodule(&self, url: &str) -> Result<Self, GitError> {
        if url.starts_with("./") || url.starts_with("../") {
            return Self { address: self.address.join(url)?, ..self.clone() }.found()?.logged_in();
        }
        let address = Address::parse(url)?;
        if address.scheme == Scheme::Local && self.address.scheme != Scheme::Local {
            let message = "its URL is a local path; use an https, ssh or git URL, or one that starts with ../";
            return Err(GitError::Invalid(message.into()));
        }
        Self::parse(url, &self.auth_at(&address), &self.reach)?.found()?.logged_in()
    }

    /// With a GitHub App, it gets a token for this repository. That may ask the server.
    fn logged_in(mut self) -> Result<Self, GitError> {
        let Some(app) = self.auth.github_app.clone() else { return Ok(self) };
        (self.auth.username, self.auth.password) = match app.token(&self.agent()?, &self.address)? {
            Some(token) => ("x-access-token".into(), token),
            // A submodule may be someone else's public repository.
            None if self.is_found => Default::default(),
            None => {
                let advice = "install it on this repository, with the right to read contents";
                return Err(GitError::Failed(format!("the GitHub App may not read it; {advice}")));
            }
        };
        Ok(self)
    }

    pub(super) fn agent(&self) -> Result<Agent, GitError> {
        let ca_bundle = &self.auth.ca_bundle;
        if !ca_bundle.is_empty() && !http::has_authority(ca_bundle) {
            return Err(GitError::Invalid("the CA bundle holds no PEM certificate".into()));
        }
        Ok(Agent::new(&http::Settings {
            user_agent: USER_AGENT,
            ca_bundle,
            insecure_skip_verify: self.auth.insecure_skip_tls_verify,
            connect_timeout: timeouts::idle(),
            idle_timeout: timeouts::idle(),
            reach: self.guard(),
        })?)
    }

    /// A password alone is a token, which is sent as the user name.
    pub(super) fn login(&self) -> Option<Login> {
        match (self.auth.username.as_str(), self.auth.password.as_str()) {
            ("", "") => None,
            ("", token) => Some(Login { username: token.into(), password: String::new() }),
            (username, password) => Some(Login { username: username.into(), password: password.into() }),
        }
    }

    /// The error without the credentials, which a server may have echoed into it.
    pub(super) fn mask(&self, error: GitError) -> GitError {
        let secret = if self.auth.password.is_empty() { &self.auth.username } else { &self.auth.password };
        let encoded = utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string();
        let unreserved = [("%2D", "-"), ("%2E", "."), ("%5F", "_"), ("%7E", "~")];
        let forms = [
            self.login().map(|login| login.encoded()).unwrap_or_default().trim_end_matches('=').into(),
            BASE64_STANDARD.encode(secret).trim_end_matches('=').into(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            unreserved.iter().fold(encoded.clone(), |text, (code, plain)| text.replace(code, plain)),
            encoded,
            secret.clone(),
        ];
        let forms = forms.iter().filter(|form| !form.is_empty());
        let masked = forms.fold(error.to_string(), |message, form| message.replace(form, "***"));
        error.map_message(|_| limits::cut(&masked, limits::DETAIL_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use tidegate_model::targeting::repo_patterns::RepoPatterns;

    use super::*;

    fn origin(url: &str, username: &str, password: &str) -> Origin {
        let auth = Auth { username: username.into(), password: password.into(), ..Auth::default() };
        Origin::new(url, &auth, &Reach::default()).unwrap()
    }

    fn login(origin: &Origin) -> String {
        origin.login().map(|login| format!("{}:{}", login.username, login.password)).unwrap_or_default()
    }

    #[test]
    fn the_secret_wins_over_the_url() {
        for (url, username, password, want) in [
            ("https://host/a", "", "", ""),
            ("https://host/a", "", "token", "token:"),
            ("https://me:p%40ss@host/a", "", "", "me:p@ss"),
            ("https://me@host/a", "", "token", "me:token"),
            ("https://me:old@host/a", "you", "new", "you:new"),
        ] {
            assert_eq!(login(&origin(url, username, password)), want);
        }
    }

    #[test]
    fn a_submodule_gets_credentials_on_the_same_host_and_is_never_local() {
        let parent = origin("https://me:pass@host/org/a", "", "");
        for (url, want) in [("../b", "me:pass"), ("https://host/b", "me:pass"), ("https://other/b", "")] {
            assert_eq!(login(&parent.submodule(url).unwrap()), want, "{url}");
        }
        for url in ["/srv/b", "file:///srv/b", "b", "..", "~/b"] {
            assert!(parent.submodule(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_submodule_must_match_the_patterns_wherever_its_url_leads() {
        let patterns = ["https://host/team/.*", "git@host:team/.*", "ssh://git@host:2222/team/.*"];
        let reach = Reach { patterns: RepoPatterns(patterns.map(Into::into).into()), ..Reach::default() };
        for (parent, url, is_allowed) in [
            ("https://host/team/a", "../b", true),
            ("https://host/team/a", "https://me:pass@HOST:443/team/b", true),
            ("https://host/team/a", "git@host:team/b", true),
            ("git@host:team/a", "../b", true),
            ("ssh://git@host:2222/team/a", "../b", true),
            ("https://host/team/a", "../../other/b", false),
            ("https://host/team/a", "../%2e%2e/other/b", false),
            ("https://host/team/a", "https://host/team/../other/b", false),
            ("https://host/team/a", "https://other/team/b", false),
            ("https://host/team/a", "git@host:team/../other/b", false),
            ("https://host/team/a", "ssh://git@host/team/b", false),
            ("git@host:team/a", "../../other/b", false),
        ] {
            let found = Origin::new(parent, &Auth::default(), &reach).unwrap().submodule(url);
            let is_forbidden = found.map(drop).map_err(|error| matches!(error, GitError::Forbidden(_)));
            assert_eq!(is_forbidden, if is_allowed { Ok(()) } else { Err(true) }, "{url} in {parent}");
        }
    }

    #[test]
    fn no_form_of_a_password_is_shown() {
        let echo = GitError::Failed("p@s s-1, p%40s%20s-1, p%40s+s-1, cEBzIHMtMQ, Basic bWU6cEBzIHMtMQ".into());
        let masked = GitError::Failed("***, ***, ***, ***, Basic ***".into());
        assert_eq!(origin("https://host/a", "me", "p@s s-1").mask(echo), masked);
    }
}
