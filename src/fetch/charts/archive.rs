//! Unpacks archives in memory, within the limits of a bundle.

use std::io::{self, Cursor, Read};

use tidegate_model::base::resources::Files;
use tidegate_model::base::{limits, paths};

use super::{Error, layout};

/// What may be decompressed in the search for one folder of a larger archive.
const SCANNED_BYTES: usize = 4 * limits::BUNDLE_BYTES;
const PATH_BYTES: usize = 1_024;

/// The bytes and files that a chart may still grow by, within the limits of a bundle.
pub struct SizeBudget {
    bytes: usize,
    files: usize,
}

impl SizeBudget {
    pub fn new() -> Self {
        Self { bytes: limits::BUNDLE_BYTES, files: limits::BUNDLE_FILES }
    }

    pub fn spend_on(&mut self, files: &Files) -> Result<(), Error> {
        files.values().try_for_each(|content| self.spend(content))
    }

    /// Undoes the spending for a file that is removed again.
    pub fn refund(&mut self, content: &[u8]) {
        self.bytes += content.len();
        self.files += 1;
    }

    pub fn spend(&mut self, content: &[u8]) -> Result<(), Error> {
        if content.len() > self.bytes || self.files == 0 {
            let limit = format!("{} MiB or {} files", limits::BUNDLE_BYTES >> 20, limits::BUNDLE_FILES);
            return Err(Error::permanent(format!("it is past the limit of {limit}; use a smaller one")));
        }
        self.bytes -= content.len();
        self.files -= 1;
        Ok(())
    }
}

/// The chart in the folder `subdir` of an archive.
pub fn chart(bytes: &[u8], subdir: &str) -> Result<Files, Error> {
    layout::chart(unpack(bytes, subdir, &mut SizeBudget::new())?)
}

/// The files in the folder `subdir` of an archive. Its first bytes tell the format.
pub fn unpack(bytes: &[u8], subdir: &str, budget: &mut SizeBudget) -> Result<Files, Error> {
    read(bytes, subdir, budget)?.finish()
}

/// All files of an archive, and the path of each link with that of its target.
pub fn unpack_with_links(bytes: &[u8], budget: &mut SizeBudget) -> Result<(Files, Vec<(String, String)>), Error> {
    read(bytes, "", budget).map(|unpacker| (unpacker.files, unpacker.links))
}

fn read<'a>(bytes: &[u8], subdir: &'a str, budget: &'a mut SizeBudget) -> Result<Unpacker<'a>, Error> {
    let mut unpacker = Unpacker { subdir, budget, files: Files::new(), links: Vec::new() };
    match bytes {
        [b'P', b'K', 3, 4, ..] => unpacker.zip(bytes),
        [0x1f, 0x8b, ..] => unpacker.tar(&mut flate2::read::MultiGzDecoder::new(bytes)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => unpacker.tar(&mut bzip2::read::MultiBzDecoder::new(bytes)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            unpacker.tar(&mut lzma_rust2::XzReader::new_mem_limit(bytes, true, (SCANNED_BYTES >> 10) as u32))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            unpacker.tar(&mut ruzstd::decoding::StreamingDecoder::new(bytes).map_err(damaged)?)
        }
        _ if bytes.get(257..262) == Some(b"ustar") => unpacker.tar(&mut { bytes }),
        _ => Err(Error::permanent("is not a tar or zip archive; check that this is the chart's file, not a web page")),
    }?;
    Ok(unpacker)
}

fn damaged(error: impl ToString) -> Error {
    let cause = limits::cut(&error.to_string(), 200);
    Error::permanent(format!("the archive cannot be read ({}); pack it again", cause.escape_debug()))
}

struct Unpacker<'a> {
    subdir: &'a str,
    budget: &'a mut SizeBudget,
    /// By their paths in the archive.
    files: Files,
    /// The path of each link, and that of its target.
    links: Vec<(String, String)>,
}

