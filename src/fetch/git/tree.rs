//! A commit as a [`Tree`], read straight from the object store. A submodule is a folder, fetched when it is entered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use git2::{FileMode, Oid, Repository};
use tidegate_model::Diagnostic;
use tidegate_model::base::secrets;
use tidegate_render::scan::{Entry, Tree};

use super::error::{GitError, to_io};
use super::mirror::Mirrors;
use super::origin::Origin;
use super::remote::{GitRef, Head, resolve};
use super::{ancestry, gitmodules, timeouts};

const SUBMODULES: usize = 100;
const SUBMODULE_DEPTH: usize = 10;
const GITMODULES_BYTES: usize = 1 << 20;
/// No file system has a longer path or link.
const PATH_BYTES: usize = 4_096;
/// A submodule that cannot be fetched lists only this one unreadable file. A search for bundles thus goes on to the
/// other folders, while a bundle that includes the submodule's files fails.
const UNFETCHED: &str = "(submodule)";

pub struct Commit<'a> {
    id: Oid,
    folders: RefCell<BTreeMap<String, Rc<Folder>>>,
    fetcher: RefCell<Fetcher<'a>>,
}

enum Folder {
    Listed(BTreeMap<String, Node>),
    /// A submodule, with the message that says why it could not be fetched.
    Unfetched(String),
}

/// One entry of a folder.
#[derive(Clone)]
struct Node {
    module: Rc<Module>,
    id: Oid,
    mode: i32,
}

impl Node {
    fn is(&self, mode: FileMode) -> bool {
        self.mode == i32::from(mode)
    }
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

/// Fetches submodules, within limits on their number and total time.
struct Fetcher<'a> {
    mirrors: &'a mut Mirrors,
    submodules: usize,
    spent: Duration,
}

impl<'a> Commit<'a> {
    pub fn fetch(mirrors: &'a mut Mirrors, origin: &Origin, head: &Head) -> Result<Self, GitError> {
        let mut fetcher = Fetcher { mirrors, submodules: 0, spent: Duration::ZERO };
        let (id, root) = fetcher.module("", origin.clone(), head, 0)?;
        Ok(Self { id, folders: RefCell::new([(String::new(), Rc::new(root))].into()), fetcher: fetcher.into() })
    }

    pub fn id(&self) -> String {
        self.id.to_string()
    }

    /// The commits before it, nearest first, as far as they are known.
    pub fn ancestors(&self) -> Vec<String> {
        let folders = self.folders.borrow();
        let Some(Folder::Listed(root)) = folders.get("").map(Rc::as_ref) else { return Vec::new() };
        root.values().next().map(|node| ancestry::ancestors(&node.module.repository, self.id)).unwrap_or_default()
    }

