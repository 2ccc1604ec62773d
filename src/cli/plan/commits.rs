//! What changes for some clusters when they go from what they run to a kept commit.

use std::collections::{BTreeMap, BTreeSet};

use kube::Client;
use serde::Serialize;
use tidegate_api::{Bundle, SourceRevision};
use tidegate_model::describe;
use tidegate_model::source::Scan;
use tidegate_plan::promotion::{Deployed, Version, Versions};
use tidegate_runtime::Caches;
use tidegate_runtime::hub::read;
use tidegate_view::text::plain;

use super::groups::Changes;
use super::result::{Group, Plan};
use super::scope::Scope;
use super::{print, scans};
use crate::cli::Hub;

#[derive(Serialize)]
pub struct Preview {
    /// Those that differ from what one of the clusters has.
    bundles: BTreeSet<ChangedBundle>,
    /// As in `tidegate plan`.
    pub groups: Vec<Group>,
    /// Why some changes are not shown object by object.
    uncertain: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct ChangedBundle {
    name: String,
    /// `add`, `change` or `remove`.
    action: &'static str,
}

/// What one cluster has now.
pub struct Running<'a> {
    /// As `namespace/name`.
    pub cluster: String,
    pub assigned: Option<&'a SourceRevision>,
    pub deployed: Vec<Deployed>,
}

type Bundles<'a> = BTreeMap<&'a String, &'a Bundle>;

/// The objects are shown only with a client that may read the bundles' files.
pub async fn preview<'a>(
    client: Option<&Client>,
    hub: &Hub,
    caches: &Caches,
    versions: &Versions<'a>,
    clusters: &[Running<'a>],
    revisions: [Option<&SourceRevision>; 2],
) -> Preview {
    let mut plan = Plan::default();
    let [from, new] = revisions.map(|kept| {
        let opened = kept.and_then(|kept| versions.bundles(kept));
        if let (Some(kept), None) = (kept, opened) {
            plan.cannot_tell(&format!("the SourceRevision of {:.12} cannot be read", kept.spec.commit));
        }
        Bundles::from_iter(opened.into_iter().flatten())
    });
    let mut bundles = BTreeSet::new();
    let mut changes = Changes::default();
    for (old, clusters) in alike(versions, clusters, &from, &mut plan) {
        let mut scans = [Scan::default(), Scan::default()];
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let pair = [old.get(name).copied(), new.get(name).copied()];
            let action = match pair {
                [Some(old), Some(new)] if old.spec == new.spec => continue,
                [None, _] => "add",
                [_, None] => "remove",
                _ => "change",
            };
            bundles.insert(ChangedBundle { name: name.to_string(), action });
            let Some(client) = client else {
                plan.cannot_tell("the objects are not shown, as that takes the right to read the bundles' files");
                continue;
            };
            match futures::try_join!(whole(client, pair[0]), whole(client, pair[1])) {
                Ok(pair) => {
                    scans.iter_mut().zip(<[_; 2]>::from(pair)).for_each(|(scan, bundle)| scan.bundles.extend(bundle))
                }
                Err(error) => plan.cannot_tell(&format!("the objects of {name} are not shown: {}", describe(&error))),
            }
        }
        let scope = Scope { clusters: Some(&clusters), ..Scope::of(caches, &hub.namespace) };
        let [before, after] = scans;
        scans::compare(&scope, before, after, &mut plan, &mut changes);
    }
    changes.add_to(&mut plan, &|cluster| hub.shown(cluster));
    Preview { bundles, groups: plan.groups, uncertain: plan.uncertain.into_iter().chain(plan.errors).collect() }
}

/// Groups the clusters by the Bundles that they run. Those are the ones of `from`, except where a change is held.
fn alike<'a, 'b>(
    versions: &'b Versions<'a>,
    clusters: &'b [Running<'a>],
    from: &Bundles<'b>,
    plan: &mut Plan,
) -> Vec<(Bundles<'b>, BTreeSet<String>)> {
    let mut groups = BTreeMap::new();
    for Running { cluster, assigned, deployed } in clusters {
        let mut own = from.clone();
        for deployed @ Deployed { bundle: name, .. } in deployed {
            match versions.running(*assigned, deployed) {
                Version::Absent if deployed.is_behind => drop(own.remove(name)),
                Version::Absent => {}
                Version::Of(kept) => own.extend(versions.bundles(kept).and_then(|all| all.get_key_value(name))),
                Version::Unknown => plan.cannot_tell(&format!(
                    "a cluster runs {name} as no kept commit has it, so more may change or be deleted than is listed"
                )),
            }
        }
        let identity = Vec::from_iter(own.values().map(|bundle| std::ptr::from_ref(*bundle).addr()));
        groups.entry(identity).or_insert((own, BTreeSet::new())).1.insert(cluster.clone());
    }
    if groups.is_empty() { vec![(from.clone(), BTreeSet::new())] } else { groups.into_values().collect() }
}

async fn whole(client: &Client, kept: Option<&Bundle>) -> Result<Option<Bundle>, read::ReadError> {
    let Some(kept) = kept else { return Ok(None) };
    let spec = read::whole_spec(client, kept).await?;
    Ok(Some(Bundle { spec, ..kept.clone() }))
}

impl Preview {
    /// Whether a bundle changes on a cluster, or that is not known.
    pub fn may_change(&self, bundle: &str, cluster: &String) -> bool {
        !self.uncertain.is_empty() || self.groups.iter().any(|it| it.bundle == bundle && it.clusters.contains(cluster))
    }

    pub fn text(&self) -> String {
        let names = |action: &str| {
            let own: Vec<&str> =
                self.bundles.iter().filter(|it| it.action == action).map(|it| it.name.as_str()).collect();
            (!own.is_empty()).then(|| format!("Bundles to {action}: {}\n", own.join(", ")))
        };
        let mut text: String = ["add", "change", "remove"].into_iter().filter_map(names).collect();
        text.extend(self.uncertain.iter().map(|line| format!("note: {}\n", plain(line))));
        text += &print::groups(&self.groups);
        if text.is_empty() { "No bundle changes.\n".into() } else { text }
    }
}
