//! Packs a folder into an archive. The same files always give the same bytes, and so the same digest.

use std::io;
use std::path::{Path, PathBuf};

use git2::Repository;
use tar::{EntryType, Header};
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
}

/// The git checkout that a folder is in.
struct Checkout {
    repository: Repository,
    index: git2::Index,
    /// The folder's path within it.
    base: PathBuf,
}

impl Checkout {
    fn of(folder: &Path) -> Option<Self> {
        let repository = Repository::discover(folder).ok()?;
        let base = folder.canonicalize().ok()?.strip_prefix(repository.workdir()?.canonicalize().ok()?).ok()?.into();
        Some(Self { index: repository.index().ok()?, repository, base })
    }

    /// What git ignores may be a key or a `.env`. But a folder that is ignored as a whole is a build's output.
    fn ignores(&self, path: &str) -> bool {
        let is_ignored = |path: &Path| self.repository.is_path_ignored(path).unwrap_or(false);
        let path = self.base.join(path);
        let is_tracked = self.index.get_path(&path, 0).is_some() || self.index.find_prefix(path.join("")).is_ok();
        is_ignored(&path) && !is_tracked && (self.base.as_os_str().is_empty() || !is_ignored(&self.base))
    }
}

struct Packer {
    tree: Folder,
    checkout: Option<Checkout>,
    tar: tar::Builder<Vec<u8>>,
    budget: SizeBudget,
    packed: Packed,
}

pub fn pack(folder: &Path) -> Result<Packed, Diagnostic> {
    let checkout = Checkout::of(folder);
    let commit = checkout.as_ref().and_then(|it| Some(it.repository.head().ok()?.target()?.to_string()));
    let packed = Packed { commit, ..Packed::default() };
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
        if !path.is_empty() && self.checkout.as_ref().is_some_and(|checkout| checkout.ignores(path)) {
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
                self.budget.spend(&bytes).map_err(|error| io::Error::other(error.about("the artifact")))?;
                header.set_size(bytes.len() as u64);
                self.tar.append_data(&mut header, path, &bytes[..])?;
            }
        }
        self.packed.files += 1;
        Ok(Vec::new())
    }
}
