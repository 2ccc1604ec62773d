//! Normalizes git URLs, so that the one in a webhook can be compared with a GitRepo's.

use tidegate_fetch::git::{Address, Scheme};

const AZURE: &str = "dev.azure.com";

/// A URL without its scheme, user, port, letter case and `.git`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repository {
    host: String,
    path: String,
}

impl Repository {
    /// Whether both are below one top-level group or owner of one host, which may have one webhook for all.
    pub fn shares_group_with(&self, other: &Self) -> bool {
        self.host == other.host && self.path.split('/').next() == other.path.split('/').next()
    }

    pub fn of(url: &str) -> Option<Self> {
        let address = Address::parse(url).ok().filter(|address| address.scheme != Scheme::Local)?;
        let path = percent_encoding::percent_decode_str(&address.path).decode_utf8_lossy().to_lowercase();
        let path = path.trim_matches('/');
        let mut parts: Vec<&str> = path.strip_suffix(".git").unwrap_or(path).split('/').collect();
        // The large hosts also serve SSH under a second host name.
        let mut host = ["ssh.", "altssh."].iter().find_map(|it| address.host.strip_prefix(it)).unwrap_or(&address.host);
        if let Some(organization) = host.strip_suffix(".visualstudio.com") {
            if organization != "vs-ssh" {
                parts.retain(|part| *part != "defaultcollection");
                parts.insert(0, organization);
            }
            host = AZURE;
        }
        match parts[..] {
            ["v3", ..] if host == AZURE && address.scheme == Scheme::Ssh => {
                parts.remove(0);
            }
            // The project may be left out when it has the repository's name.
            [_, "_git", name] if host == AZURE => parts[1] = name,
            _ => parts.retain(|part| *part != "_git"),
        }
        Some(Self { host: host.into(), path: parts.join("/") })
    }
}

#[cfg(test)]
mod tests {
    use super::Repository;

    #[test]
    fn urls_match_within_a_group_and_not_across() {
        let groups: [&[&str]; 8] = [
            &[
                "https://github.com/org/shop",
                "http://me:pass@GitHub.com:8080/Org/Shop.git/",
                "git@github.com:org/shop.git",
                "ssh://git@ssh.github.com:443/org/shop",
            ],
            &["https://github.com/org/shop2"],
            &["https://github.com/other/org/shop"],
            &["https://github.com.example.com/org/shop"],
            &["https://githubxcom/org/shop"],
            &[
                "https://org@dev.azure.com/org/My%20Project/_git/shop",
                "git@ssh.dev.azure.com:v3/org/My%20Project/shop",
                "https://org.visualstudio.com/My%20Project/_git/shop",
                "https://org.visualstudio.com/DefaultCollection/My Project/_git/shop",
                "org@vs-ssh.visualstudio.com:v3/org/My%20Project/shop",
            ],
            &["https://dev.azure.com/org/_git/shop", "https://dev.azure.com/org/shop/_git/shop"],
            &["https://dev.azure.com/other/shop/_git/shop"],
        ];
        let all = || groups.iter().enumerate().flat_map(|(group, urls)| urls.iter().map(move |url| (group, *url)));
        for ((group, url), (other_group, other)) in all().flat_map(|one| all().map(move |other| (one, other))) {
            assert_eq!(
                Repository::of(url).unwrap() == Repository::of(other).unwrap(),
                group == other_group,
                "{url}, {other}"
            );
        }
        assert_eq!(Repository::of(""), None);
    }
}
