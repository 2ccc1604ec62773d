//! A commit as a [`Tree`], read straight from the object store. A submodule is a folder, fetched when it is entered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use git2::{FileMode, Oid, Repository};
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::base::secrets;
use tidegate_render::scan::{Entry, Tree};

use super::transport::plain;
use super::{GitRef, Head, Mirrors, Origin, gitmodules, resolve, transport};

const SUBMODULES: usize = 100;
const SUBMODULE_DEPTH: usize = 10;
const GITMODULES_BYTES: usize = 1 << 20;
/// No file system has a longer path or link.
const PATH_BYTES: usize = 4_096;
/// All that a submodule lists when it cannot be fetched: a file that cannot be read. A search for bundles thus goes on
/// to the other folders, while whatever takes in the submodule's files fails.
const UNFETCHED: &str = "(submodule)";

pub struct Commit<'a> {
    id: Oid,
    folders: RefCell<BTreeMap<String, Rc<Folder>>>,
    fetcher: RefCell<Fetcher<'a>>,
}

enum Folder {
    /// The object and the mode of each name.
    Listed(Rc<Module>, BTreeMap<String, (Oid, i32)>),
    Unfetched(String),
}

/// The repository itself, or a submodule.
struct Module {
    repository: Repository,
    origin: Origin,
    /// Where it is in the whole tree.
    folder: String,
    root: Oid,
    depth: usize,
}

struct Fetcher<'a> {
    mirrors: &'a mut Mirrors,
    submodules: usize,
    spent: Duration,
}

impl<'a> Commit<'a> {
    pub fn fetch(mirrors: &'a mut Mirrors, origin: &Origin, head: &Head) -> anyhow::Result<Self> {
        let mut fetcher = Fetcher { mirrors, submodules: 0, spent: Duration::ZERO };
        let (id, root) = fetcher.module("", origin.clone(), head, 0)?;
        Ok(Self { id, folders: RefCell::new([(String::new(), Rc::new(root))].into()), fetcher: fetcher.into() })
    }

    pub fn id(&self) -> String {
        self.id.to_string()
    }

    /// The submodules that were entered and could not be fetched. A search may have missed bundles in them.
    pub fn unfetched(&self) -> Vec<Diagnostic> {
        let failure = |(path, folder): (&String, &Rc<Folder>)| match &**folder {
            Folder::Unfetched(reason) => Some(Diagnostic::new(reason).in_file(path)),
            Folder::Listed(..) => None,
        };
        self.folders.borrow().iter().filter_map(failure).collect()
    }

    fn folder(&self, path: &str) -> io::Result<Rc<Folder>> {
        if let Some(folder) = self.folders.borrow().get(path) {
            return Ok(folder.clone());
        }
        let folder = Rc::new(match self.find(path)? {
            Some((module, id, mode)) if mode == i32::from(FileMode::Tree) => listing(module, id).map_err(failed)?,
            Some((module, id, mode)) if mode == i32::from(FileMode::Commit) => {
                let fetched = self.fetcher.borrow_mut().submodule(&module, path, id);
                fetched.unwrap_or_else(|error| Folder::Unfetched(format!("cannot fetch the submodule: {error:#}")))
            }
            _ => return Err(io::Error::new(io::ErrorKind::NotFound, "no such folder")),
        });
        self.folders.borrow_mut().insert(path.into(), folder.clone());
        Ok(folder)
    }

    fn find(&self, path: &str) -> io::Result<Option<(Rc<Module>, Oid, i32)>> {
        if path.len() > PATH_BYTES || path.matches('/').count() > 2 * tidegate_model::base::limits::FOLDER_DEPTH {
            return Err(io::Error::other("the path is too long"));
        }
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        match self.folder(parent) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            folder => match &*folder? {
                Folder::Listed(module, entries) => Ok(entries.get(name).map(|&(id, mode)| (module.clone(), id, mode))),
                Folder::Unfetched(reason) => Err(io::Error::other(reason.as_str())),
            },
        }
    }
}

