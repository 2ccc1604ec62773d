//! Looks at the members and the hub throughout a run, past every fault, and keeps its own books.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::Value;
use tidegate_model::base::object::{items, text};

use super::source::{SOAK, Source};
use super::stages::Staged;
use crate::Lab;

const WANTED: [&str; 7] = ["budget", "gated", "left", "night", "right", "wanderer", "web"];

pub struct Witness<'a> {
    lab: &'a Lab,
    name: &'a str,
    source: &'a Source<'a>,
    /// By member and name: the UID, and the number of the commit.
    objects: BTreeMap<(&'a str, &'static str), (String, u64)>,
    /// When the canary was last seen with each commit.
    canary_had: BTreeMap<u64, Instant>,
    /// By cluster: the chart's deployment as it was last seen.
    deployments: BTreeMap<String, Value>,
}

impl<'a> Witness<'a> {
    pub fn new(lab: &'a Lab, name: &'a str, source: &'a Source) -> Self {
        Self { lab, name, source, objects: BTreeMap::new(), canary_had: BTreeMap::new(), deployments: BTreeMap::new() }
    }

    pub fn watch(&mut self, staged: &Staged, is_over: &AtomicBool) -> anyhow::Result<()> {
        while !is_over.load(Ordering::SeqCst) {
            self.look_at_members()?;
            self.look_at_budget()?;
            staged.look()?;
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    pub fn conclude(&mut self) -> anyhow::Result<()> {
        self.look_at_members()?;
        self.look_at_budget()?;
        ensure!(
            self.deployments.len() == self.lab.members.len(),
            "the budget was watched on {} clusters",
            self.deployments.len()
        );
        let latest = self.source.story.lock().latest;
        let behind = self.objects.iter().filter(|(_, (_, number))| *number != latest);
        let behind: Vec<_> = behind.collect();
        ensure!(
            behind.is_empty() && !self.objects.is_empty(),
            "the hub says Ready, but not at {latest} are: {behind:?}"
        );
        Ok(())
    }

    fn look_at_members(&mut self) -> anyhow::Result<()> {
        for member in &self.lab.members {
            let asked_at = Instant::now();
            let place = format!("namespaces/{}", self.name);
            let lists = [format!("/api/v1/{place}/configmaps"), format!("/apis/apps/v1/{place}/deployments")];
            let [Ok(maps), Ok(workloads)] = lists.map(|path| member.get(&path)) else { continue };
            // A server that is starting may not know the kind yet.
            if maps.is_null() || workloads.is_null() {
                continue;
            }
            let story = self.source.story.lock().clone();
            let cluster = member.name.as_str();
            for name in WANTED {
                let mut all = items(&maps, "/items").iter().chain(items(&workloads, "/items"));
                let live = all.find(|object| object["metadata"]["name"] == name).unwrap_or(&Value::Null);
                let tag = text(live, "/spec/template/spec/containers/0/image").split_once(':').map(|(_, tag)| tag);
                let uid = text(live, "/metadata/uid");
                let number = tag.unwrap_or(text(live, "/data/value")).parse().unwrap_or_default();
                let (first, before) =
                    self.objects.insert((cluster, name), (uid.into(), number)).unwrap_or((uid.into(), number));
                ensure!(!uid.is_empty() && uid == first, "{name} on {cluster} was deleted");
                ensure!(number >= before, "{name} on {cluster} went back from commit {before} to {number}");
                ensure!(
                    name != "night" || !story.is_shut || number == 1,
                    "{cluster} got commit {number} outside its window"
                );
                match (name, cluster) {
                    ("gated", "a") => drop(self.canary_had.insert(number, asked_at)),
                    ("gated", _) if number > before => {
                        ensure!(!story.bad.contains(&number), "the bad commit {number} has reached {cluster}");
                        let lacked_at = self.canary_had.range(..number).next_back().map(|(_, at)| *at);
                        ensure!(
                            lacked_at.is_none_or(|at| at.elapsed() >= SOAK),
                            "commit {number} reached {cluster} before its soak"
                        );
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// A cluster that was healthy may be promoted only while no other is still on its way to what it was given.
    fn look_at_budget(&mut self) -> anyhow::Result<()> {
        let selector =
            format!("fleet.cattle.io/bundle-namespace%3D{0},fleet.cattle.io/bundle-name%3D{0}-budget", self.name);
        let list =
            self.lab.hub.get(&format!("/apis/fleet.cattle.io/v1alpha1/bundledeployments?labelSelector={selector}"));
        let now = items(list.as_ref().unwrap_or(&Value::Null), "/items");
        let is_on_its_way =
            |deployment: &&Value| deployment["status"]["appliedDeploymentID"] != deployment["spec"]["deploymentID"];
        // An agent that is ahead of a restored hub is on its way to nothing.
        let moving: Vec<&Value> = now
            .iter()
            .filter(is_on_its_way)
            .filter(|deployment| deployment["status"]["laterStamp"].is_null())
            .collect();
        let was_healthy = |deployment: &&&Value| {
            let before = self.deployments.get(text(deployment, "/metadata/namespace"));
            before.is_some_and(|before| {
                !is_on_its_way(&before)
                    && before["status"] == deployment["status"]
                    && before["status"]["ready"] == true
                    && before["status"]["display"]["deployed"] == "True"
            })
        };
        ensure!(
            moving.len() < 2 || !moving.iter().any(|deployment| was_healthy(&deployment)),
            "the budget is broken: {moving:?}"
        );
        self.deployments =
            now.iter().map(|deployment| (text(deployment, "/metadata/namespace").into(), deployment.clone())).collect();
        Ok(())
    }
}