    /// The first line of its message, and the name of its author.
    pub fn subject_and_author(&self) -> Option<(String, String)> {
        let folders = self.folders.borrow();
        let Folder::Listed(root) = &**folders.get("")? else { return None };
        let commit = root.values().next()?.module.repository.find_commit(self.id).ok()?;
        let subject = String::from_utf8_lossy(commit.message_bytes()).lines().next().unwrap_or_default().into();
        Some((subject, String::from_utf8_lossy(commit.author().name_bytes()).into()))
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
            Some(node) if node.is(FileMode::Tree) => listing(&node.module, node.id).map_err(to_io)?,
            Some(node) if node.is(FileMode::Commit) => {
                let fetched = self.fetcher.borrow_mut().submodule(&node.module, path, node.id);
                fetched.unwrap_or_else(|error| Folder::Unfetched(format!("cannot fetch the submodule: {error}")))
            }
            _ => return Err(io::Error::new(io::ErrorKind::NotFound, "no such folder")),
        });
        self.folders.borrow_mut().insert(path.into(), folder.clone());
        Ok(folder)
    }

    fn find(&self, path: &str) -> io::Result<Option<Node>> {
        if path.len() > PATH_BYTES || path.matches('/').count() > 2 * tidegate_model::base::limits::FOLDER_DEPTH {
            return Err(io::Error::other("the path is too long"));
        }
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        match self.folder(parent) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            folder => match &*folder? {
                Folder::Listed(entries) => Ok(entries.get(name).cloned()),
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
    fn module(&mut self, folder: &str, origin: Origin, head: &Head, depth: usize) -> Result<(Oid, Folder), GitError> {
        let (repository, commit) = self.mirrors.fetch(folder, &origin, head)?;
        let root = repository.find_commit(commit)?.tree_id();
        let module = Module { repository, origin, folder: folder.into(), root, depth };
        Ok((commit, listing(&Rc::new(module), root)?))
    }

    fn submodule(&mut self, parent: &Module, folder: &str, commit: Oid) -> Result<Folder, GitError> {
        self.submodules += 1;
        if self.submodules > SUBMODULES {
            return Err(GitError::Failed(format!("there are more than the limit of {SUBMODULES}")));
        }
        if parent.depth >= SUBMODULE_DEPTH {
            return Err(GitError::Failed(format!("they are nested deeper than the limit of {SUBMODULE_DEPTH}")));
        }
        if self.spent >= timeouts::fetch() {
            return Err(GitError::Failed("the others took too long".into()));
        }
        let url = parent.urls()?.remove(folder[parent.folder.len()..].trim_start_matches('/'));
        let url = url.ok_or_else(|| {
            GitError::Invalid(".gitmodules gives no URL for it; add one, or remove it with `git rm`".into())
        })?;
        let origin = parent.origin.submodule(&url)?;
        let start = Instant::now();
        let fetched = resolve(&origin, GitRef::Revision(&commit.to_string()))
            .and_then(|head| self.module(folder, origin, &head, parent.depth + 1));
        self.spent += start.elapsed();
        fetched.map(|(_, root)| root).map_err(|error| error.about(secrets::mask_url(&url)))
    }
}

impl Module {
    fn urls(&self) -> Result<BTreeMap<String, String>, GitError> {
        let root = self.repository.find_tree(self.root)?;
        let Some(id) = root.get_name(".gitmodules").map(|entry| entry.id()) else { return Ok(BTreeMap::new()) };
        if self.size(id)? > GITMODULES_BYTES {
            return Err(GitError::Invalid(".gitmodules is too large".into()));
        }
        Ok(gitmodules::urls(&String::from_utf8_lossy(self.repository.find_blob(id)?.content())))
    }

    fn size(&self, id: Oid) -> Result<usize, git2::Error> {
        Ok(self.repository.odb()?.read_header(id)?.0)
    }
}

/// Leaves out the names that no checkout could have, which could lead out of the folder.
fn listing(module: &Rc<Module>, id: Oid) -> Result<Folder, git2::Error> {
    let mut entries = BTreeMap::new();
    for entry in &module.repository.find_tree(id)? {
        let name = String::from_utf8_lossy(entry.name_bytes()).into_owned();
        if !matches!(name.as_str(), "" | "." | "..") && !name.contains('/') {
            entries.insert(name, Node { module: module.clone(), id: entry.id(), mode: entry.filemode() });
        }
    }
    Ok(Folder::Listed(entries))
}

impl Tree for Commit<'_> {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(match &*self.folder(folder)? {
            Folder::Listed(entries) => entries.keys().cloned().collect(),
            Folder::Unfetched(_) => vec![UNFETCHED.into()],
        })
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        let node = match self.find(path) {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(path.is_empty().then_some(Entry::Folder)),
            Err(_) if path.ends_with(UNFETCHED) => return Ok(Some(Entry::File { bytes: 0 })),
            Err(error) => return Err(error),
        };
        if node.is(FileMode::Tree) || node.is(FileMode::Commit) {
            return Ok(Some(Entry::Folder));
        }
        Ok(Some(match node.module.size(node.id).map_err(to_io)? {
            ..=PATH_BYTES if node.is(FileMode::Link) => {
                Entry::Link { target: String::from_utf8_lossy(&self.read(path)?).into_owned() }
            }
            bytes => Entry::File { bytes },
        }))
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        let node = self.find(file)?.ok_or(io::ErrorKind::NotFound)?;
        Ok(node.module.repository.find_blob(node.id).map_err(to_io)?.content().to_vec())
    }

    fn is_folder(&self, path: &str) -> io::Result<bool> {
        match self.find(path) {
            Ok(Some(node)) => Ok(node.is(FileMode::Tree) || node.is(FileMode::Commit)),
            _ => Ok(self.entry(path)? == Some(Entry::Folder)),
        }
    }

    fn content_id(&self, path: &str) -> Option<String> {
        let node = self.find(path).ok()??;
        Some(format!("{:o} {}", node.mode, node.id))
    }
}