impl Drop for Commit<'_> {
    fn drop(&mut self) {
        let folders = self.folders.get_mut();
        self.fetcher.get_mut().mirrors.retain(|folder| folders.contains_key(folder));
    }
}

impl Fetcher<'_> {
    fn module(&mut self, folder: &str, origin: Origin, head: &Head, depth: usize) -> anyhow::Result<(Oid, Folder)> {
        let (repository, commit) = self.mirrors.fetch(folder, &origin, head)?;
        let root = repository.find_commit(commit).map_err(plain)?.tree_id();
        let module = Module { repository, origin, folder: folder.into(), root, depth };
        Ok((commit, listing(Rc::new(module), root).map_err(plain)?))
    }

    fn submodule(&mut self, parent: &Module, folder: &str, commit: Oid) -> anyhow::Result<Folder> {
        self.submodules += 1;
        ensure!(self.submodules <= SUBMODULES, "there are more than the limit of {SUBMODULES}");
        ensure!(parent.depth < SUBMODULE_DEPTH, "they are nested deeper than the limit of {SUBMODULE_DEPTH}");
        ensure!(self.spent < transport::longest_fetch(), "the others took too long");
        let url = parent.urls()?.remove(folder[parent.folder.len()..].trim_start_matches('/'));
        let url = url.context(".gitmodules gives no URL for it; add one, or remove it with `git rm`")?;
        let (origin, start) = (parent.origin.submodule(&url)?, Instant::now());
        let fetched = resolve(&origin, GitRef::Revision(&commit.to_string()))
            .and_then(|head| self.module(folder, origin, &head, parent.depth + 1));
        self.spent += start.elapsed();
        Ok(fetched.context(secrets::mask_url(&url))?.1)
    }
}

impl Module {
    fn urls(&self) -> anyhow::Result<BTreeMap<String, String>> {
        let root = self.repository.find_tree(self.root).map_err(plain)?;
        let Some(id) = root.get_name(".gitmodules").map(|entry| entry.id()) else { return Ok(BTreeMap::new()) };
        ensure!(self.size(id).map_err(plain)? <= GITMODULES_BYTES, ".gitmodules is too large");
        Ok(gitmodules::urls(&String::from_utf8_lossy(self.repository.find_blob(id).map_err(plain)?.content())))
    }

    fn size(&self, id: Oid) -> Result<usize, git2::Error> {
        Ok(self.repository.odb()?.read_header(id)?.0)
    }
}

fn listing(module: Rc<Module>, id: Oid) -> Result<Folder, git2::Error> {
    let entries = module
        .repository
        .find_tree(id)?
        .iter()
        .map(|entry| (String::from_utf8_lossy(entry.name_bytes()).into_owned(), (entry.id(), entry.filemode())))
        .filter(|(name, _)| !matches!(name.as_str(), "" | "." | "..") && !name.contains('/'))
        .collect();
    Ok(Folder::Listed(module, entries))
}

fn failed(error: git2::Error) -> io::Error {
    io::Error::other(error.message().to_owned())
}

impl Tree for Commit<'_> {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(match &*self.folder(folder)? {
            Folder::Listed(_, entries) => entries.keys().cloned().collect(),
            Folder::Unfetched(_) => vec![UNFETCHED.into()],
        })
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        let (module, id, mode) = match self.find(path) {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(path.is_empty().then_some(Entry::Folder)),
            Err(_) if path.ends_with(UNFETCHED) => return Ok(Some(Entry::File { bytes: 0 })),
            Err(error) => return Err(error),
        };
        let is = |wanted: FileMode| mode == i32::from(wanted);
        if is(FileMode::Tree) || is(FileMode::Commit) {
            return Ok(Some(Entry::Folder));
        }
        Ok(Some(match module.size(id).map_err(failed)? {
            ..=PATH_BYTES if is(FileMode::Link) => {
                Entry::Link { target: String::from_utf8_lossy(&self.read(path)?).into_owned() }
            }
            bytes => Entry::File { bytes },
        }))
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        let (module, id, _) = self.find(file)?.ok_or(io::ErrorKind::NotFound)?;
        Ok(module.repository.find_blob(id).map_err(failed)?.content().to_vec())
    }
}
