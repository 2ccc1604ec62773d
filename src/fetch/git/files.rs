//! Downloads one folder of a repository.

use anyhow::{Context, ensure};
use tidegate_model::base::limits::{BUNDLE_BYTES, BUNDLE_FILES, FOLDER_DEPTH, SCAN_ENTRIES};
use tidegate_model::base::resources::Files;
use tidegate_render::scan;
use tidegate_render::scan::{Entry, Tree};

use super::{Auth, Commit, GitRef, Mirrors, Origin, Scheme, resolve};

/// All files below `subdir` at `reference`: a branch, a tag or a commit ID, or empty for the default branch. Links
/// and submodules are followed. The URL may be a tenant's, so it may not be a local path.
pub fn files(url: &str, reference: &str, subdir: &str, auth: &Auth) -> anyhow::Result<Files> {
    let origin = Origin::new(url, auth)?;
    ensure!(origin.address.scheme != Scheme::Local, "it is not on a server; use an https, ssh or git URL");
    let head = resolve(&origin, GitRef::Any(reference))?;
    let mut mirrors = Mirrors::new(&std::env::temp_dir());
    collect(&Commit::fetch(&mut mirrors, &origin, &head)?, subdir)
}

fn collect(tree: &dyn Tree, subdir: &str) -> anyhow::Result<Files> {
    let (root, entry) = follow(tree, "", subdir).with_context(|| format!("the folder {subdir:?}"))?;
    ensure!(entry == Entry::Folder, "{subdir:?} is not a folder");
    let (mut files, mut total, mut visits) = (Files::new(), 0_usize, 0);
    let mut ahead = vec![(String::new(), root)];
    while let Some((folder, real)) = ahead.pop() {
        ensure!(folder.matches('/').count() <= FOLDER_DEPTH, "{folder} is a loop of links, or nested too deep");
        for name in tree.list(&real)? {
            let shown = format!("{folder}{name}");
            let (real, entry) = follow(tree, &real, &name).with_context(|| shown.clone())?;
            visits += 1;
            ensure!(visits <= SCAN_ENTRIES, "it is past the limit of {SCAN_ENTRIES} files and folders");
            let Entry::File { bytes } = entry else {
                ahead.push((format!("{shown}/"), real));
                continue;
            };
            total = total.saturating_add(bytes);
            let fits = total <= BUNDLE_BYTES && files.len() < BUNDLE_FILES;
            ensure!(fits, "it is past the limit of {} MiB or {BUNDLE_FILES} files", BUNDLE_BYTES >> 20);
            let content = tree.read(&real).with_context(|| shown.clone())?;
            files.insert(shown, content);
        }
    }
    Ok(files)
}

/// What is at `path` from the real folder `from`, or at the end of the links that start there.
fn follow(tree: &dyn Tree, from: &str, path: &str) -> anyhow::Result<(String, Entry)> {
    scan::resolve(tree, from, path)?.context("does not exist")
}
