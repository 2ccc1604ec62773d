//! The lists, with one row for each object.

use serde::Serialize;
use serde_json::{Value, json};
use tidegate_api::{Bundle, Cluster, ClusterGroup};
use tidegate_model::Key;
use tidegate_model::source::SourceObject;
use tidegate_runtime::write::Kind;
use tidegate_view::row::Row;

use super::intents::{self, Intent};
use super::viewer::Viewer;

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub row: Row,
    /// What the page may offer for it.
    intents: Vec<Intent>,
}

fn row<K: Kind>(object: &K, is_paused: bool, status: &impl Serialize) -> Row {
    Row::new(&K::kind(&()), object.meta(), is_paused, &json!(status))
}

fn listed(viewer: &Viewer, row: Row, intents: impl FnOnce() -> Vec<Intent>) -> Listed {
    Listed { row, intents: if viewer.shared.allows_actions { intents() } else { Vec::new() } }
}

pub fn source(viewer: &Viewer, source: &SourceObject) -> Listed {
    let row = match source {
        SourceObject::GitRepo(repo) => row(&**repo, source.is_paused(), &repo.status),
        SourceObject::HelmOp(helmop) => row(&**helmop, source.is_paused(), &helmop.status),
    };
    listed(viewer, row, || intents::of_source(source))
}

pub fn bundle(viewer: &Viewer, bundle: &Bundle) -> Listed {
    let mut row = row(bundle, bundle.spec.paused, &bundle.status);
    if viewer.shared.health.borrow().unreported.contains(&Key::of(bundle)) {
        let counted = viewer.shared.view.rollout(&Key::of(bundle)).tally.summary.clone();
        let message = "its status disagrees with its deployments; check that the controller runs".into();
        let summary = tidegate_api::Summary { non_ready_resources: Vec::new(), ..counted };
        row = Row { state: "Unknown".into(), ready: false, message, summary, lines: Vec::new(), ..row };
    }
    listed(viewer, row, || intents::of_bundle(viewer.caches(), bundle))
}

pub fn cluster(viewer: &Viewer, cluster: &Cluster) -> Listed {
    let pause = || vec![Intent::pause(intents::Kind::Cluster, Key::of(cluster), cluster.spec.paused)];
    listed(viewer, row(cluster, cluster.spec.paused, &cluster.status), pause)
}

pub fn group(viewer: &Viewer, group: &ClusterGroup) -> Listed {
    listed(viewer, row(group, false, &group.status), Vec::new)
}

/// Worst first.
pub fn sorted(rows: impl Iterator<Item = Listed>) -> Vec<Listed> {
    let mut rows: Vec<Listed> = rows.collect();
    rows.sort_by_key(|listed| listed.row.severity());
    rows
}

fn items(rows: impl Iterator<Item = Listed>) -> Value {
    json!({"items": sorted(rows)})
}

pub fn gitrepos(viewer: &Viewer) -> Value {
    items(viewer.list(&viewer.caches().gitrepos).into_iter().map(|it| source(viewer, &SourceObject::GitRepo(it))))
}

pub fn helmops(viewer: &Viewer) -> Value {
    items(viewer.list(&viewer.caches().helmops).into_iter().map(|it| source(viewer, &SourceObject::HelmOp(it))))
}

pub fn bundles(viewer: &Viewer) -> Value {
    items(viewer.list(&viewer.caches().bundles).iter().map(|it| bundle(viewer, it)))
}

pub fn clusters(viewer: &Viewer) -> Value {
    items(viewer.list(&viewer.caches().clusters).iter().map(|it| cluster(viewer, it)))
}

pub fn groups(viewer: &Viewer) -> Value {
    items(viewer.list(&viewer.caches().groups).iter().map(|it| group(viewer, it)))
}
