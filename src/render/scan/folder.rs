//! A folder on disk as a [`Tree`].

use std::path::PathBuf;
use std::{fs, io};

use super::tree::{Entry, Tree};

pub struct Folder(pub PathBuf);

impl Tree for Folder {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        fs::read_dir(self.0.join(folder))?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        let path = self.0.join(path);
        let metadata = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        Ok(Some(if metadata.is_symlink() {
            Entry::Link { target: fs::read_link(path)?.to_string_lossy().into_owned() }
        } else if metadata.is_dir() {
            Entry::Folder
        } else {
            Entry::File { bytes: usize::try_from(metadata.len()).unwrap_or(usize::MAX) }
        }))
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        let path = self.0.join(file);
        // Reading a pipe or a device might never end.
        if fs::metadata(&path)?.is_file() { fs::read(path) } else { Err(io::Error::other("not a regular file")) }
    }
}
