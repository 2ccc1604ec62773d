//! `tidegate plan --relabel`: what other labels on a Cluster would change.

use anyhow::Context;
use kube::{Client, ResourceExt};
use tidegate_api::Bundle;
use tidegate_model::base::syntax;
use tidegate_model::describe;
use tidegate_model::relations::is_deleted;
use tidegate_model::source::is_retired;
use tidegate_runtime::Caches;
use tidegate_runtime::hub::read;

use super::arguments::Arguments;
use super::bundle;
use super::groups::Changes;
use super::result::Plan;
use super::scope::Scope;
use crate::cli::Hub;

/// Gives the Clusters in `caches` the labels of `--relabel`.
pub fn apply(arguments: &Arguments, hub: &Hub, caches: &Caches) -> anyhow::Result<()> {
    for [name, change] in arguments.relabel.as_chunks().0 {
        let key = hub.cluster(name);
        let found = caches.clusters.get(&key).with_context(|| format!("--relabel: there is no Cluster {key}"))?;
        let mut cluster = (*found).clone();
        match change.strip_suffix('-').filter(|key| !key.contains('=')) {
            Some(key) => drop(cluster.labels_mut().remove(key)),
            None => cluster.labels_mut().extend([syntax::label_pair(change).context("--relabel")?]),
        }
        caches.clusters.forget(&key);
        caches.clusters.remember(cluster);
    }
    Ok(())
}

/// Compares each of the hub's Bundles with itself, under the old and the new labels.
pub async fn compare(
    client: &Client,
    arguments: &Arguments,
    fleets: [&Caches; 2],
    plan: &mut Plan,
    changes: &mut Changes,
) {
    let [base_caches, caches] = fleets;
    for stored in caches.bundles.all().iter().filter(|bundle| !is_retired(bundle) && !is_deleted(&***bundle)) {
        let name = stored.name_any();
        let bundle = match read::whole_spec(client, stored).await {
            Ok(spec) => Bundle { spec, ..(**stored).clone() },
            Err(error) => {
                plan.cannot_tell(&format!("{name} cannot be read: {}", describe(&error)));
                continue;
            }
        };
        let namespace = &bundle.namespace().unwrap_or_default();
        let scope = Scope { arguments, caches, base_caches, namespace, is_source_paused: false, within: "" };
        if let Err(error) = bundle::compare(&scope, Some(&bundle), Some(&bundle), plan, changes) {
            plan.errors.insert(format!("{name}: {error}"));
        }
    }
}
