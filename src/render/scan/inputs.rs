//! Records what one bundle was read from, so that the scan of a later commit can tell that it would come out the same.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use tidegate_api::HelmOptions;
use tidegate_model::base::resources::Files;

use super::charts::{ChartError, ChartSource, ReadChart, RemoteFiles};
use super::tree::{Entry, Tree};

/// All that reading a bundle has looked at in its repository.
#[derive(Clone, Default)]
pub struct Inputs {
    /// By path, the content ID of its own folder, and of each file or folder that it read outside of that.
    contents: BTreeMap<String, String>,
    /// What was at the other paths that it looked up, such as the folders on the way to a shared base.
    entries: BTreeMap<String, Option<Entry>>,
}

impl Inputs {
    pub fn are_same_in(&self, tree: &dyn Tree) -> bool {
        self.contents.iter().all(|(path, id)| tree.content_id(path).as_ref() == Some(id))
            && self.entries.iter().all(|(path, entry)| tree.entry(path).is_ok_and(|now| now == *entry))
    }
}

/// Stands between one bundle's reading and its repository and chart servers.
pub struct Recorder<'a> {
    tree: &'a dyn Tree,
    charts: &'a dyn ChartSource,
    folder: &'a str,
    inputs: RefCell<Inputs>,
    /// The result depends on more than `inputs` can show, such as a server's answer.
    has_other_inputs: Cell<bool>,
}

impl<'a> Recorder<'a> {
    /// `folder` is the bundle's real folder.
    pub fn new(tree: &'a dyn Tree, charts: &'a dyn ChartSource, folder: &'a str) -> Self {
        let recorder = Self { tree, charts, folder, inputs: RefCell::default(), has_other_inputs: Cell::new(false) };
        recorder.note_content(folder);
        recorder
    }

    /// `None` if the same files could give another Bundle next time.
    pub fn finish(self) -> Option<Inputs> {
        (!self.has_other_inputs.get()).then(|| self.inputs.into_inner())
    }

    fn is_outside(&self, path: &str) -> bool {
        !Path::new(path).starts_with(self.folder)
    }

    fn note_content(&self, path: &str) {
        match self.tree.content_id(path) {
            Some(id) => _ = self.inputs.borrow_mut().contents.insert(path.into(), id),
            None => self.has_other_inputs.set(true),
        }
    }

    fn read_through<T>(&self, path: &str, read: io::Result<T>) -> io::Result<T> {
        if self.is_outside(path) {
            self.note_content(path);
        }
        read.inspect_err(|_| self.has_other_inputs.set(true))
    }
}

impl Tree for Recorder<'_> {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.read_through(folder, self.tree.list(folder))
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        let entry = self.tree.entry(path).inspect_err(|_| self.has_other_inputs.set(true))?;
        if self.is_outside(path) {
            self.inputs.borrow_mut().entries.insert(path.into(), entry.clone());
        }
        Ok(entry)
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        self.read_through(file, self.tree.read(file))
    }
}

impl ChartSource for Recorder<'_> {
    fn remote(&self, helm: &HelmOptions, folder: &str) -> Option<Result<Files, ChartError>> {
        self.charts.remote(helm, folder).inspect(|_| self.has_other_inputs.set(true))
    }

    fn complete(&self, chart: &mut Files, folder: &str, download: bool, local: &ReadChart) -> Result<(), ChartError> {
        let before: Vec<String> = chart.keys().cloned().collect();
        let completed = self.charts.complete(chart, folder, download, local);
        // A subchart that was added may have been downloaded.
        if completed.is_err() || (download && chart.keys().ne(&before)) {
            self.has_other_inputs.set(true);
        }
        completed
    }

    fn unpack(&self, package: &[u8]) -> Result<Files, ChartError> {
        self.charts.unpack(package)
    }

    fn base(&self, url: &str, may_be_base: bool, folder: &str) -> Result<RemoteFiles, ChartError> {
        self.has_other_inputs.set(true);
        self.charts.base(url, may_be_base, folder)
    }
}
