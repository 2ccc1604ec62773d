//! Where a repository is, read from any of the URL forms that git takes.

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Https,
    Http,
    Ssh,
    Git,
    Local,
}

/// Holds no password, so that it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub scheme: Scheme,
    /// The SSH account, if the URL names one.
    pub user: String,
    /// In lower case; an IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
    /// As the server wants it: percent-encoded for HTTP, and for SSH relative to the account's home unless it starts
    /// with a slash.
    pub path: String,
}

impl Address {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        Ok(Self::with_login(url)?.0)
    }

    /// Also gives the user name and password of an HTTP URL, decoded. No error repeats any of the URL.
    pub(super) fn with_login(url: &str) -> anyhow::Result<(Self, [String; 2])> {
        let url = url.trim();
        let Some((scheme, rest)) = url.split_once("://") else {
            return Ok((if url.contains(':') { Self::scp(url)? } else { Self::local(url) }, Default::default()));
        };
        let (scheme, port) = match scheme.to_ascii_lowercase().as_str() {
            "https" => (Scheme::Https, 443),
            "http" => (Scheme::Http, 80),
            "ssh" | "git+ssh" | "ssh+git" => (Scheme::Ssh, 22),
            "git" => (Scheme::Git, 9418),
            "file" => return Ok((Self::local(&decode(rest)), Default::default())),
            _ => bail!("the URL's scheme is unknown; use https, http, ssh or git"),
        };
        // Otherwise the start of a password would be taken for the host, and be looked up and shown.
        ensure!(
            rest.find(['/', '?', '#', '\\']).is_none_or(|end| !rest[end..].contains('@')),
            "the URL is ambiguous; move its credentials to a Secret, or percent-encode its special characters"
        );
        let url = Url::parse(url).context("the URL is not valid")?;
        let host = url.host_str().context("the URL has no host")?.to_ascii_lowercase();
        let [user, password] = [url.username(), url.password().unwrap_or_default()].map(decode);
        let port = url.port().unwrap_or(port);
        if scheme != Scheme::Ssh {
            return Ok((Self { scheme, user: String::new(), host, port, path: url.path().into() }, [user, password]));
        }
        let path = decode(url.path());
        let path = path.strip_prefix("/~").map_or(path.clone(), |rest| format!("~{rest}"));
        Ok((Self { scheme, user, host, port, path }, Default::default()))
    }

    fn local(path: &str) -> Self {
        Self { scheme: Scheme::Local, user: String::new(), host: String::new(), port: 0, path: path.into() }
    }

    /// `user@host:path`
    fn scp(url: &str) -> anyhow::Result<Self> {
        let (user, rest) = url.split_once('@').unwrap_or(("", url));
        let end = if rest.starts_with('[') { rest.find("]:").map(|at| at + 1) } else { rest.find(':') };
        let end = end.filter(|end| !user.contains([':', '/']) && url::Host::parse(&rest[..*end]).is_ok());
        let end = end.context("the URL is not valid; write it as https://host/path or user@host:path")?;
        let (host, path) = (rest[..end].to_ascii_lowercase(), rest[end + 1..].into());
        Ok(Self { scheme: Scheme::Ssh, user: user.into(), host, port: 22, path })
    }

    /// The host without the brackets of an IPv6 address.
    pub(super) fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// The address that a URL starting with `./` or `../` means in this repository's `.gitmodules`.
    pub(super) fn join(&self, relative: &str) -> anyhow::Result<Self> {
        let path = tidegate_model::base::paths::clean(&format!("{}/{relative}", self.path));
        let root = if self.path.starts_with('/') { "/" } else { "" };
        Ok(Self { path: format!("{root}{}", path.context("its URL climbs above the host")?), ..self.clone() })
    }

    /// Whether the credentials for this address may be used at `other`. A password is disclosed to the server, so it
    /// stays on its port, or moves to TLS; a key is not.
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

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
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
            assert_eq!((got.scheme, &*got.user, &*got.host, got.port, &*got.path), want, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for url in
            ["https://hunter2/x@host/a", "https://me:hunter2#@host/a", "me:hunter2@host:a", "hunter2://a", "/a:b"]
        {
            assert!(!format!("{:#}", Address::parse(url).unwrap_err()).contains("hunter2"), "{url}");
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
