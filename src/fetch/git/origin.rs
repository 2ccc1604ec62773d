//! A repository's address with its credentials, and git's rules for where those credentials may go.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tidegate_model::base::limits;

use super::address::{Address, GitUrl, Scheme};
use super::error::GitError;
use crate::http::Login;

/// The credentials for a server, and the keys and certificates that verify it. As in a Secret, empty means unset.
#[derive(Clone, Default)]
pub struct Auth {
    pub username: String,
    pub password: String,
    pub ssh_private_key: String,
    pub known_hosts: String,
    pub ca_bundle: Vec<u8>,
    pub insecure_skip_tls_verify: bool,
}

impl Auth {
    /// Keeps only what verifies a server, which is safe to use with any.
    pub(crate) fn without_credentials(self) -> Self {
        Self { username: String::new(), password: String::new(), ssh_private_key: String::new(), ..self }
    }
}

#[derive(Clone)]
pub struct Origin {
    pub(super) address: Address,
    pub(super) auth: Auth,
}

impl Origin {
    /// The credentials in the URL fill in for those that `auth` lacks.
    pub fn new(url: &str, auth: &Auth) -> Result<Self, GitError> {
        let GitUrl { address, login, .. } = GitUrl::parse(url)?;
        let Login { username, password } = login.unwrap_or_default();
        let mut auth = auth.clone();
        if auth.username.is_empty() {
            auth.username = username;
        }
        if auth.password.is_empty() {
            auth.password = password;
        }
        Ok(Self { address, auth })
    }

    /// The credentials that may be used at another address.
    fn auth_at(&self, address: &Address) -> Auth {
        let auth = self.auth.clone();
        if self.address.shares_credentials_with(address) { auth } else { auth.without_credentials() }
    }

    pub(super) fn redirected(&self, address: Address) -> Self {
        Self { auth: self.auth_at(&address), address }
    }

    /// The origin of a submodule, from its URL in `.gitmodules`.
    pub(super) fn submodule(&self, url: &str) -> Result<Self, GitError> {
        if url.starts_with("./") || url.starts_with("../") {
            return Ok(Self { address: self.address.join(url)?, auth: self.auth.clone() });
        }
        let address = Address::parse(url)?;
        if address.scheme == Scheme::Local && self.address.scheme != Scheme::Local {
            let message = "its URL is a local path; use an https, ssh or git URL, or one that starts with ../";
            return Err(GitError::Invalid(message.into()));
        }
        Self::new(url, &self.auth_at(&address))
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
    use super::*;

    fn origin(url: &str, username: &str, password: &str) -> Origin {
        Origin::new(url, &Auth { username: username.into(), password: password.into(), ..Auth::default() }).unwrap()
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
    fn no_form_of_a_password_is_shown() {
        let echo = GitError::Failed("p@s s-1, p%40s%20s-1, p%40s+s-1, cEBzIHMtMQ, Basic bWU6cEBzIHMtMQ".into());
        let masked = GitError::Failed("***, ***, ***, ***, Basic ***".into());
        assert_eq!(origin("https://host/a", "me", "p@s s-1").mask(echo), masked);
    }
}
