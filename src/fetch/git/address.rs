//! The one parser of git addresses, for GitRepos, submodules, charts in git and webhooks.

use std::net::IpAddr;

use tidegate_model::base::paths;
use url::{Position, Url};

use super::error::GitError;
use crate::http::{Login, percent_decode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Https,
    Http,
    Ssh,
    Git,
    Local,
}

/// Where a repository is. It holds no password, so that it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub scheme: Scheme,
    /// The SSH account, if the URL names one.
    pub user: Option<String>,
    /// In lower case; an IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
    /// As the server wants it: percent-encoded for HTTP, and for SSH relative to the account's home unless it starts
    /// with a slash.
    pub path: String,
}

/// All that the URL of a repository says.
pub struct GitUrl {
    pub address: Address,
    /// The login in the URL, unless it is for SSH.
    pub login: Option<Login>,
    pub spelling: Spelling,
}

/// A URL as the user wrote it, without any login but SSH's user name. A user's pattern is matched against this.
pub struct Spelling {
    /// What precedes the host, such as `https://` or `git@`.
    pub prefix: String,
    /// The host, with the port if one is written.
    pub authority: String,
    /// The rest, which starts with `:` in the form `user@host:path`.
    pub path: String,
}

impl GitUrl {
    /// Takes a URL, `user@host:path` or a local path. No error repeats any of the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, GitError> {
        let text = text.trim();
        let Some((scheme, rest)) = text.split_once("://") else {
            return if text.contains(':') { Self::scp(text) } else { Ok(Self::local(text.into())) };
        };
        let (scheme, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "https" => (Scheme::Https, 443),
            "http" => (Scheme::Http, 80),
            "ssh" | "git+ssh" | "ssh+git" => (Scheme::Ssh, 22),
            "git" => (Scheme::Git, 9418),
            "file" => return Ok(Self::local(percent_decode(rest))),
            _ => return Err(invalid("the URL's scheme is unknown; use https, http, ssh or git")),
        };
        // Otherwise the start of a password would be taken for the host, and be looked up and shown.
        if rest.find(['/', '?', '#', '\\']).is_some_and(|end| rest[end..].contains('@')) {
            let hint = "move its credentials to a Secret, or percent-encode its special characters";
            return Err(invalid(&format!("the URL is ambiguous; {hint}")));
        }
        let url = Url::parse(text).map_err(|error| invalid(&format!("the URL is not valid: {error}")))?;
        let host = url.host_str().ok_or_else(|| invalid("the URL has no host"))?.to_ascii_lowercase();
        let port = url.port().unwrap_or(default_port);
        let mut address = Address { scheme, user: None, host, port, path: url.path().into() };
        let authority = url[Position::BeforeHost..Position::AfterPort].into();
        let mut spelling = Spelling { prefix: format!("{}://", url.scheme()), authority, path: url.path().into() };
        if scheme != Scheme::Ssh {
            return Ok(Self { address, login: Login::in_url(&url), spelling });
        }
        if !url.username().is_empty() {
            address.user = Some(percent_decode(url.username()));
            spelling.prefix += &format!("{}@", url.username());
        }
        let path = percent_decode(url.path());
        address.path = path.strip_prefix("/~").map_or(path.clone(), |rest| format!("~{rest}"));
        Ok(Self { address, login: None, spelling })
    }

    fn local(path: String) -> Self {
        let spelling = Spelling { prefix: String::new(), authority: String::new(), path: path.clone() };
        let address = Address { scheme: Scheme::Local, user: None, host: String::new(), port: 0, path };
        Self { address, login: None, spelling }
    }

    /// `user@host:path`, as scp takes it.
    fn scp(text: &str) -> Result<Self, GitError> {
        let (user, rest) = text.split_once('@').unwrap_or(("", text));
        let end = if rest.starts_with('[') { rest.find("]:").map(|at| at + 1) } else { rest.find(':') };
        let end = end.filter(|end| !user.contains([':', '/']) && url::Host::parse(&rest[..*end]).is_ok());
        let end =
            end.ok_or_else(|| invalid("the URL is not valid; write it as https://host/path or user@host:path"))?;
        let (host, path) = rest.split_at(end);
        let address = Address {
            scheme: Scheme::Ssh,
            user: (!user.is_empty()).then(|| user.into()),
            host: host.to_ascii_lowercase(),
            port: 22,
            path: path[1..].into(),
        };
        let prefix = text[..text.len() - rest.len()].into();
        Ok(Self { address, login: None, spelling: Spelling { prefix, authority: host.into(), path: path.into() } })
    }
}