impl Unpacker<'_> {
    fn tar(&mut self, stream: &mut dyn Read) -> Result<(), Error> {
        let mut stream = stream.take(SCANNED_BYTES as u64);
        let outcome = self.tar_entries(&mut stream);
        // A compressed stream's own checksum comes after the last entry.
        let outcome = outcome.and_then(|()| io::copy(&mut stream, &mut io::sink()).map(drop).map_err(damaged));
        if stream.limit() == 0 {
            let mib = SCANNED_BYTES >> 20;
            return Err(Error::permanent(format!("unpacks past the limit of {mib} MiB; pack only what is deployed")));
        }
        outcome
    }

    fn tar_entries(&mut self, stream: &mut dyn Read) -> Result<(), Error> {
        for entry in tar::Archive::new(stream).entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let kind = entry.header().entry_type();
            let is_file = kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse();
            if !is_file && !kind.is_symlink() && !kind.is_hard_link() {
                continue;
            }
            let Some(path) = self.selected_path(&String::from_utf8_lossy(&entry.path_bytes()))? else { continue };
            if is_file {
                self.file(path, &mut entry)?;
            } else {
                let target = entry.link_name_bytes().unwrap_or_default();
                self.link(path, &String::from_utf8_lossy(&target), kind.is_symlink())?;
            }
        }
        Ok(())
    }

    fn zip(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index).map_err(damaged)?;
            let Some(path) = self.selected_path(entry.name())?.filter(|_| !entry.is_dir()) else { continue };
            if entry.is_symlink() {
                self.link(path, &io::read_to_string(entry.take(PATH_BYTES as u64)).map_err(damaged)?, true)?;
            } else {
                self.file(path, &mut entry)?;
            }
        }
        Ok(())
    }

    /// The clean path of an entry, unless it lies outside the wanted folder.
    fn selected_path(&self, name: &str) -> Result<Option<String>, Error> {
        let refuse = |fault| Error::permanent(format!("the entry {:?} {fault}; pack it again", limits::cut(name, 200)));
        if name.len() > PATH_BYTES || name.contains('\0') {
            return Err(refuse("has a name that no file can have"));
        }
        // Helm on Windows has packed charts with backslashes.
        let name = name.replace('\\', "/");
        let path = paths::clean(&name).filter(|path| !name.starts_with('/') && !path.is_empty());
        if path.is_none() && name.trim_end_matches('/') != "." {
            return Err(refuse("leads out of the archive"));
        }
        let is_inside = |path: &String| path.strip_prefix(self.subdir).is_some_and(|rest| rest.starts_with('/'));
        Ok(path.filter(|path| self.subdir.is_empty() || is_inside(path)))
    }

    fn file(&mut self, path: String, stream: &mut dyn Read) -> Result<(), Error> {
        let mut content = Vec::new();
        stream.take(self.budget.bytes as u64 + 1).read_to_end(&mut content).map_err(damaged)?;
        self.budget.spend(&content)?;
        self.files.insert(path, content);
        Ok(())
    }

    /// A symbolic link starts from its own folder, and a hard link from the top.
    fn link(&mut self, path: String, target: &str, is_symbolic: bool) -> Result<(), Error> {
        if target.starts_with('/') || target.len() > PATH_BYTES {
            return Err(stray_link(&path));
        }
        self.budget.spend(&[])?;
        let from = if is_symbolic { format!("{path}/..") } else { String::new() };
        self.links.push((path, paths::normalize(&format!("{from}/{target}"))));
        Ok(())
    }

    /// Turns links into copies.
    fn finish(mut self) -> Result<Files, Error> {
        for (path, target) in self.links {
            let content = self.files.get(&target).ok_or_else(|| stray_link(&path))?.clone();
            self.budget.refund(&[]);
            self.budget.spend(&content)?;
            self.files.insert(path, content);
        }
        Ok(if self.subdir.is_empty() { self.files } else { layout::take(&mut self.files, self.subdir) })
    }
}

fn stray_link(path: &str) -> Error {
    Error::permanent(format!("the link {path:?} does not lead to a file of the archive; pack a copy in its place"))
}
