//! Finds the folders that are bundles.

use std::collections::BTreeSet;

use globset::Glob;
use tidegate_api::BundlePath;
use tidegate_model::Diagnostic;
use tidegate_model::base::limits;
use tidegate_model::base::paths::{clean, join, with_lower_extension};
use tidegate_model::source::Scan;

use super::request::Request;
use super::tree::{self, Entry, Tree};

/// The names of a bundle's settings file, the preferred one first.
pub const FLEET_FILES: [&str; 2] = ["fleet.yaml", "fleet.yml"];

pub fn is_fleet_file(name: &str) -> bool {
    FLEET_FILES.contains(&with_lower_extension(name).as_str())
}

/// A bundle's folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BundleFolder {
    /// As the user spells it, relative to the request's base. It names the Bundle.
    pub folder: String,
    /// Where it is in the tree, once links are followed.
    pub real: String,
    /// The file to read in place of `fleet.yaml`, if any.
    pub options_file: String,
}

impl BundleFolder {
    fn new(folder: String, real: String) -> Self {
        Self { folder, real, options_file: String::new() }
    }

    /// The folder's name in messages and annotations.
    pub fn shown(&self) -> &str {
        if self.folder.is_empty() { "." } else { &self.folder }
    }
}

/// The bundles that a request names. What goes wrong is added to `scan`.
pub fn bundles(tree: &dyn Tree, request: &Request, scan: &mut Scan) -> BTreeSet<BundleFolder> {
    let mut search = Search { tree, base: &request.base, visits: 0, found: BTreeSet::new() };
    let spec = &request.spec;
    for listed in &spec.bundles {
        scan.search_errors.extend(search.listed(listed).err());
    }
    if spec.bundles.is_empty() {
        let whole = [".".to_owned()];
        for pattern in if spec.paths.is_empty() { &whole[..] } else { &spec.paths } {
            scan.search_errors.extend(search.pattern(pattern).err());
        }
    }
    search.found
}

struct Search<'a> {
    tree: &'a dyn Tree,
    base: &'a str,
    visits: usize,
    found: BTreeSet<BundleFolder>,
}

/// What lies at and below one folder.
#[derive(Default)]
struct Contents {
    has_fleet_file: bool,
    /// YAML that no folder with a fleet file covers. It makes a bundle of the folder where the search began.
    has_loose_yaml: bool,
}

fn inside(path: &str) -> Result<String, Diagnostic> {
    clean(path).ok_or_else(|| Diagnostic::new(format!("the path {path:?} leads out of the repository")))
}

impl Search<'_> {
    fn listed(&mut self, listed: &BundlePath) -> Result<(), Diagnostic> {
        let folder = inside(&listed.base)?;
        let root = self.enter(&BundleFolder::new(String::new(), self.base.to_owned()), &folder)?;
        let root = root.ok_or_else(|| Diagnostic::new(format!("the base {:?} is not a folder", listed.base)))?;
        let options_file = clean(&listed.options).unwrap_or_else(|| listed.options.clone());
        self.found.insert(BundleFolder { options_file, ..root });
        Ok(())
    }

    fn pattern(&mut self, pattern: &str) -> Result<(), Diagnostic> {
        let roots = self.expand(pattern)?;
        if roots.is_empty() {
            return Err(Diagnostic::new(format!("the path {pattern:?} matches no folder; correct it or take it out")));
        }
        let mut holds_a_bundle = false;
        for root in roots {
            let contents = self.walk(&root)?;
            holds_a_bundle |= contents.has_loose_yaml || contents.has_fleet_file;
            if contents.has_loose_yaml {
                self.found.insert(root);
            }
        }
        if !holds_a_bundle {
            return Err(Diagnostic::new(format!(
                "the path {pattern:?} holds no bundle; add a fleet.yaml or another .yaml file"
            )));
        }
        Ok(())
    }

    /// The folders that a glob matches. As in Go, `**` is just `*`, and braces are plain characters.
    fn expand(&mut self, pattern: &str) -> Result<Vec<BundleFolder>, Diagnostic> {
        let mut folders = vec![BundleFolder::new(String::new(), self.base.to_owned())];
        for part in inside(pattern)?.split('/').filter(|part| !part.is_empty()) {
            let glob = Glob::new(&part.replace('{', "\\{").replace('}', "\\}"))
                .map_err(|error| Diagnostic::new(format!("the path {pattern:?} is not a glob: {}", error.kind())))?
                .compile_matcher();
            let mut next = Vec::new();
            for parent in &folders {
                for name in self.names(parent)?.iter().filter(|name| glob.is_match(name)) {
                    next.extend(self.enter(parent, name)?);
                }
            }
            folders = next;
        }
        Ok(folders)
    }

    fn enter(&self, parent: &BundleFolder, path: &str) -> Result<Option<BundleFolder>, Diagnostic> {
        let folder = join(&parent.folder, path);
        match tree::resolve(self.tree, &parent.real, path).map_err(|error| error.in_file(&folder))? {
            Some((real, Entry::Folder)) => Ok(Some(BundleFolder::new(folder, real))),
            _ => Ok(None),
        }
    }

    /// Records each folder with a fleet file at or below `root`.
    fn walk(&mut self, root: &BundleFolder) -> Result<Contents, Diagnostic> {
        let mut contents = Contents::default();
        let mut pending = vec![(root.clone(), false)];
        while let Some((here, mut is_in_bundle)) = pending.pop() {
            let names = self.names(&here)?;
            if names.iter().any(|name| is_fleet_file(name)) {
                self.found.insert(here.clone());
                is_in_bundle = true;
                contents.has_fleet_file = true;
            }
            for name in names {
                let child = BundleFolder::new(join(&here.folder, &name), join(&here.real, &name));
                if self.tree.is_folder(&child.real).map_err(|error| tree::unreadable(error).in_file(&child.folder))? {
                    pending.push((child, is_in_bundle));
                } else {
                    let name = with_lower_extension(&name);
                    contents.has_loose_yaml |= !is_in_bundle && (name.ends_with(".yaml") || name.ends_with(".yml"));
                }
            }
        }
        Ok(contents)
    }

    fn names(&mut self, folder: &BundleFolder) -> Result<Vec<String>, Diagnostic> {
        let names = tree::names(self.tree, &folder.real).map_err(|error| error.in_file(folder.shown()))?;
        self.visits += names.len();
        if self.visits > limits::SCAN_ENTRIES {
            let limit = limits::SCAN_ENTRIES;
            return Err(Diagnostic::new(format!("the search passed the limit of {limit} files; narrow the paths")));
        }
        Ok(names)
    }
}
