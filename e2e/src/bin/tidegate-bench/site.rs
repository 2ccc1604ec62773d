//! A hub with one real agent that has started and waits for work.

use std::time::{Duration, Instant};

use tidegate_api::Bundle;
use tidegate_e2e::{Process, Relay, Repository};
use tidegate_model::base::names::DEFAULT_WORKSPACE;

use crate::contender::{Contender, Hub};
use crate::input::{self, Summaries};
use crate::meter;

pub const LOOK: Duration = Duration::from_millis(10);

pub struct Site<'a> {
    pub agent: Process,
    pub bundles: Summaries,
    pub relay: Relay,
    pub hub: Hub<'a>,
}

impl<'a> Site<'a> {
    pub fn start(contender: &'a Contender) -> anyhow::Result<Self> {
        let hub = contender.start(&["a"])?;
        let relay = Relay::to(&hub.lab.hub)?;
        let site =
            Self { agent: hub.agent(0, &relay, &[])?, bundles: Summaries::of::<Bundle>(&hub.lab.hub), relay, hub };
        // A bundle that comes and goes shows that the agent is up, so that no clock includes its start.
        let hub = &site.hub.lab.hub;
        let mut first = input::bundle_of([("a.yaml", input::config_map("first", "1"))]);
        first["apiVersion"] = "fleet.cattle.io/v1alpha1".into();
        first["kind"] = "Bundle".into();
        first["metadata"] = serde_json::json!({"name": "first", "namespace": DEFAULT_WORKSPACE});
        hub.apply(&first.to_string())?;
        meter::until(LOOK, || Ok(site.bundles.ready(1) == 1))?;
        hub.kubectl(&format!("-n {DEFAULT_WORKSPACE} delete bundle first"))?;
        meter::until_quiet(hub)?;
        Ok(site)
    }

    /// Waits until a ConfigMap on the member has this value.
    pub fn until_value(&self, name: &str, value: &str) -> anyhow::Result<()> {
        let path = format!("/api/v1/namespaces/default/configmaps/{name}");
        meter::until(LOOK, || Ok(self.hub.lab.members[0].get(&path)?["data"]["value"] == value)).map(drop)
    }

    /// Commits the working copy's changes, pushes them and tells the hub. Gives the commit, and when the push began.
    pub fn push(&self, repository: &Repository) -> anyhow::Result<(String, Instant)> {
        repository.git(&["commit", "--all", "--message", "Change"])?;
        let commit = repository.git(&["rev-parse", "HEAD"])?;
        let start = Instant::now();
        repository.git(&["push", "origin", "HEAD"])?;
        self.hub.announce(repository, &commit)?;
        Ok((commit, start))
    }
}
