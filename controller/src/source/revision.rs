//! Keeps a scanned commit as a SourceRevision, so that stages can run it and go back to it with no server.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::core::PartialObjectMetaExt;
use tidegate_api::{SourceRevision, SourceRevisionSpec};
use tidegate_model::Diagnostic;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::{limits, secrets};
use tidegate_model::source::{Scan, SourceObject, folder_of, settings};
use tidegate_model::status::conditions::exact_time;
use tidegate_model::stored::{Parts, revision};
use tidegate_runtime::hub::publish::Published;
use tidegate_runtime::write;

use super::plan::Entries;
use crate::hub::Hub;
use crate::promotion::objects;

/// `published` is `None` for a hotfix, whose Bundles do not replace those of the branch. The inner error says why this
/// commit cannot be kept at all. `earlier` has the entry of each Bundle that the scan has not read.
pub async fn keep(
    hub: &Hub,
    repo: &SourceObject,
    commit: &str,
    scan: &Scan,
    published: Option<&Published>,
    mut earlier: Entries,
) -> kube::Result<Result<Entries, Diagnostic>> {
    let key = repo.key();
    let mut errors: Vec<Diagnostic> =
        scan.errors().chain(published.iter().flat_map(|it| &it.errors)).cloned().collect();
    let mut unread = published.map(|published| published.kept.clone()).unwrap_or_default();
    if published.is_none() {
        let emptied =
            hub.caches.bundles_of(&key).into_iter().filter(|old| scan.empty.iter().any(|it| it == folder_of(old)));
        errors.extend(emptied.map(|old| Diagnostic::new("has no files left").under(folder_of(&old))));
    }
    let accepted = published.map(Published::accepted);
    let mut entries = Entries::new();
    for bundle in &scan.bundles {
        let name = bundle.name_any();
        if accepted.as_ref().is_some_and(|accepted| !accepted.contains(&name)) {
            unread.push(name);
        } else if scan.unchanged.contains(&name) {
            entries.extend(earlier.remove_entry(&name));
        } else {
            match tokio::task::block_in_place(|| revision::parts_of(bundle.clone())) {
                Ok(parts) => _ = entries.insert(name, store_files(hub, parts).await?),
                Err(error) => {
                    errors.push(error);
                    unread.push(name);
                }
            }
        }
    }
    let (bundles, digest) = match revision::pack(entries.values().cloned()) {
        Ok(packed) => packed,
        Err(error) => return Ok(Err(error)),
    };
    let error = errors.first().map(|error| limits::cut(&error.to_string(), limits::DETAIL_BYTES)).unwrap_or_default();
    let revisions = hub.caches.revisions_of(&key);
    let head = revisions.head().map(|head| &head.spec).filter(|_| published.is_some());
    let is_refused = revisions.head().is_some_and(|head| head.unverified().is_some());
    if let Some(head) = head.filter(|head| head.commit == commit && !(is_refused && head.signature != scan.signature)) {
        // A chart server that is down for a moment takes nothing from a commit that was read whole.
        let is_outage = scan.transient && head.error.is_empty();
        if is_outage || (head.digest == digest && head.error == error) {
            return Ok(Ok(entries));
        }
    }
    let earlier = head.filter(|head| scan.ancestors.contains(&head.commit) || head.commit == commit);
    let earlier = earlier.iter().flat_map(|head| &head.ancestors).filter(|it| !scan.ancestors.contains(it));
    let spec = SourceRevisionSpec {
        git_repo: key.name.clone(),
        commit: commit.into(),
        version: scan.version.clone(),
        subject: limits::cut(&secrets::mask_logins(&scan.subject), limits::SUBJECT_BYTES),
        author: limits::cut(&scan.author, limits::SUBJECT_BYTES),
        ancestors: scan.ancestors.iter().chain(earlier).take(limits::ANCESTORS).cloned().collect(),
        read_at: exact_time(revisions.next_read_at(Timestamp::now())),
        hotfix: published.is_none(),
        without_stages: repo.stages().is_empty(),
        unread_bundles: if error.is_empty() { Vec::new() } else { unread },
        error,
        settings: repo.gitrepo().map(|repo| settings::of(&repo.spec)),
        signature: scan.signature.clone(),
        bundles,
        digest,
    };
    // A branch that is reset brings the same content again, and that must pass the stages anew.
    let name = format!("{}-{commit:.7}-{:.8}", key.name, sha256_hex(format!("{}{}", spec.digest, spec.read_at)));
    let new = SourceRevision { metadata: objects::metadata(repo, name), spec };
    hub.caches.revisions.remember(write::api_of(&hub.client, &new).create(&write::post_params(), &new).await?);
    Ok(Ok(entries))
}

async fn store_files(hub: &Hub, Parts { bundle, values, contents }: Parts) -> kube::Result<tidegate_api::Bundle> {
    if !hub.has_parts_of(&bundle) {
        write::contents(&hub.client, &contents).await?;
        if let Some(values) = &values
            && let Some(stored) = write::create_if_absent(&write::api_of(&hub.client, values), values).await?
        {
            hub.caches.secrets.remember(stored.metadata.into_response_partial());
        }
    }
    Ok(bundle)
}
