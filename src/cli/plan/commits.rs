//! What changes for some clusters when they go from one kept commit to another.

use std::collections::BTreeSet;

use kube::Client;
use serde::Serialize;
use tidegate_api::{Bundle, SourceRevision};
use tidegate_model::describe;
use tidegate_model::source::Scan;
use tidegate_model::stored::revision;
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
    /// Those that differ between the two commits, on any cluster.
    bundles: Vec<ChangedBundle>,
    /// As in `tidegate plan`.
    groups: Vec<Group>,
    /// Why some changes are not shown object by object.
    uncertain: BTreeSet<String>,
}

#[derive(Serialize)]
struct ChangedBundle {
    name: String,
    /// `add`, `change` or `remove`.
    action: &'static str,
}

/// `clusters` are given as `namespace/name`. The objects are shown only to someone who may read the bundles' files.
pub async fn preview(
    client: &Client,
    hub: &Hub,
    caches: &Caches,
    clusters: &BTreeSet<String>,
    revisions: [Option<&SourceRevision>; 2],
) -> Preview {
    let mut plan = Plan::default();
    let [old, new] = revisions.map(|kept| {
        let opened = kept.map(revision::open).transpose();
        opened.map_err(|error| plan.cannot_tell(&error.to_string())).ok().flatten().unwrap_or_default()
    });
    let mut bundles = Vec::new();
    let mut scans = [Scan::default(), Scan::default()];
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let pair = [old.get(name), new.get(name)];
        let action = match pair {
            [Some(old), Some(new)] if old.spec == new.spec => continue,
            [None, _] => "add",
            [_, None] => "remove",
            _ => "change",
        };
        bundles.push(ChangedBundle { name: name.clone(), action });
        match futures::try_join!(whole(client, pair[0]), whole(client, pair[1])) {
            Ok(pair) => {
                scans.iter_mut().zip(<[_; 2]>::from(pair)).for_each(|(scan, bundle)| scan.bundles.extend(bundle))
            }
            Err(error) => plan.cannot_tell(&format!("the objects of {name} are not shown: {}", describe(&error))),
        }
    }
    let scope = Scope { clusters: Some(clusters), ..Scope::of(caches, &hub.namespace) };
    let mut changes = Changes::default();
    let [before, after] = scans;
    scans::compare(&scope, before, after, &mut plan, &mut changes);
    changes.add_to(&mut plan, &|cluster| hub.shown(cluster));
    Preview { bundles, groups: plan.groups, uncertain: plan.uncertain.into_iter().chain(plan.errors).collect() }
}

async fn whole(client: &Client, kept: Option<&Bundle>) -> Result<Option<Bundle>, read::ReadError> {
    let Some(kept) = kept else { return Ok(None) };
    let spec = read::whole_spec(client, kept).await?;
    Ok(Some(Bundle { spec, ..kept.clone() }))
}

impl Preview {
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