impl std::fmt::Display for Spelling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}{}", self.prefix, self.authority, self.path)
    }
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, GitError> {
        Ok(GitUrl::parse(url)?.address)
    }

    /// The host without the brackets of an IPv6 address.
    pub(super) fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// Whether it is a path, or loopback by the way it is written. Any other name could resolve to loopback when it is
    /// judged, and to its owner's server when it is fetched.
    pub fn is_on_this_machine(&self) -> bool {
        let is_loopback = self.bare_host().parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback());
        self.scheme == Scheme::Local || self.host == "localhost" || is_loopback
    }

    /// The ways in which a pattern may write it.
    pub(super) fn spellings(&self) -> Vec<String> {
        let Self { host, port, path, .. } = self;
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let (prefix, default_port) = match self.scheme {
            Scheme::Https => ("https://".into(), 443),
            Scheme::Http => ("http://".into(), 80),
            Scheme::Git => ("git://".into(), 9418),
            Scheme::Ssh => (format!("ssh://{user}"), 22),
            Scheme::Local => return vec![path.clone(), format!("file://{path}")],
        };
        let mut all = Vec::new();
        if self.scheme == Scheme::Ssh && *port == default_port {
            all.push(format!("{user}{host}:{path}"));
        }
        // A path within the account's home is not the one of that name below the root.
        if path.is_empty() || path.starts_with(['/', '~']) {
            let path = path.trim_start_matches('/');
            all.extend((*port == default_port).then(|| format!("{prefix}{host}/{path}")));
            all.push(format!("{prefix}{host}:{port}/{path}"));
        }
        all
    }

    /// The address that a URL starting with `./` or `../` means in this repository's `.gitmodules`.
    pub(super) fn join(&self, relative: &str) -> Result<Self, GitError> {
        let path = paths::clean(&format!("{}/{relative}", self.path));
        let path = path.ok_or_else(|| invalid("its URL climbs above the host"))?;
        let root = if self.path.starts_with('/') { "/" } else { "" };
        Ok(Self { path: format!("{root}{path}"), ..self.clone() })
    }

    /// Whether the credentials for this address may be used at `other`. The server learns a password, so that
    /// may only stay on its port or move to TLS. It does not learn an SSH key, so any port will do for one.
    pub(super) fn shares_credentials_with(&self, other: &Self) -> bool {
        self.host == other.host
            && match (self.scheme, other.scheme) {
                (_, Scheme::Ssh) => true,
                (Scheme::Http | Scheme::Ssh, Scheme::Https) => other.port == 443,
                (ours, theirs) => ours == theirs && self.port == other.port,
            }
    }

    /// For HTTP, the git protocol and local paths.
    pub(super) fn url(&self) -> String {
        let Self { host, port, path, .. } = self;
        match (self.scheme, port) {
            (Scheme::Https, 443) => format!("https://{host}{path}"),
            (Scheme::Https, _) => format!("https://{host}:{port}{path}"),
            (Scheme::Http, 80) => format!("http://{host}{path}"),
            (Scheme::Http, _) => format!("http://{host}:{port}{path}"),
            (Scheme::Git, _) => format!("git://{host}:{port}{path}"),
            (Scheme::Ssh, _) => format!("ssh://{host}:{port}/{}", path.trim_start_matches('/')),
            (Scheme::Local, _) => path.clone(),
        }
    }
}

