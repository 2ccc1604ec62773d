//! Collects the files of one bundle, less what `.fleetignore` leaves out.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tidegate_model::Diagnostic;
use tidegate_model::base::paths::join;
use tidegate_model::base::resources::{Files, too_large};
use tidegate_model::base::{limits, yaml};

use super::discover::FLEET_FILES;
use super::tree::{self, Entry, Tree};

const IGNORE_FILE: &str = ".fleetignore";

pub struct Collected {
    pub files: Files,
    /// Whether the folders of other bundles were left out.
    pub has_nested: bool,
}

/// The files at and below the real folder `root`. Hidden files and nested bundles are left out.
pub fn collect(tree: &dyn Tree, root: &str) -> Result<Collected, Diagnostic> {
    let collected = Collected { files: Files::new(), has_nested: false };
    let mut walk = Walk { tree, above: Vec::new(), entries: 0, bytes: 0, collected };
    walk.folder("", root)?;
    Ok(walk.collected)
}

struct Walk<'a> {
    tree: &'a dyn Tree,
    /// The real path and the ignore rules of each folder from the root down to here.
    above: Vec<(String, Gitignore)>,
    entries: usize,
    bytes: usize,
    collected: Collected,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &str, real: &str) -> Result<(), Diagnostic> {
        let names = tree::names(self.tree, real).map_err(|error| error.in_file(folder))?;
        if !folder.is_empty() && names.iter().any(|name| FLEET_FILES.contains(&name.as_str())) {
            self.collected.has_nested = true;
            return Ok(());
        }
        if self.above.iter().any(|(ancestor, _)| ancestor == real) || self.above.len() > limits::FOLDER_DEPTH {
            return Err(Diagnostic::new("is a loop of links, or nested too deep").in_file(folder));
        }
        let rules = ignore_rules(self.tree, folder, real).map_err(|error| error.under(folder))?;
        self.above.push((real.to_owned(), rules));
        for name in names.iter().filter(|name| !name.starts_with('.')) {
            self.entry(&join(folder, name), tree::resolve(self.tree, real, name))?;
        }
        self.above.pop();
        Ok(())
    }

    fn entry(&mut self, path: &str, found: Result<Option<(String, Entry)>, Diagnostic>) -> Result<(), Diagnostic> {
        if self.is_ignored(path, matches!(found, Ok(Some((_, Entry::Folder))))) {
            return Ok(());
        }
        let (real, entry) = found.and_then(|found| found.ok_or_else(tree::dangling)).map_err(|e| e.in_file(path))?;
        self.entries += 1;
        if let Entry::File { bytes } = entry {
            self.bytes = self.bytes.saturating_add(bytes);
        }
        let too_many = self.collected.files.len() >= limits::BUNDLE_FILES || self.entries > limits::SCAN_ENTRIES;
        match entry {
            _ if too_many || self.bytes > limits::BUNDLE_BYTES => Err(too_large().in_file(path)),
            Entry::Folder => self.folder(path, &real),
            _ => {
                let bytes = self.tree.read(&real).map_err(|error| tree::unreadable(error).in_file(path))?;
                self.collected.files.insert(path.to_owned(), bytes);
                Ok(())
            }
        }
    }

    /// The rules of the nearest folder that match the path decide.
    fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let path = format!("/{path}");
        let mut verdicts = self.above.iter().rev().map(|(_, rules)| rules.matched(&path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn ignore_rules(tree: &dyn Tree, folder: &str, real: &str) -> Result<Gitignore, Diagnostic> {
    let Some(bytes) = tree::read(tree, real, IGNORE_FILE)? else { return Ok(Gitignore::empty()) };
    let invalid = |error: ignore::Error| Diagnostic::new(error.to_string()).in_file(IGNORE_FILE);
    let mut rules = GitignoreBuilder::new(format!("/{folder}"));
    rules.allow_unclosed_class(false);
    for (index, line) in yaml::decode(&bytes).map_err(|error| error.in_file(IGNORE_FILE))?.lines().enumerate() {
        // In Fleet, `tests/*` matches at any depth; git would anchor it.
        let anywhere =
            line.trim_end().strip_suffix("/*").is_some_and(|name| !name.is_empty() && !name.contains(['/', '!', '#']));
        let line = if anywhere { format!("**/{line}") } else { line.to_owned() };
        rules.add_line(None, &line).map_err(|error| invalid(error).at_line(index + 1))?;
    }
    rules.build().map_err(invalid)
}
