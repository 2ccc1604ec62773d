//! Collects the files of one bundle, less what `.fleetignore` leaves out.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tidegate_model::Diagnostic;
use tidegate_model::base::paths::{join, with_lower_extension};
use tidegate_model::base::resources::{Files, too_large};
use tidegate_model::base::{limits, yaml};
use tidegate_model::manifest::chart::CHART_FILE;

use super::discover::is_fleet_file;
use super::tree::{self, Entry, Tree};

const IGNORE_FILE: &str = ".fleetignore";

pub struct Collected {
    pub files: Files,
    /// Whether the folders of other bundles were left out.
    pub has_nested: bool,
    /// The rules that have no effect in Fleet.
    pub notes: Vec<Diagnostic>,
}

/// Takes a path, and whether that is a folder.
type Filter<'a> = &'a dyn Fn(&str, bool) -> bool;

/// The files at and below the real folder `root` that `is_wanted` picks. Nested bundles are left out.
pub fn collect(tree: &dyn Tree, root: &str, is_wanted: Filter) -> Result<Collected, Diagnostic> {
    let collected = Collected { files: Files::new(), has_nested: false, notes: Vec::new() };
    let mut walk = Walk { tree, is_wanted, above: Vec::new(), entries: 0, bytes: 0, collected };
    walk.folder("", root)?;
    Ok(walk.collected)
}

struct Walk<'a> {
    tree: &'a dyn Tree,
    is_wanted: Filter<'a>,
    /// The real path and the ignore rules of each folder from the root down to here.
    above: Vec<(String, Gitignore)>,
    entries: usize,
    bytes: usize,
    collected: Collected,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &str, real: &str) -> Result<(), Diagnostic> {
        let names = tree::names(self.tree, real).map_err(|error| error.in_file(folder))?;
        if !folder.is_empty() && names.iter().any(|name| is_fleet_file(name)) {
            self.collected.has_nested = true;
            return Ok(());
        }
        if self.above.iter().any(|(ancestor, _)| ancestor == real) || self.above.len() > limits::FOLDER_DEPTH {
            return Err(Diagnostic::new("is a loop of links, or nested too deep").in_file(folder));
        }
        let rules =
            ignore_rules(self.tree, folder, real, &mut self.collected.notes).map_err(|error| error.under(folder))?;
        self.above.push((real.to_owned(), rules));
        for name in &names {
            self.entry(&join(folder, name), tree::resolve(self.tree, real, name))?;
        }
        self.above.pop();
        Ok(())
    }

    fn entry(&mut self, path: &str, found: Result<Option<(String, Entry)>, Diagnostic>) -> Result<(), Diagnostic> {
        let is_folder = matches!(found, Ok(Some((_, Entry::Folder))));
        if !(self.is_wanted)(path, is_folder) || self.is_ignored(path, is_folder) {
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

fn ignore_rules(
    tree: &dyn Tree,
    folder: &str,
    real: &str,
    notes: &mut Vec<Diagnostic>,
) -> Result<Gitignore, Diagnostic> {
    let Some(bytes) = tree::read(tree, real, IGNORE_FILE)? else { return Ok(Gitignore::empty()) };
    let invalid = |error: ignore::Error| Diagnostic::new(error.to_string()).in_file(IGNORE_FILE);
    let mut rules = GitignoreBuilder::new(format!("/{folder}"));
    rules.allow_unclosed_class(false);
    for (index, line) in yaml::decode(&bytes).map_err(|error| error.in_file(IGNORE_FILE))?.lines().enumerate() {
        // In Fleet, `tests/*` matches at any depth; git would anchor it.
        let anywhere =
            line.trim_end().strip_suffix("/*").is_some_and(|name| !name.is_empty() && !name.contains(['/', '!', '#']));
        if !anywhere && line.contains('/') && !line.starts_with('#') {
            let note = Diagnostic::new("a pattern with a \"/\" leaves out nothing in Fleet");
            notes.push(note.in_file(&join(folder, IGNORE_FILE)).at_line(index + 1));
        }
        let line = if anywhere { format!("**/{line}") } else { line.to_owned() };
        rules.add_line(None, &line).map_err(|error| invalid(error).at_line(index + 1))?;
    }
    rules.build().map_err(invalid)
}

/// Gives `B.YAML` the name `B.yaml`. The files of a chart stay as they are, since its templates may name them.
pub fn lower_extensions(files: &mut Files, notes: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
    let charts: Vec<String> = files.keys().filter_map(|path| path.strip_suffix(CHART_FILE)).map(Into::into).collect();
    let is_to_change = |path: &String, _: &mut Vec<u8>| {
        *path != with_lower_extension(path) && !charts.iter().any(|folder| path.starts_with(folder))
    };
    for (path, bytes) in Vec::from_iter(files.extract_if(.., is_to_change)) {
        let lower = with_lower_extension(&path);
        if files.insert(lower.clone(), bytes).is_some() {
            return Err(Diagnostic::new(format!("differs from {lower} only in its extension's case; rename one"))
                .in_file(&path));
        }
        notes.push(Diagnostic::new("is deployed, and Fleet skips it for its extension's case").in_file(&path));
    }
    Ok(())
}
