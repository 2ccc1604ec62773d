//! Follows what a kustomization refers to, so that only those files are stored and nothing else is ever read.

use std::collections::BTreeSet;

use serde_json::Value;

use super::helm_charts::{self, HelmChart};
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
const PATHS: [&str; 11] = [
    "path",
    "paths",
    "files",
    "env",
    "envs",
    "crds",
    "configurations",
    "patches",
    "patchesstrategicmerge",
    "valuesfile",
    "additionalvaluesfiles",
];

/// Reads a file, or returns `None` if there is none.
type Read<'a> = &'a dyn Fn(&str) -> Result<Option<Vec<u8>>, Diagnostic>;

/// What [`follow`] found.
#[derive(Default)]
pub struct Followed {
    /// The kustomization file in the folder that was asked for, if it has one.
    pub root: Option<String>,
    /// By [`stored_name`].
    pub files: Files,
    pub remote: Vec<Remote>,
    /// Their folders are from the bundle's, and their files are not among `files`.
    pub charts: Vec<HelmChart>,
    /// A file that has `generators`, which could run Helm in ways that are not checked.
    pub with_generators: Option<String>,
    /// The kustomizations that cannot be read, and the references to nothing.
    pub broken: Vec<Diagnostic>,
}

/// A reference to a URL.
pub struct Remote {
    pub url: String,
    pub file: String,
    /// The folder that the file's references start from.
    pub folder: String,
    /// It may be a folder of a git repository, and not only a file.
    pub may_be_base: bool,
}

impl Remote {
    fn new(file: &Referrer, url: &str, may_be_base: bool) -> Self {
        Self { url: url.into(), file: file.path.clone(), folder: file.folder.clone(), may_be_base }
    }

    pub fn refusal(&self) -> Diagnostic {
        let url = crate::base::secrets::mask_url(&self.url);
        let advice = "copy it into the repository, or have the operator pass --allow-remote-bases";
        Diagnostic::new(format!("{url} is remote; {advice}")).in_file(&self.file)
    }
}

/// Collects the files that the kustomization in `folder` needs. `read` takes a path from the bundle's folder, which may
/// start with `..`.
pub fn follow(folder: &str, read: Read) -> Result<Followed, Diagnostic> {
    let mut walk = Walk { read, followed: Followed::default(), seen: BTreeSet::new(), bytes: 0, pending: Vec::new() };
    walk.followed.root = walk.enter(&resolve("", folder), false)?.as_deref().map(stored_name);
    while let Some(file) = walk.pending.pop() {
        match yaml::read(&walk.followed.files[&stored_name(&file.path)]) {
            Ok(documents) => documents.iter().try_for_each(|document| walk.document(&file, &document.value))?,
            Err(error) => walk.followed.broken.push(error.in_file(&file.path)),
        }
    }
    Ok(walk.followed)
}

/// Whether the values of this key can be files or URLs.
pub fn is_reference_key(key: &str) -> bool {
    PARTS.iter().chain(&PLUGINS).chain(&PATHS).any(|known| known.eq_ignore_ascii_case(key))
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

    fn document(&mut self, file: &Referrer, document: &Value) -> Result<(), Diagnostic> {
        match helm_charts::of(document, &file.path) {
            Ok(charts) => {
                let placed = |chart: HelmChart| HelmChart { folder: resolve(&file.folder, &chart.folder), ..chart };
                self.followed.charts.extend(charts.into_iter().map(placed));
            }
            Err(error) => self.followed.broken.push(error.in_file(&file.path)),
        }
        self.value(file, "", document)
    }

    /// Follows the references in `value`, which stands under `key` in `file`.
    fn value(&mut self, file: &Referrer, key: &str, value: &Value) -> Result<(), Diagnostic> {
        if key == "generators" && value.is_string() {
            self.followed.with_generators = Some(file.path.clone());
        }
        match value {
            // These are a chart's values, whatever their keys are called.
            _ if key == "valuesinline" => Ok(()),
            Value::Array(items) => items.iter().try_for_each(|item| self.value(file, key, item)),
            Value::Object(map) => {
                map.iter().try_for_each(|(key, value)| self.value(file, &key.to_uppercase().to_lowercase(), value))
            }
            Value::String(text) if PARTS.contains(&key) || PLUGINS.contains(&key) => {
                self.part(file, PLUGINS.contains(&key), text)
            }
            Value::String(text) if PATHS.contains(&key) && !text.contains('\n') => {
                // A generator's file can be written `key=path`.
                for path in [text.as_str()].into_iter().chain(text.split_once('=').map(|(_, path)| path)) {
                    if path.split_once("://").is_some_and(|(scheme, _)| {
                        scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c))
                    }) {
                        self.followed.remote.push(Remote::new(file, path, false));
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
        // kustomize takes these for URLs, unless a file has that name, as an exported role's may.
        let may_be_url = text.contains(':') || text.to_lowercase().starts_with("github.com/");
        let is_web = ["http:", "https:"].iter().any(|scheme| text.to_lowercase().starts_with(scheme));
        if may_be_url && (is_web || text.contains("://") || !self.take(&path)?) {
            self.followed.remote.push(Remote::new(file, text, true));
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
