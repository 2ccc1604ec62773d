//! Packs a folder into an archive. The same files always give the same bytes, and so the same digest.

use std::io;
use std::path::{Path, PathBuf};

use git2::{Repository, StatusOptions};
use tar::{EntryType, Header};
use tempfile::TempDir;
use tidegate_model::Diagnostic;
use tidegate_model::base::{gzip, paths};
use tidegate_render::scan::{Entry, Folder, Tree};

use crate::charts::archive::SizeBudget;

#[derive(Default)]
pub struct Packed {
    pub(super) archive: Vec<u8>,
    pub files: usize,
    /// The files and folders that are left out, as git ignores them.
    pub ignored: Vec<String>,
    /// The commit that is checked out.
    pub commit: Option<String>,
    /// The paths in which the folder differs from that commit.
    pub uncommitted: Vec<String>,
}

/// The git checkout that a folder is in.
struct Checkout {
    repository: Repository,
    index: git2::Index,
    /// The folder's path within it.
    base: PathBuf,
    /// Holds the repository, for a folder that is in no checkout.
    _scratch: Option<TempDir>,
}

impl Checkout {
    fn of(folder: &Path) -> Option<Self> {
        let repository = Repository::discover(folder).ok()?;
        let base = folder.canonicalize().ok()?.strip_prefix(repository.workdir()?.canonicalize().ok()?).ok()?.into();
        Some(Self { index: repository.index().ok()?, repository, base, _scratch: None })
    }

    /// One with no commit. So `.gitignore` counts in a copy of a checkout too, such as an unpacked archive.
    fn empty(folder: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let scratch = tempfile::tempdir()?;
        let repository = Repository::init_bare(scratch.path())?;
        repository.set_workdir(folder, false)?;
        Ok(Self { index: repository.index()?, repository, base: PathBuf::new(), _scratch: Some(scratch) })
    }

    fn tracks(&self, path: &str) -> bool {
        let path = self.base.join(path);
        self.index.get_path(&path, 0).is_some() || self.index.find_prefix(path.join("")).is_ok()
    }

    fn uncommitted(&self) -> Vec<String> {
        let statuses = self.repository.statuses(Some(StatusOptions::new().include_untracked(true)));
        let paths = statuses.iter().flatten().map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned());
        paths.filter_map(|path| Some(Path::new(&path).strip_prefix(&self.base).ok()?.display().to_string())).collect()
    }

    /// What git ignores may be a key or a `.env`. But a folder that is ignored as a whole is a build's output.
    fn ignores(&self, path: &str) -> bool {
        let is_ignored = |path: &Path| self.repository.is_path_ignored(path).unwrap_or(false);
        let is_output = !self.base.as_os_str().is_empty() && is_ignored(&self.base);
        is_ignored(&self.base.join(path)) && !self.tracks(path) && !is_output
    }
}

/// Whether the file is a key of cosign, SSH, OpenPGP, TLS or age. Their tools write one into the present folder.
fn is_private_key(bytes: &[u8]) -> bool {
    let is_start = |line: &str| {
        line.starts_with("AGE-SECRET-KEY-") || (line.starts_with("-----BEGIN ") && line.contains("PRIVATE KEY"))
    };
    String::from_utf8_lossy(bytes).lines().any(is_start)
}

struct Packer {
    tree: Folder,
    checkout: Checkout,
    tar: tar::Builder<Vec<u8>>,
    budget: SizeBudget,
    packed: Packed,
}

pub fn pack(folder: &Path) -> Result<Packed, Diagnostic> {
    let checkout = Checkout::of(folder).map_or_else(|| Checkout::empty(folder), Ok);
    let checkout = checkout.map_err(|error| format!("cannot tell what git ignores: {error}"))?;
    let commit = checkout.repository.head().ok().and_then(|head| Some(head.target()?.to_string()));
    let uncommitted = if commit.is_some() { checkout.uncommitted() } else { Vec::new() };
    let packed = Packed { commit, uncommitted, ..Packed::default() };
    let mut packer = Packer {
        tree: Folder(folder.into()),
        checkout,
        tar: tar::Builder::new(Vec::new()),
        budget: SizeBudget::new(),
        packed,
    };
    let mut pending = vec![String::new()];
    while let Some(path) = pending.pop() {
        let below = packer
            .add(&path)
            .map_err(|error| Diagnostic::new(error.to_string()).in_file(&folder.join(&path).to_string_lossy()))?;
        pending.extend(below.into_iter().rev());
    }
    if packer.packed.files == 0 {
        return Err(format!("{} holds no file; name the folder to publish", folder.display()).into());
    }
    let tar = packer.tar.into_inner().map_err(|error| error.to_string())?;
    Ok(Packed { archive: gzip::pack(&tar), ..packer.packed })
}

impl Packer {
    /// Gives the paths within it, if it is a folder.
    fn add(&mut self, path: &str) -> io::Result<Vec<String>> {
        if !path.is_empty() && self.checkout.ignores(path) {
            self.packed.ignored.push(path.into());
            return Ok(Vec::new());
        }
        let mut header = Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(0);
        match self.tree.entry(path)?.ok_or(io::ErrorKind::NotFound)? {
            Entry::Folder => {
                let mut names = self.tree.list(path)?;
                names.sort();
                return Ok(names.iter().filter(|name| *name != ".git").map(|name| paths::join(path, name)).collect());
            }
            Entry::Link { target } => {
                if target.starts_with('/') || paths::clean(&format!("{path}/../{target}")).is_none() {
                    return Err(io::Error::other(
                        "it is a link that leads out of the folder; publish one that holds its target too",
                    ));
                }
                header.set_entry_type(EntryType::Symlink);
                self.tar.append_link(&mut header, path, target)?;
            }
            Entry::File { .. } => {
                let bytes = self.tree.read(path)?;
                if !self.checkout.tracks(path) && is_private_key(&bytes) {
                    return Err(io::Error::other(
                        "it is a private key, which whoever pulls the artifact could read; move it out of the folder, \
                         list it in .gitignore or, to publish it, `git add` it",
                    ));
                }
                self.budget.spend(&bytes).map_err(|error| io::Error::other(error.about("the artifact")))?;
                header.set_size(bytes.len() as u64);
                self.tar.append_data(&mut header, path, &bytes[..])?;
            }
        }
        self.packed.files += 1;
        Ok(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_stray_key_nor_what_git_would_ignore_is_packed() {
        let armored = |kind: &str| format!("-----BEGIN {kind}-----\r\nAAAA\r\n");
        let age = "# public key: age1a\nAGE-SECRET-KEY-1A\n".to_owned();
        for key in [armored("ENCRYPTED SIGSTORE PRIVATE KEY"), armored("PGP PRIVATE KEY BLOCK"), age] {
            let folder = tempfile::tempdir().unwrap();
            let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
            write("cosign.pub", &armored("PUBLIC KEY"));
            write("stray", &key);
            assert!(pack(folder.path()).err().unwrap().file.ends_with("stray"), "{key}");

            write(".gitignore", "stray\n");
            let packed = pack(folder.path()).unwrap();
            assert_eq!((packed.files, packed.ignored), (2, vec!["stray".into()]));

            let repository = Repository::init(folder.path()).unwrap();
            let mut index = repository.index().unwrap();
            index.add_path(Path::new("stray")).and_then(|()| index.write()).unwrap();
            assert_eq!(pack(folder.path()).unwrap().files, 3);
        }
    }
}
