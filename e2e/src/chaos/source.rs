//! The repository of a run: a gated bundle, a chart under a budget, a bundle whose window is shut, and an object that
//! wanders between two folders. Each commit has a number, which is in every ConfigMap.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::tz::TimeZone;
use parking_lot::Mutex;

use crate::{Lab, Repository};

pub const SOAK: Duration = Duration::from_secs(2);

pub struct Source<'a> {
    lab: &'a Lab,
    name: &'a str,
    repository: Repository,
    pub story: Mutex<Story>,
}

#[derive(Clone, Default)]
pub struct Story {
    pub latest: u64,
    /// The commits whose gated bundle never becomes ready.
    pub bad: BTreeSet<u64>,
    pub is_shut: bool,
}

impl<'a> Source<'a> {
    pub fn new(lab: &'a Lab, name: &'a str) -> anyhow::Result<Self> {
        Ok(Self { lab, name, repository: lab.git.create(name)?, story: Mutex::default() })
    }

    /// Pushes commit 1, which has no window, and makes the GitRepo.
    pub fn begin(&self) -> anyhow::Result<String> {
        let commit = self.commit(false, false)?;
        let name = self.name;
        self.lab.hub.apply(&format!(
            "{{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {{name: {name}, namespace: {name}}},
              spec: {{repo: '{}', pollingInterval: 500ms, paths: ['*'], targets: [{{clusterSelector: {{}}}}]}}}}",
            self.repository.url
        ))?;
        self.story.lock().is_shut = true;
        Ok(commit)
    }

    pub fn commit(&self, is_bad: bool, is_left: bool) -> anyhow::Result<String> {
        let mut story = self.story.lock();
        story.latest += 1;
        let number = story.latest;
        story.bad.extend(is_bad.then_some(number));
        let map = |name: &str| {
            format!(
                "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: '{number}'}}}}\n"
            )
        };
        let workload = format!(
            "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{app: web}}}},
              template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: '{}:{number}'}}]}}}}}}}}",
            if is_bad { "missing" } else { "web" }
        );
        let wanderer = |is_here: bool| if is_here { map("wanderer") } else { String::new() };
        let gate = format!(
            "partitions: [{{name: canary, clusterName: a, gate: {{soak: {SOAK:?}}}}}, {{name: rest, clusterSelector: {{}}}}]"
        );
        for (folder, settings, file, objects) in [
            ("gated", format!("rolloutStrategy: {{{gate}}}"), "a.yaml", map("gated") + &workload),
            ("budget", "rolloutStrategy: {maxUnavailable: 1, offline: Wait}".into(), "templates/a.yaml", map("budget")),
            ("night", window(story.is_shut), "a.yaml", map("night")),
            ("left", String::new(), "a.yaml", map("left") + &wanderer(is_left)),
            ("right", String::new(), "a.yaml", map("right") + &wanderer(!is_left)),
        ] {
            self.settings(folder, &settings)?;
            self.repository.write(&format!("{folder}/{file}"), &objects)?;
        }
        self.repository.write("budget/Chart.yaml", "apiVersion: v2\nname: budget\nversion: 1.0.0")?;
        self.repository.push(&format!("Commit {number}"))
    }

    pub fn open_the_window(&self) -> anyhow::Result<String> {
        self.story.lock().is_shut = false;
        self.settings("night", &window(false))?;
        self.repository.push("Open the window")
    }

    fn settings(&self, folder: &str, settings: &str) -> anyhow::Result<()> {
        self.repository.write(&format!("{folder}/fleet.yaml"), &format!("defaultNamespace: {}\n{settings}", self.name))
    }
}

fn window(is_shut: bool) -> String {
    let hour = (Timestamp::now().to_zoned(TimeZone::UTC).hour() + 12) % 24;
    if is_shut { format!("schedule: '0 {hour} * * *'") } else { String::new() }
}
