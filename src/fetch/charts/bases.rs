//! Fetches what a URL in a kustomization names, with the credentials and under the rules that hold for charts.

use std::sync::Arc;

use tidegate_api::HelmOptions;
use tidegate_model::base::resources::Files;
use tidegate_model::base::{paths, secrets, yaml};
use tidegate_render::scan::RemoteFiles;
use url::Url;

use super::access::BundleCredentials;
use super::cache::{Cache, Keep};
use super::client::{Client, ExpectedResponse};
use super::location::{GitFolder, Location};
use super::{Error, git};

pub fn fetch(
    cache: &Cache<Files>,
    text: &str,
    may_be_base: bool,
    identity: &BundleCredentials,
) -> Result<RemoteFiles, Error> {
    let web = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let is_git = |url: &Url| {
        ["//", ".git/", "/_git/"].iter().any(|mark| format!("{}/", url.path().trim_end_matches('/')).contains(mark))
    };
    if let Some(url) = web.filter(|url| !may_be_base || !is_git(url)) {
        let found = file(cache, &url, identity);
        let has_objects =
            |bytes: &Vec<u8>| yaml::read(bytes).is_ok_and(|all| all.iter().any(|it| it.value["kind"].is_string()));
        let is_named_as_file = [".yaml", ".yml", ".json"].iter().any(|extension| url.path().ends_with(extension));
        // As kustomize does, it takes a URL that gives no manifest for a repository.
        if !may_be_base || is_named_as_file || found.as_ref().is_ok_and(|it| it.files.values().any(has_objects)) {
            return found;
        }
    }
    let helm = HelmOptions { chart: as_chart_address(text), ..HelmOptions::default() };
    let Ok(Location::Git(folder)) = Location::of(&helm) else {
        let advice = "write it as https://host/repository.git//folder?ref=TAG";
        return Err(Error::permanent(format!("{} is no git repository; {advice}", secrets::mask_url(text))));
    };
    let path = folder.subdir.clone();
    Ok(RemoteFiles { files: git::files(cache, &GitFolder { subdir: String::new(), ..folder }, identity)?, path })
}

fn file(cache: &Cache<Files>, url: &Url, identity: &BundleCredentials) -> Result<RemoteFiles, Error> {
    // A generator names its key after the file.
    let name = url.path().rsplit('/').next().and_then(paths::clean).filter(|name| !name.is_empty());
    let path = name.unwrap_or("file".into());
    let download = || Ok([(path.clone(), Client::new(identity, url)?.get(url, ExpectedResponse::ARCHIVE)?)].into());
    let files: Arc<Files> = cache.get(identity.key(&["file", url.as_str()]), Keep::Briefly, download)?;
    Ok(RemoteFiles { files, path })
}

/// kustomize needs no `//` between the repository and its folder, and has options of its own.
fn as_chart_address(text: &str) -> String {
    let text = text.strip_prefix("git::").unwrap_or(text);
    let (address, query) = text.split_once('?').unwrap_or((text, ""));
    let reference =
        ["ref=", "version="].iter().find_map(|key| query.split('&').find_map(|pair| pair.strip_prefix(key)));
    let address =
        if address.to_lowercase().starts_with("github.com/") { format!("https://{address}") } else { address.into() };
    let path_start = match address.find("://") {
        Some(at) => address[at + 3..].find('/').map(|slash| at + 3 + slash + 1),
        None => address.find(':').map(|colon| colon + 1),
    };
    let (host, path) = address.split_at(path_start.unwrap_or(address.len()));
    let after = |start: usize, segments: usize| {
        path[start..].match_indices('/').nth(segments - 1).map_or(path.len(), |(at, _)| start + at)
    };
    let end = (path.find("_git/").map(|at| after(at, 2)))
        .or(path.find("//"))
        .or(format!("{path}/").find(".git/").map(|at| at + 4))
        .unwrap_or(after(0, 2));
    let (repository, folder) = path.split_at(end);
    format!("git::{host}{repository}//{}?ref={}", folder.trim_start_matches('/'), reference.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_base_is_split_as_kustomize_splits_it() {
        for (url, want) in [
            ("github.com/o/r/deploy/base?ref=v1", "https://github.com/o/r//deploy/base?ref=v1"),
            ("https://h.test/o/r?timeout=9&version=v1", "https://h.test/o/r//?ref=v1"),
            ("https://h.test/a/b/r.git/base", "https://h.test/a/b/r.git//base?ref="),
            ("git::https://h.test/a/b/r//base?ref=main&submodules=false", "https://h.test/a/b/r//base?ref=main"),
            ("https://h.test/o/p/_git/r/base", "https://h.test/o/p/_git/r//base?ref="),
            ("git@h.test:o/r.git/base?ref=v1", "git@h.test:o/r.git//base?ref=v1"),
            ("ssh://git@h.test:2222/o/r/base", "ssh://git@h.test:2222/o/r//base?ref="),
        ] {
            assert_eq!(super::as_chart_address(url), format!("git::{want}"));
        }
    }
}
