//! The files of an artifact, in memory, as a [`Tree`].

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use tidegate_model::base::resources::Files;
use tidegate_render::scan::{Entry, Tree};

#[derive(Default)]
pub struct Unpacked {
    files: Files,
    /// By its path, each link's target from the root.
    links: BTreeMap<String, String>,
    /// By folder, the names in it.
    folders: BTreeMap<String, BTreeSet<String>>,
}

impl Unpacked {
    pub(super) fn new(files: Files, links: BTreeMap<String, String>) -> Self {
        let mut folders = BTreeMap::from([(String::new(), BTreeSet::new())]);
        for mut path in files.keys().chain(links.keys()).map(String::as_str) {
            while !path.is_empty() {
                let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
                folders.entry(folder.into()).or_default().insert(name.into());
                path = folder;
            }
        }
        Self { files, links, folders }
    }
}

impl Tree for Unpacked {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        Ok(self.folders.get(folder).ok_or(io::ErrorKind::NotFound)?.iter().cloned().collect())
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        let folder = self.folders.contains_key(path).then_some(Entry::Folder);
        let file = || self.files.get(path).map(|bytes| Entry::File { bytes: bytes.len() });
        let to_root = || "../".repeat(path.matches('/').count());
        let link = || self.links.get(path).map(|target| Entry::Link { target: format!("{}./{target}", to_root()) });
        Ok(folder.or_else(file).or_else(link))
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        Ok(self.files.get(file).ok_or(io::ErrorKind::NotFound)?.clone())
    }
}
