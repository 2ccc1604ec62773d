//! Downloads one folder of a repository.

use tidegate_model::base::limits::{BUNDLE_BYTES, BUNDLE_FILES, FOLDER_DEPTH, SCAN_ENTRIES};
use tidegate_model::base::resources::Files;
use tidegate_render::scan::{self, Entry, Tree};

use super::address::Scheme;
use super::error::GitError;
use super::mirror::Mirrors;
use super::origin::{Auth, Origin};
use super::remote::{GitRef, resolve};
use super::tree::Commit;
use crate::reach::Reach;

/// All files below `subdir` at `reference`: a branch, a tag or a commit ID, or empty for the default branch. Links
/// and submodules are followed. The URL may be a tenant's, so it may not be a local path.
pub fn files(url: &str, reference: &str, subdir: &str, auth: &Auth, reach: &Reach) -> Result<Files, GitError> {
    let origin = Origin::new(url, auth, reach)?.found()?;
    if origin.address.scheme == Scheme::Local {
        return Err(GitError::Invalid("it is not on a server; use an https, ssh or git URL".into()));
    }
    let head = resolve(&origin, GitRef::Any(reference))?;
    let mut mirrors = Mirrors::new(&std::env::temp_dir());
    collect(&Commit::fetch(&mut mirrors, &origin, &head)?, subdir)
}

fn collect(tree: &dyn Tree, subdir: &str) -> Result<Files, GitError> {
    let (root, entry) = follow(tree, "", subdir).map_err(|error| error.about(format!("the folder {subdir:?}")))?;
    if entry != Entry::Folder {
        return Err(GitError::Failed(format!("{subdir:?} is not a folder")));
    }
    let mut files = Files::new();
    let mut total_bytes = 0_usize;
    let mut entries = 0;
    // Each folder's path in the result, and its path in the tree once links are followed.
    let mut pending = vec![(String::new(), root)];
    while let Some((folder, real)) = pending.pop() {
        if folder.matches('/').count() > FOLDER_DEPTH {
            return Err(GitError::Failed(format!("{folder} is a loop of links, or nested too deep")));
        }
        for name in tree.list(&real)? {
            let path = format!("{folder}{name}");
            let (real, entry) = follow(tree, &real, &name).map_err(|error| error.about(&path))?;
            entries += 1;
            if entries > SCAN_ENTRIES {
                return Err(GitError::Failed(format!("it is past the limit of {SCAN_ENTRIES} files and folders")));
            }
            let Entry::File { bytes } = entry else {
                pending.push((format!("{path}/"), real));
                continue;
            };
            total_bytes = total_bytes.saturating_add(bytes);
            if total_bytes > BUNDLE_BYTES || files.len() >= BUNDLE_FILES {
                let mib = BUNDLE_BYTES >> 20;
                return Err(GitError::Failed(format!("it is past the limit of {mib} MiB or {BUNDLE_FILES} files")));
            }
            let content = tree.read(&real).map_err(|error| GitError::from(error).about(&path))?;
            files.insert(path, content);
        }
    }
    Ok(files)
}

/// What is at `path` from the real folder `from`, or at the end of the links that start there.
fn follow(tree: &dyn Tree, from: &str, path: &str) -> Result<(String, Entry), GitError> {
    let found = scan::resolve(tree, from, path).map_err(|error| GitError::Failed(error.to_string()))?;
    found.ok_or_else(|| GitError::Failed("does not exist".into()))
}