fn invalid(message: &str) -> GitError {
    GitError::Invalid(message.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Address {
        Address::parse(url).unwrap()
    }

    #[test]
    fn every_form_of_url_is_read() {
        for (url, want) in [
            ("https://me:p%40ss@Example.com/a%20b.git", (Scheme::Https, "", "example.com", 443, "/a%20b.git")),
            ("http://[::1]:81/a", (Scheme::Http, "", "[::1]", 81, "/a")),
            ("ssh://me@example.com:2222/a%20b", (Scheme::Ssh, "me", "example.com", 2222, "/a b")),
            ("ssh://example.com/~me/a", (Scheme::Ssh, "", "example.com", 22, "~me/a")),
            ("git@Example.com:a/b.git", (Scheme::Ssh, "git", "example.com", 22, "a/b.git")),
            ("[::1]:/a", (Scheme::Ssh, "", "[::1]", 22, "/a")),
            ("git://example.com/a", (Scheme::Git, "", "example.com", 9418, "/a")),
            ("FILE:///srv/a", (Scheme::Local, "", "", 0, "/srv/a")),
            ("../a", (Scheme::Local, "", "", 0, "../a")),
        ] {
            let got = parse(url);
            assert_eq!(
                (got.scheme, got.user.as_deref().unwrap_or_default(), &*got.host, got.port, &*got.path),
                want,
                "{url}"
            );
        }
    }

    #[test]
    fn the_spelling_has_no_password() {
        for (url, want) in [
            ("https://me:pass@host:8443/a%20b.git", ["https://", "host:8443", "/a%20b.git"]),
            ("ssh://me:pass@Host:22/a", ["ssh://me@", "Host:22", "/a"]),
            ("git@Host:a/b.git", ["git@", "Host", ":a/b.git"]),
        ] {
            let Spelling { prefix, authority, path } = GitUrl::parse(url).unwrap().spelling;
            assert_eq!([prefix, authority, path], want);
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for url in
            ["https://hunter2/x@host/a", "https://me:hunter2#@host/a", "me:hunter2@host:a", "hunter2://a", "/a:b"]
        {
            let error = Address::parse(url).unwrap_err();
            assert!(!error.is_transient() && !error.to_string().contains("hunter2"), "{url}");
        }
    }

    #[test]
    fn a_relative_url_starts_from_the_repository() {
        for (base, relative, want) in [
            ("https://host/org/a.git", "../b.git", "https://host/org/b.git"),
            ("https://host/org/a/", "./b", "https://host/org/a/b"),
            ("git@host:org/a.git", "../../other/b.git", "git@host:other/b.git"),
        ] {
            assert_eq!(parse(base).join(relative).unwrap(), parse(want));
        }
        assert!(parse("https://host/a").join("../../elsewhere/b").is_err());
    }

    #[test]
    fn only_a_path_or_loopback_as_written_is_on_this_machine() {
        for url in ["/srv/a", "http://localhost:81/a", "git://127.0.0.2/a", "git@[::1]:a"] {
            assert!(parse(url).is_on_this_machine(), "{url}");
        }
        for url in ["https://host/a", "https://localhost.example.com/a", "git://127.0.0.1.example.com/a"] {
            assert!(!parse(url).is_on_this_machine(), "{url}");
        }
    }

    #[test]
    fn credentials_stay_with_their_server() {
        for (from, to, want) in [
            ("https://host/a", "https://HOST:443/b", true),
            ("http://host/a", "https://host/a", true),
            ("git@host:a", "ssh://host:2222/b", true),
            ("https://host/a", "http://host/a", false),
            ("https://host/a", "https://host:8443/a", false),
            ("https://host/a", "https://sub.host/a", false),
            ("git@host:a", "git@other:a", false),
        ] {
            assert_eq!(parse(from).shares_credentials_with(&parse(to)), want, "{from} to {to}");
        }
    }
}
