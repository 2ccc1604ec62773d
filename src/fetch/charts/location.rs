//! Tells from `helm.chart`, `helm.repo` and `helm.version` where a chart is.

use base64::prelude::{BASE64_STANDARD, Engine};
use tidegate_api::HelmOptions;
use tidegate_model::base::paths;
use url::{Position, Url};

use super::Error;
use super::checksum::Checksum;
use crate::git::GitUrl;
use crate::http::percent_decode;

/// Hosts whose repositories may be named with no scheme.
const FORGES: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];

/// Not `Debug`, as its URLs may hold passwords.
pub enum Location {
    Repository(RepositoryChart),
    Oci(Reference),
    Archive(Download),
    Git(GitFolder),
}

/// A chart in a repository that has an `index.yaml`.
pub struct RepositoryChart {
    pub url: Url,
    pub name: String,
    /// A version or a range.
    pub version: String,
}

/// A chart or an artifact in an OCI registry.
pub struct Reference {
    /// `oci://host/name`, with no tag.
    pub url: Url,
    /// A tag or a range.
    pub version: String,
    /// The manifest's digest, which wins over `version`.
    pub digest: Option<String>,
}

/// A folder of a tar or zip file.
pub struct Download {
    pub url: Url,
    pub subdir: String,
    pub checksum: Option<Checksum>,
}

/// A folder of a git repository.
pub struct GitFolder {
    pub url: GitUrl,
    /// A branch, a tag or a commit ID. Empty for the default branch.
    pub reference: String,
    pub subdir: String,
    pub ssh_key: Option<String>,
}

/// Whether the chart is to be fetched, rather than read from the repository.
pub fn is_remote(helm: &HelmOptions) -> bool {
    let chart = helm.chart.trim();
    !helm.repo.trim().is_empty() || chart.contains("://") || chart.contains("::") || is_forge(chart) || is_scp(chart)
}

/// Refuses what a HelmOp cannot name, and fields that would have no effect together.
pub fn check_packaged(helm: &HelmOptions) -> Result<(), Error> {
    let forms =
        "set repo and chart for a chart repository, repo alone for oci://, or chart alone for the URL of a .tgz";
    match is_remote(helm).then(|| Location::of(helm)).transpose()? {
        None | Some(Location::Git(_)) => Err(Error::permanent(format!("it names no packaged chart; {forms}"))),
        Some(Location::Oci(_)) if !helm.repo.is_empty() && !helm.chart.is_empty() => {
            Err(Error::permanent("an oci:// URL must end in the chart's name; put that in repo, and drop chart"))
        }
        Some(Location::Archive(_)) if !helm.version.is_empty() => {
            Err(Error::permanent("the URL of an archive has only one version; drop version"))
        }
        Some(_) => Ok(()),
    }
}

impl Location {
    pub fn of(helm: &HelmOptions) -> Result<Self, Error> {
        let chart = helm.chart.trim();
        let repo = helm.repo.trim();
        let version = helm.version.trim();
        if repo.starts_with("oci://") {
            Reference::parse(repo, version).map(Self::Oci).map_err(|error| error.about("helm.repo"))
        } else if chart.starts_with("oci://") {
            Reference::parse(chart, version).map(Self::Oci).map_err(|error| error.about("helm.chart"))
        } else if repo.is_empty() {
            Self::address(chart).map_err(|error| error.about("helm.chart"))
        } else if chart.is_empty() {
            Err(Error::permanent("helm.repo is set and helm.chart is not; name the chart"))
        } else {
            Self::in_repository(repo, chart, version).map_err(|error| error.about("helm.repo"))
        }
    }

    /// A chart by its name, as a dependency gives it.
    pub fn in_repository(repo: &str, name: &str, version: &str) -> Result<Self, Error> {
        if repo.starts_with("oci://") {
            return Reference::parse(&format!("{}/{name}", repo.trim_end_matches('/')), version).map(Self::Oci);
        }
        let url = parse(repo, &["https", "http"], "use an https://, http:// or oci:// URL")?;
        Ok(Self::Repository(RepositoryChart { url, name: name.to_owned(), version: version.to_owned() }))
    }

    /// An archive or a git repository: `[git::]address[//subdir][?options]`.
    fn address(text: &str) -> Result<Self, Error> {
        let is_git = text.starts_with("git::");
        let text = text.strip_prefix("git::").unwrap_or(text);
        let (text, query) = text.split_once('?').unwrap_or((text, ""));
        let start = text.find("://").map_or(0, |at| at + 3);
        let (address, subdir) = text[start..].find("//").map_or((text, ""), |at| text.split_at(start + at));
        let mut subdir = subdir.to_owned();
        let hint = "use an https://, http://, oci://, ssh:// or git:// URL, or a path within the repository";
        let mut address = address.to_owned();
        if is_forge(&address) {
            // With no `//`, the repository ends after its owner and its name.
            let end = address.match_indices('/').nth(2).filter(|_| subdir.is_empty());
            subdir += &address.split_off(end.map_or(address.len(), |(at, _)| at));
            address = format!("https://{}.git", address.trim_end_matches(".git"));
        }
        let subdir = paths::clean(&subdir)
            .ok_or_else(|| Error::permanent("the folder after // leads out of the source; drop the \"..\""))?;
        if is_scp(&address) {
            return git_folder(&address, subdir, query).map(Self::Git);
        }
        let url = parse(&address, &["https", "http", "ssh", "git"], hint)?;
        if is_git || !url.scheme().starts_with("http") || url.path().ends_with(".git") {
            git_folder(url.as_str(), subdir, query).map(Self::Git)
        } else {
            download(url, subdir, query).map(Self::Archive)
        }
    }
}

