//! A second GitRepo of a run, with one stage for each member, and what must hold of it. Each commit has a number,
//! which is in the ConfigMaps of both its bundles.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use tidegate_model::base::object::{items, text};

use crate::{Lab, Repository, eventually};

const FOLDERS: [&str; 2] = ["first", "second"];

pub struct Staged<'a> {
    lab: &'a Lab,
    namespace: &'a str,
    repository: Repository,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    latest: u64,
    commit: String,
    /// The commits whose second bundle never becomes ready.
    bad: BTreeSet<u64>,
    /// By member: the numbers that its bundles had when they were last seen.
    seen: BTreeMap<String, Vec<u64>>,
}

impl<'a> Staged<'a> {
    /// Takes commit 1 through all stages.
    pub fn begin(lab: &'a Lab, namespace: &'a str) -> anyhow::Result<Self> {
        let repository = lab.git.create(&format!("{namespace}-staged"))?;
        let staged = Self { lab, namespace, repository, books: Mutex::default() };
        staged.commit(false)?;
        lab.hub.apply(&format!(
            "{{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {{name: staged, namespace: {namespace}}},
              spec: {{repo: '{}', pollingInterval: 500ms, paths: ['*'], targets: [{{clusterSelector: {{}}}}], stages: [
                {{name: dev, clusterName: a, gate: {{soak: 1s}}}}, {{name: test, clusterName: b}}, {{name: prod, clusterName: c}}]}}}}",
            staged.repository.url
        ))?;
        staged.converge()?;
        Ok(staged)
    }

    pub fn commit(&self, is_bad: bool) -> anyhow::Result<()> {
        let mut books = self.books.lock();
        books.latest += 1;
        let number = books.latest;
        books.bad.extend(is_bad.then_some(number));
        for folder in FOLDERS {
            let map = format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {folder}}}, data: {{value: '{number}'}}}}"
            );
            self.repository.write(&format!("{folder}/map.yaml"), &map)?;
            self.repository.write(&format!("{folder}/fleet.yaml"), &format!("defaultNamespace: {}", self.namespace))?;
        }
        let workload = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: api}}, spec: {{selector: {{matchLabels: {{app: api}}}},
              template: {{metadata: {{labels: {{app: api}}}}, spec: {{containers: [{{name: api, image: '{}:{number}'}}]}}}}}}}}",
            if is_bad { "missing" } else { "api" }
        );
        self.repository.write("second/api.yaml", &workload)?;
        books.commit = self.repository.push(&format!("Commit {number}"))?;
        Ok(())
    }

    /// Reads the last stage first. Numbers only grow, so an earlier stage that is read later cannot seem to be behind.
    pub fn look(&self) -> anyhow::Result<()> {
        let mut furthest_downstream = 0;
        for (index, member) in self.lab.members.iter().enumerate().rev() {
            let maps = member.get(&format!("/api/v1/namespaces/{}/configmaps", self.namespace)).unwrap_or_default();
            if maps.is_null() {
                continue;
            }
            let number = |name: &str| {
                let map = items(&maps, "/items").iter().find(|map| map["metadata"]["name"] == name);
                map.and_then(|map| text(map, "/data/value").parse::<u64>().ok())
            };
            let cluster = &member.name;
            let numbers: Vec<u64> = FOLDERS.into_iter().filter_map(number).collect();
            ensure!(numbers.len() == FOLDERS.len(), "a staged ConfigMap on {cluster} was deleted");
            let mut books = self.books.lock();
            let before = books.seen.insert(cluster.clone(), numbers.clone()).unwrap_or_default();
            ensure!(
                numbers.iter().zip(&before).all(|(now, before)| now >= before),
                "the staged bundles on {cluster} went back from {before:?} to {numbers:?}"
            );
            for number in &numbers {
                ensure!(index == 0 || !books.bad.contains(number), "the bad commit {number} has reached {cluster}");
                ensure!(*number >= furthest_downstream, "commit {furthest_downstream} skipped {cluster}: {numbers:?}");
            }
            furthest_downstream = numbers.into_iter().max().unwrap_or_default();
        }
        Ok(())
    }

    /// Waits until the last commit has passed the last stage.
    pub fn converge(&self) -> anyhow::Result<()> {
        let commit = self.books.lock().commit.clone();
        let repo = format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{}/gitrepos/staged", self.namespace);
        let has_passed = || {
            let stages = self.lab.hub.get(&repo)?["status"]["stages"].take();
            ensure!(stages[2]["commit"] == commit.as_str() && stages[2]["state"] == "Passed", "{stages}");
            Ok(())
        };
        eventually(has_passed).context("the last commit has not reached the last stage")
    }

    pub fn conclude(&self) -> anyhow::Result<()> {
        self.look()?;
        let Books { latest, seen, .. } = &*self.books.lock();
        ensure!(
            seen.len() == self.lab.members.len() && seen.values().flatten().all(|number| number == latest),
            "the hub says that commit {latest} has passed every stage, but the members have {seen:?}"
        );
        Ok(())
    }
}
