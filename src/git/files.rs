//! Downloads one folder of a repository.

use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::{Auth, Commit, Mirror, resolve};
use crate::api::GitRepoSpec;
use crate::limits;
use crate::source::resources::Files;
use crate::source::{self, Entry, Tree};

/// All files below `subdir` at `reference`: a branch, a tag or a commit ID, or empty for the default branch.
pub fn files(url: &str, reference: &str, subdir: &str, _auth: &Auth) -> anyhow::Result<Files> {
    let is_remote = match url.split_once("://") {
        Some((scheme, _)) => ["http", "https", "ssh", "git"].contains(&scheme),
        None => url.split_once(':').is_some_and(|(host, _)| !host.is_empty() && !host.contains('/')),
    };
    ensure!(is_remote, "it is not on a server; use an https, ssh or git URL");
    let spec = GitRepoSpec { repo: url.into(), ..GitRepoSpec::default() };
    let head = resolve(&GitRepoSpec { branch: reference.into(), ..spec.clone() })
        .or_else(|_| resolve(&GitRepoSpec { revision: reference.into(), ..spec }))?;
    let (cache, mut mirror) = (tempfile::tempdir()?, None);
    let (repository, commit) = Mirror::fetch(&mut mirror, cache.path(), url, &head, Duration::from_secs(30))?;
    let tree = Commit::new(&repository, commit)?;
    let root = source::clean(subdir).context("the folder leads out of the repository")?;
    let (mut files, mut total, mut ahead) = (Files::new(), 0, vec![String::new()]);
    while let Some(folder) = ahead.pop() {
        for name in tree.list(format!("{root}/{folder}").trim_matches('/'))? {
            let name = format!("{folder}{name}");
            let path = format!("{root}/{name}");
            match tree.entry(path.trim_start_matches('/'))? {
                Some(Entry::Folder) => ahead.push(format!("{name}/")),
                Some(Entry::File { bytes }) => {
                    total += bytes;
                    ensure!(total <= limits::BUNDLE_BYTES && files.len() < limits::BUNDLE_FILES, "it is too large");
                    files.insert(name, tree.read(path.trim_start_matches('/'))?);
                }
                _ => bail!("{name} is neither a file nor a folder"),
            }
        }
    }
    Ok(files)
}
