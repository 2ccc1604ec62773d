//! Follows what a kustomization refers to, so that only those files are stored and nothing else is ever read.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::base::resources::Files;
use crate::base::{limits, yaml};
use crate::diagnostic::Diagnostic;

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The file that holds a chart's output for a kustomization on top of it.
pub const CHART_OUTPUT: &str = "fleet-manifests.yaml";
/// Stands for `..` in the name of a file that lies outside the bundle's folder.
pub const UP: &str = ".up";

/// The keys whose items are files or other kustomizations. Those in the second list configure plugins.
const PARTS: [&str; 3] = ["resources", "bases", "components"];
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
/// The other keys whose values can be files or URLs.
const PATHS: [&str; 9] =
    ["path", "paths", "files", "env", "envs", "crds", "configurations", "patches", "patchesstrategicmerge"];

/// Reads a file, or returns `None` if there is none.
type Read<'a> = &'a dyn Fn(&str) -> Result<Option<Vec<u8>>, Diagnostic>;

/// What [`follow`] found.
#[derive(Default)]
pub struct Followed {
    /// The kustomization file in the folder that was asked for, if it has one.
    pub root: Option<String>,
    /// By [`stored_name`].
    pub files: Files,
    /// The references to URLs.
    pub remote: Vec<Diagnostic>,
    /// The kustomizations that cannot be read, and the references to nothing.
    pub broken: Vec<Diagnostic>,
}

/// Collects the files that the kustomization in `folder` needs. `read` takes a path from the bundle's folder, which may
/// start with `..`.
pub fn follow(folder: &str, read: Read) -> Result<Followed, Diagnostic> {
    let mut walk = Walk { read, followed: Followed::default(), seen: BTreeSet::new(), bytes: 0, pending: Vec::new() };
    walk.followed.root = walk.enter(&resolve("", folder), false)?.as_deref().map(stored_name);
    while let Some(file) = walk.pending.pop() {
        match yaml::read(&walk.followed.files[&stored_name(&file.path)]) {
            Ok(documents) => documents.iter().try_for_each(|document| walk.value(&file, "", &document.value))?,
            Err(error) => walk.followed.broken.push(error.in_file(&file.path)),
        }
    }
    Ok(walk.followed)
}

/// The name under which a file is stored in a Bundle, where no name may have `..` in it.
pub fn stored_name(path: &str) -> String {
    path.split('/').map(|part| if part == ".." { UP } else { part }).collect::<Vec<_>>().join("/")
}

/// `path` from `folder`, with no `..` but at the start.
fn resolve(folder: &str, path: &str) -> String {
    crate::base::paths::normalize(&format!("{folder}/{path}"))
}

/// A file that can refer to others.
struct Referrer {
    path: String,
    /// The folder that its references start from.
    folder: String,
    /// It is part of a plugin's configuration, whose files can refer to more.
    in_plugin: bool,
}

struct Walk<'a> {
    read: Read<'a>,
    followed: Followed,
    seen: BTreeSet<String>,
    bytes: usize,
    pending: Vec<Referrer>,
}

impl Walk<'_> {
    /// Reads and keeps a file. Returns whether it exists.
    fn take(&mut self, path: &str) -> Result<bool, Diagnostic> {
        let name = stored_name(path);
        if !self.followed.files.contains_key(&name) {
            let Some(bytes) = (self.read)(path)? else { return Ok(false) };
            self.bytes += bytes.len();
            if self.bytes > limits::BUNDLE_BYTES || self.followed.files.len() >= limits::BUNDLE_FILES {
                return Err(crate::base::resources::too_large().in_file(path));
            }
            self.followed.files.insert(name, bytes);
        }
        Ok(true)
    }

    fn queue(&mut self, path: &str, folder: &str, in_plugin: bool) {
        if self.seen.insert(format!("{in_plugin} {folder} {path}")) {
            self.pending.push(Referrer { path: path.into(), folder: folder.into(), in_plugin });
        }
    }

    /// Queues the kustomization file of a folder, and returns its path if there is one.
    fn enter(&mut self, folder: &str, in_plugin: bool) -> Result<Option<String>, Diagnostic> {
        for path in FILE_NAMES.map(|name| resolve(folder, name)) {
            if self.take(&path)? {
                self.queue(&path, folder, in_plugin);
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Follows the references in `value`, which stands under `key` in `file`.
    fn value(&mut self, file: &Referrer, key: &str, value: &Value) -> Result<(), Diagnostic> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.value(file, key, item)),
            Value::Object(map) => map.iter().try_for_each(|(key, value)| self.value(file, &key.to_lowercase(), value)),
            Value::String(text) if PARTS.contains(&key) || PLUGINS.contains(&key) => {
                self.part(file, PLUGINS.contains(&key), text)
            }
            Value::String(text) if PATHS.contains(&key) && !text.contains('\n') => {
                // A generator's file can be written `key=path`.
                for path in [text.as_str()].into_iter().chain(text.split_once('=').map(|(_, path)| path)) {
                    if path.split_once("://").is_some_and(|(scheme, _)| {
                        scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c))
                    }) {
                        self.followed.remote.push(remote(file, path));
                    } else if !path.starts_with('/') && path.len() < 256 {
                        self.take(&resolve(&file.folder, path))?;
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Follows one item of a key in [`PARTS`] or [`PLUGINS`]: a file, a folder, a URL or an inline plugin
    /// configuration.
    fn part(&mut self, file: &Referrer, is_plugin: bool, text: &str) -> Result<(), Diagnostic> {
        let inline = yaml::read(text.as_bytes()).unwrap_or_default();
        if is_plugin && inline.iter().any(|document| document.value.is_object()) {
            return inline.iter().try_for_each(|document| self.value(file, "", &document.value));
        }
        let path = resolve(&file.folder, text);
        let in_plugin = is_plugin || file.in_plugin;
        // kustomize tries these as URLs first, whatever is on disk.
        if text.contains(':') || text.to_lowercase().starts_with("github.com/") {
            self.followed.remote.push(remote(file, text));
        } else if text.starts_with('/') {
            self.followed
                .broken
                .push(Diagnostic::new(format!("{text:?} is an absolute path; make it relative")).in_file(&file.path));
        } else if self.take(&path)? {
            if in_plugin {
                self.queue(&path, &file.folder, true);
            }
        } else if self.enter(&path, in_plugin)?.is_none() && !text.ends_with(CHART_OUTPUT) {
            let message = format!("{text:?} is neither a file nor a folder with a kustomization; fix the path");
            self.followed.broken.push(Diagnostic::new(message).in_file(&file.path));
        }
        Ok(())
    }
}

fn remote(file: &Referrer, url: &str) -> Diagnostic {
    let url = crate::base::secrets::mask_url(url);
    Diagnostic::new(format!(
        "{url} is remote; copy it into the repository, or have the operator pass --allow-remote-bases, \
         which does not count under allowedRepoPatterns"
    ))
    .in_file(&file.path)
}
