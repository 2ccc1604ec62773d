//! Writes a scan's Bundles to the hub, and tells the next scan which of them it need not read.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{Bundle, labels};
use tidegate_model::source::{Scan, SourceObject};
use tidegate_model::{ApiError, Key};
use tidegate_plan::publish::{SourceState, depends_on_folder_alone, kept_files};
use tidegate_render::scan::Earlier;
use tidegate_runtime::hub::publish::{Published, publish, read_state};
use tidegate_runtime::hub::read::{self, ReadError};

use super::plan::{BundleVersion, Publication};
use crate::hub::Hub;

/// Also returns the version that each Bundle of the scan has on the hub.
///
/// `is_cache_complete` says that the last run was this process's own, and that the cache has all its writes.
pub async fn bundles(
    hub: &Hub,
    object: &SourceObject,
    commit: &str,
    scan: &mut Scan,
    is_cache_complete: bool,
) -> Result<(Published, Vec<BundleVersion>), ApiError> {
    keep_files(hub, object, commit, scan).await?;
    let _lock = hub.state.publishing.lock().await;
    for bundle in scan.bundles.iter_mut().filter(|_| !object.stages().is_empty()) {
        bundle.annotations_mut().insert(labels::STAGED.into(), "true".into());
    }
    let state = observe(hub, object, is_cache_complete).await?;
    let mut before: BTreeMap<String, BundleVersion> =
        state.bundles.iter().map(|(name, bundle)| (name.clone(), BundleVersion::of(bundle))).collect();
    // An edit of one of these since the scan must show as a difference at the next poll.
    let unchanged = scan.bundles.iter().filter(|bundle| scan.unchanged.contains(&bundle.name_any()));
    before.extend(unchanged.map(|bundle| (bundle.name_any(), BundleVersion::of(bundle))));

    let published = publish(&hub.client, state, scan).await?;
    if let Some(last) = &published.last_change {
        hub.caches.bundles.until_seen(last).await;
    }
    for (bundle, _) in &published.written {
        hub.caches.bundles.remember(bundle.clone());
    }
    let written = published.written.iter().map(|(bundle, _)| BundleVersion::of(bundle));
    let versions = written.chain(published.skipped.iter().filter_map(|name| before.remove(name))).collect();
    Ok((published, versions))
}

async fn observe(hub: &Hub, object: &SourceObject, is_cache_complete: bool) -> Result<SourceState, ApiError> {
    let source = object.source();
    let mut state = if is_cache_complete && hub.caches.bundles.is_current() {
        let cached = hub.caches.bundles.in_namespace(&source.key().namespace);
        SourceState::new(source.clone(), cached.into_iter().filter(|bundle| source.owns(bundle.labels())))
    } else {
        read_state(&hub.client, &source).await?
    };
    state.intact = state.bundles.values().filter(|bundle| hub.has_parts_of(bundle)).map(|it| it.name_any()).collect();
    if object.is_paused() {
        state.protected = state.bundles.keys().cloned().collect();
    }
    Ok(state)
}

async fn keep_files(hub: &Hub, object: &SourceObject, commit: &str, scan: &mut Scan) -> Result<(), ApiError> {
    let revisions = hub.caches.revisions_of(&object.key());
    let last_reading = revisions.head().filter(|head| head.spec.commit == commit);
    for bundle in scan.bundles.iter_mut().filter(|bundle| !scan.unchanged.contains(&bundle.name_any())) {
        let old = hub.caches.bundles.get(&Key::of(&*bundle));
        let was_read = last_reading.is_some_and(|last| !last.spec.unread_bundles.contains(&bundle.name_any()));
        let may_keep = tokio::task::block_in_place(|| kept_files::annotate(bundle, old.as_deref(), was_read));
        let Some(old) = old.filter(|_| may_keep) else { continue };
        match read::whole_spec(&hub.client, &old).await {
            Ok(stored) => kept_files::keep(bundle, &old, stored),
            Err(ReadError::Api { source, .. }) if source.is_transient() => return Err(source),
            // Its files are lost, and only this reading can give them back.
            Err(_) => {}
        }
    }
    Ok(())
}

/// The Bundles of the last publication that are on the hub as it has left them, with their files and values.
pub fn intact_bundles(hub: &Hub, object: &SourceObject, last: &Publication) -> Vec<Arc<Bundle>> {
    let namespace = object.key().namespace;
    let intact = |written: &BundleVersion| {
        let live = hub.caches.bundles.get(&Key::new(&namespace, &written.name))?;
        (BundleVersion::of(&live) == *written && hub.has_parts_of(&live)).then_some(live)
    };
    last.bundles.iter().filter_map(intact).collect()
}

/// What the next scan may take from the last one. `intact` are the result of [`intact_bundles`].
pub fn earlier_scan(hub: &Hub, last: &Publication, intact: Vec<Arc<Bundle>>) -> Earlier {
    // The next SourceRevision needs the Bundle's entry in the last one.
    let is_kept = |bundle: &Bundle| last.kept.get(&bundle.name_any()).is_some_and(|entry| hub.has_parts_of(entry));
    let reusable = intact.into_iter().filter(|bundle| depends_on_folder_alone(bundle) && is_kept(bundle));
    Earlier { folders: last.folders.clone(), bundles: reusable.map(|bundle| (bundle.name_any(), bundle)).collect() }
}