impl Reference {
    /// An entry of an index. A tag in its URL wins over its version.
    pub fn listed(url: &str, version: &str) -> Result<Self, Error> {
        let reference = Self::parse(url, "")?;
        Ok(if reference.version.is_empty() { Self { version: version.into(), ..reference } } else { reference })
    }

    pub fn parse(text: &str, version: &str) -> Result<Self, Error> {
        let hint = "write oci://host/path/name, in lower case";
        let mut url = parse(text, &["oci"], hint)?;
        let path = url.path().trim_matches('/').to_owned();
        let (path, digest) = path.split_once('@').map_or((&*path, None), |(path, digest)| (path, Some(digest)));
        let (name, tag) = path.split_once(':').unwrap_or((path, ""));
        let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-/".contains(c);
        if name.is_empty() || !name.chars().all(is_legal) {
            return Err(Error::permanent(format!("the URL does not name a repository; {hint}")));
        }
        if digest.is_some_and(|digest| !digest.contains(':') || Checksum::parse(digest).is_none()) {
            return Err(Error::permanent("what follows the @ is not a digest; write @sha256: and 64 hex digits"));
        }
        if !tag.is_empty() && !version.is_empty() && tag.replace('_', "+") != version.replace('_', "+") {
            return Err(Error::permanent(format!("the URL's tag {tag} differs from the version {version}; drop one")));
        }
        url.set_path(name);
        let version = if tag.is_empty() { version } else { tag }.to_owned();
        Ok(Self { url, version, digest: digest.map(str::to_owned) })
    }
}

/// The host and port that serve the registry of an `oci://` URL.
pub fn api_host(source: &Url) -> &str {
    match &source[Position::BeforeHost..Position::AfterPort] {
        "docker.io" => "registry-1.docker.io",
        other => other,
    }
}

fn download(mut url: Url, subdir: String, query: &str) -> Result<Download, Error> {
    let wrong = || Error::permanent("?checksum= must be md5:, sha1:, sha256: or sha512:, then the hash in hex");
    let checksum = option(query, "checksum").map(|text| Checksum::parse(&text).ok_or_else(wrong)).transpose()?;
    // The rest of the query is for the server, and may be signed, so it stays as written.
    let is_ours = |pair: &&str| pair.is_empty() || pair.starts_with("checksum=") || pair.starts_with("archive=");
    let rest = query.split('&').filter(|pair| !is_ours(pair)).collect::<Vec<_>>().join("&");
    url.set_query(Some(rest.as_str()).filter(|rest| !rest.is_empty()));
    Ok(Download { url, subdir, checksum })
}

fn git_folder(address: &str, subdir: String, query: &str) -> Result<GitFolder, Error> {
    let url = GitUrl::parse(address).map_err(Error::permanent)?;
    let decode = |text: String| {
        let key = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        key.ok_or_else(|| Error::permanent("?sshkey= is not a key in base64; better, put the key in helmSecretName"))
    };
    let ssh_key = option(query, "sshkey").map(decode).transpose()?;
    Ok(GitFolder { url, reference: option(query, "ref").unwrap_or_default(), subdir, ssh_key })
}

fn option(query: &str, name: &str) -> Option<String> {
    let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_decode(value))
}

/// The error does not quote `text`: where a URL does not parse, nobody can tell which part is the password.
fn parse(text: &str, schemes: &[&str], hint: &str) -> Result<Url, Error> {
    match Url::parse(text) {
        Ok(url) if schemes.contains(&url.scheme()) && url.host_str().is_some_and(|host| !host.is_empty()) => Ok(url),
        Ok(_) => Err(Error::permanent(format!("charts are not fetched from this kind of URL; {hint}"))),
        Err(error) => Err(Error::permanent(format!("the URL is not valid ({error}); {hint}"))),
    }
}

fn is_forge(text: &str) -> bool {
    FORGES.iter().any(|forge| text.starts_with(forge))
}

/// Whether the text is `user@host:path`. Stricter than git, so that a folder with an odd name is not taken for one.
fn is_scp(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    GitUrl::parse(text)
        .is_ok_and(|url| url.spelling.prefix.strip_suffix('@').is_some_and(is_name) && is_name(&url.address.host))
}

#[cfg(test)]
mod tests {
    #[test]
    fn docker_hubs_short_name_stands_for_its_registry() {
        for (source, want) in
            [("oci://docker.io/a/b", "registry-1.docker.io"), ("oci://docker.io.test:5/a", "docker.io.test:5")]
        {
            assert_eq!(super::api_host(&source.parse().unwrap()), want);
        }
    }
}
