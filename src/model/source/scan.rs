//! The result of reading a repository: its Bundles, and what could not be read.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use tidegate_api::{Bundle, Signature};

use super::annotations::folder_of;
use crate::base::yaml::Lines;
use crate::diagnostic::Diagnostic;

/// What a search of a tree for bundles found.
#[derive(Debug, Default)]
pub struct Scan {
    pub bundles: Vec<Bundle>,
    /// The names of those whose files are as at the last scan, and were not read. They are in the form that the hub stores.
    pub unchanged: BTreeSet<String>,
    /// Each folder that could not be read, with the error.
    pub failures: Vec<(String, Diagnostic)>,
    /// The folders that hold nothing to deploy.
    pub empty: Vec<String>,
    /// Why the search may have missed bundles. While there is any, none may be deleted.
    pub search_errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// What Fleet reads in another way, which can change what runs when someone moves over.
    pub differences: Vec<Diagnostic>,
    /// Some failure may clear with no new commit, such as a chart repository that is down.
    pub transient: bool,
    /// The commits before the one that was read, nearest first, as far as they are known.
    pub ancestors: Vec<String>,
    /// The git commit from which an artifact was made. It is also among the `ancestors`.
    pub made_from: Option<String>,
    /// The first line of that commit's message.
    pub subject: String,
    pub author: String,
    /// The chart's version, or the artifact's tag.
    pub version: String,
    /// That of the chart or the artifact.
    pub digest: String,
    /// That of the commit, or of the tag that led to it.
    pub signature: Option<Signature>,
    /// Where the settings of each Bundle were read from, by its name.
    pub origins: BTreeMap<String, Origin>,
}

impl Scan {
    /// Whether every bundle folder was found, so that a Bundle with no folder is known to be gone.
    pub fn is_search_complete(&self) -> bool {
        self.search_errors.is_empty()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.search_errors.iter().chain(self.failures.iter().map(|(_, error)| error))
    }

    /// Turns a message about one of the Bundles into one with a path and, if it is about an option, a line.
    pub fn locate(&self, bundle: &Bundle, diagnostic: Diagnostic, entry: Option<usize>) -> Diagnostic {
        let located = match self.origins.get(&bundle.name_any()) {
            Some(origin) => origin.locate(diagnostic, entry),
            None => diagnostic,
        };
        located.under(folder_of(bundle))
    }

    /// Drops each Bundle for which `check` fails, and records its folder as unreadable.
    pub fn reject(&mut self, check: impl Fn(&Bundle) -> Result<(), Diagnostic>) {
        self.bundles.retain(|bundle| {
            let folder = folder_of(bundle);
            let Err(error) = check(bundle) else { return true };
            self.failures.push((folder.to_owned(), error.under(folder)));
            false
        });
    }
}

/// The file that a bundle's settings came from, if there is one.
#[derive(Debug, Default)]
pub struct Origin {
    pub file: String,
    pub lines: Lines,
}

impl Origin {
    /// Gives a message that names no file the file and line of the option that it is about. The option is looked
    /// for in `entry`, which is an index into the Bundle's targets, then at the top, then in any customization.
    pub fn locate(&self, diagnostic: Diagnostic, entry: Option<usize>) -> Diagnostic {
        if !diagnostic.file.is_empty() {
            return diagnostic;
        }
        let lines = self.lines.iter().map(|(pointer, line)| (pointer.to_lowercase(), *line)).collect::<Lines>();
        let entries = |list: &'static str| {
            (0..).map(move |index| format!("/{list}/{index}")).take_while(|entry| lines.contains_key(entry))
        };
        let entries: Vec<String> = entries("targets").chain(entries("targetcustomizations")).collect();
        let parents = entry
            .and_then(|entry| entries.get(entry))
            .into_iter()
            .map(String::as_str)
            .chain([""])
            .chain(entries.iter().map(String::as_str));
        let option = diagnostic.option.to_lowercase();
        let line = parents.filter(|_| !option.is_empty()).find_map(|parent| lines.get(&format!("{parent}{option}")));
        Diagnostic { line: diagnostic.line.or(line.copied()), ..diagnostic.in_file(&self.file) }
    }
}
