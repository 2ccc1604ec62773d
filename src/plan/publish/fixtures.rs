//! For the publisher's tests: scans, and a hub in memory that carries out steps as an API server would.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, BundleResource, BundleSpec, labels};
use tidegate_model::source::{Scan, Source, Unpublished};
use tidegate_model::status::conditions::exact_time;
use tidegate_model::{Diagnostic, Key};

use super::{PublishStep, SourceState, plan};

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A scan with one word for each folder, whose Bundle has the folder's name. `a=1` has the content 1, and `a=chart`
/// has a chart. `a=broken` cannot be read, and `a=empty` has no files. `?` is a search that failed somewhere.
pub fn scan(words: &str) -> Scan {
    let mut scan = Scan::default();
    for word in words.split_whitespace() {
        match word.split_once('=') {
            None => scan.search_errors.push(Diagnostic::new("matches no folder")),
            Some((folder, "broken")) => scan.failures.push((folder.into(), Diagnostic::new("invalid YAML"))),
            Some((folder, "empty")) => scan.empty.push(folder.into()),
            Some((folder, "chart")) => scan.bundles.push(bundle(folder, "Chart.yaml", "name: web")),
            Some((folder, content)) => scan.bundles.push(bundle(folder, "a.yaml", content)),
        }
    }
    scan
}

fn bundle(folder: &str, file: &str, content: &str) -> Bundle {
    let file = BundleResource { name: file.into(), content: content.into(), ..BundleResource::default() };
    let mut bundle = Bundle::new(folder, BundleSpec { resources: vec![file], ..BundleSpec::default() });
    bundle.annotations_mut().insert(labels::FOLDER.into(), folder.into());
    bundle
}

#[derive(Clone, Default)]
pub struct FakeHub {
    pub bundles: BTreeMap<String, Bundle>,
    /// The annotations that a patch has set, by Bundle and key. An apply that lacks one does not remove it.
    patched: BTreeSet<(String, &'static str)>,
    /// The names of the Bundles that it refuses.
    pub refuses: BTreeSet<String>,
    /// Its Bundles after each request that changed one.
    pub history: Vec<BTreeMap<String, Bundle>>,
    pub patches: usize,
}

impl FakeHub {
    /// A hub on which each of these scans was published in turn.
    pub fn with(scans: &[&str]) -> Self {
        let mut hub = Self::default();
        for words in scans {
            hub.publish(&scan(words), at(0), usize::MAX);
        }
        hub
    }

    pub fn observe(&self) -> SourceState {
        let state = SourceState::new(
            Source::GitRepo(Key::new("fleet", "shop")),
            self.bundles.values().cloned().map(Into::into),
        );
        SourceState { intact: self.bundles.keys().cloned().collect(), ..state }
    }

    /// Plans and takes steps as the executor does, and is killed after `most_steps`.
    pub fn publish(&mut self, scan: &Scan, now: Timestamp, most_steps: usize) {
        let mut state = self.observe();
        let mut steps = plan(scan, &state, now).into_iter();
        self.history.clear();
        self.patches = 0;
        for _ in 0..most_steps {
            let before = self.bundles.clone();
            match steps.next() {
                None => return,
                Some(PublishStep::Write(parts)) if self.refuses.contains(&parts.bundle.name_any()) => {
                    state.refused.insert(parts.bundle.name_any());
                    steps = plan(scan, &state, now).into_iter();
                }
                Some(PublishStep::Write(parts)) => {
                    state.written.insert(parts.bundle.name_any());
                    self.apply(parts.bundle);
                }
                Some(PublishStep::Retire { name, since, .. }) => {
                    self.patch(name, labels::RETIRED, Some(exact_time(since)))
                }
                Some(PublishStep::Unretire { name }) => self.patch(name, labels::RETIRED, None),
                Some(PublishStep::SetUnpublished { name, value }) => {
                    self.patch(name, labels::UNPUBLISHED, value.map(Unpublished::into_annotation));
                }
                Some(PublishStep::SetBehind { name, is_behind }) => {
                    self.patch(name, labels::BEHIND, is_behind.then(|| "true".into()))
                }
                Some(PublishStep::Refuse { .. } | PublishStep::Keep { .. } | PublishStep::Skip { .. }) => {}
            }
            if self.bundles != before {
                self.history.push(self.bundles.clone());
            }
        }
    }

    fn apply(&mut self, mut bundle: Bundle) {
        let name = bundle.name_any();
        for (_, key) in self.patched.iter().filter(|(patched, _)| *patched == name) {
            let old = self.bundles[&name].annotations()[*key].clone();
            bundle.annotations_mut().entry((*key).into()).or_insert(old);
        }
        self.bundles.insert(name, bundle);
    }

    fn patch(&mut self, name: String, key: &'static str, value: Option<String>) {
        let annotations = self.bundles.get_mut(&name).unwrap().annotations_mut();
        if annotations.get(key) == value.as_ref() {
            return;
        }
        self.patches += 1;
        if let Some(value) = value {
            annotations.insert(key.into(), value);
            self.patched.insert((name, key));
        } else {
            annotations.remove(key);
            self.patched.remove(&(name, key));
        }
    }
}
