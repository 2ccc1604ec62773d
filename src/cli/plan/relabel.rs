//! `tidegate plan --relabel`: what other labels on a Cluster would change.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use kube::{Client, ResourceExt};
use tidegate_api::Bundle;
use tidegate_model::base::syntax;
use tidegate_model::relations::is_deleted;
use tidegate_model::source::is_retired;
use tidegate_model::{Key, describe};
use tidegate_runtime::Caches;
use tidegate_runtime::hub::read;
use tidegate_runtime::snapshot::stages;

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

/// Compares each of the hub's Bundles with itself, under the old and the new labels. A cluster that comes into another
/// stage gets that one's commit.
pub async fn compare(
    client: &Client,
    arguments: &Arguments,
    hub: &Hub,
    fleets: [&Caches; 2],
    plan: &mut Plan,
    changes: &mut Changes,
) {
    let [base_caches, caches] = fleets;
    let relabelled: BTreeSet<Key> = arguments.relabel.as_chunks().0.iter().map(|[name, _]| hub.cluster(name)).collect();
    for stored in caches.bundles.all().iter().filter(|bundle| !is_deleted(&***bundle)) {
        let name = stored.name_any();
        let namespace = &stored.namespace().unwrap_or_default();
        // The clusters that have the same two stages are compared together.
        let mut by_stages = BTreeMap::<_, (_, BTreeSet<String>)>::new();
        for cluster in &relabelled {
            let stages = fleets.map(|caches| {
                stages::of_bundle(caches, stored).into_iter().flatten().find(|stage| stage.clusters.contains(cluster))
            });
            if stages[1].as_ref().is_none_or(|stage| stage.hold(&name).is_none()) {
                let names = stages.clone().map(|stage| stage.map(|stage| stage.name.clone()));
                by_stages.entry(names).or_insert((stages, BTreeSet::new())).1.insert(cluster.to_string());
            }
        }
        for (stages, clusters) in by_stages.values() {
            let [old, new] = stages.clone().map(|stage| stage.map_or(stored.clone(), |stage| stage.view(stored)));
            let scope = Scope { clusters: Some(clusters), ..Scope::of(caches, namespace).with(arguments, base_caches) };
            match futures::try_join!(whole(client, &old), whole(client, &new)) {
                Ok((old, new)) => {
                    let compared = bundle::compare(&scope, old.as_ref(), new.as_ref(), plan, changes);
                    plan.errors.extend(compared.err().map(|error| format!("{name}: {error}")));
                }
                Err(error) => plan.cannot_tell(&format!("{name} cannot be read: {}", describe(&error))),
            }
        }
    }
}

/// The Bundle with its files, unless it is retired.
async fn whole(client: &Client, bundle: &Bundle) -> Result<Option<Bundle>, read::ReadError> {
    if is_retired(bundle) {
        return Ok(None);
    }
    Ok(Some(Bundle { spec: read::whole_spec(client, bundle).await?, ..bundle.clone() }))
}
