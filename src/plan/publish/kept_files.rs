//! Keeps a Bundle's files as they were first read, until a commit changes them.
//!
//! Reading a commit again can give other files: a chart's version range may resolve anew, and a later release of
//! Tidegate may read a folder better. Neither may change what runs at a restart or an upgrade.
//!
//! The annotation `tidegate.io/files` has the hash of the Bundle's files and values. If those come from a release that
//! wrote no such annotation, it also has the hash of the present reading, which they stand for.

use std::collections::BTreeSet;

use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{Bundle, BundleResource, BundleSpec, labels};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::sops;
use tidegate_model::source::{folder_of, is_retired};

const HALF: usize = 12;

fn hash(spec: &BundleSpec) -> String {
    format!("{:.HALF$}{:.HALF$}", sha256_hex(json!(spec.resources).to_string()), values_hash(spec))
}

fn values_hash(spec: &BundleSpec) -> String {
    sha256_hex(json!(spec.options.helm.values).to_string())[..HALF].into()
}

/// The hash of its own files, and that of the reading which they stand for.
fn recorded(bundle: &Bundle) -> Option<(&str, &str)> {
    let text = bundle.annotations().get(labels::FILES)?;
    Some(text.split_once(' ').unwrap_or((text, "")))
}

/// Annotates a scanned Bundle. Returns whether [`keep`] must be given the whole spec of `old`, its namesake on the hub.
///
/// `was_read` says that this commit has been published for the Bundle before. Its label cannot tell, if the commit left it alone.
pub fn annotate(scanned: &mut Bundle, old: Option<&Bundle>, was_read: bool) -> bool {
    let hash = hash(&scanned.spec);
    scanned.annotations_mut().insert(labels::FILES.into(), hash.clone());
    let is_same_source = |old: &&Bundle| {
        !is_retired(old)
            && folder_of(old) == folder_of(scanned)
            && old.spec.options.force_sync_generation == scanned.spec.options.force_sync_generation
    };
    let Some(old) = old.filter(is_same_source) else { return false };
    let (own, stands_for) = recorded(old).unwrap_or_default();
    let is_same_commit = was_read || old.labels().get(labels::COMMIT) == scanned.labels().get(labels::COMMIT);
    own != hash && (stands_for == hash || is_same_commit)
}

/// Gives `scanned` the files of `old`, whose whole spec is `stored`.
pub fn keep(scanned: &mut Bundle, old: &Bundle, stored: BundleSpec) {
    let read = hash(&scanned.spec);
    let own = hash(&stored);
    let stands_for = match recorded(old) {
        // Someone has edited the Bundle, and git wins.
        Some((recorded, _)) if recorded != own => return,
        Some((_, stands_for)) => stands_for,
        None if own == read => return,
        None => &read,
    };
    if stands_for.ends_with(&values_hash(&scanned.spec)) {
        scanned.spec.options.helm.values = stored.options.helm.values;
    }
    // A chart that only a mix of customizations names may have failed at the first reading.
    let stored_charts: BTreeSet<&str> = stored.resources.iter().filter_map(fetched_chart).collect();
    let is_new_chart = |file: &BundleResource| fetched_chart(file).is_some_and(|chart| !stored_charts.contains(chart));
    // An earlier release merged an encrypted values file and did not keep it. Without it, its values cannot be decrypted.
    let is_new_values_file = |file: &BundleResource| {
        file.name.starts_with(sops::values::FOLDER) && stored.resources.iter().all(|kept| kept.name != file.name)
    };
    scanned.spec.resources.retain(|file| is_new_chart(file) || is_new_values_file(file));
    scanned.spec.resources.extend(stored.resources);
    scanned.spec.resources.sort_by(|one, other| one.name.cmp(&other.name));
    let annotation = format!("{} {stands_for}", hash(&scanned.spec));
    scanned.annotations_mut().insert(labels::FILES.into(), annotation.trim_end().into());
}

fn fetched_chart(file: &BundleResource) -> Option<&str> {
    file.name.strip_prefix(".chart/")?.split('/').next()
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    /// Each word is a commit, then what its reading gives as a file and as a value, then any forceSyncGeneration.
    fn published(is_first_annotated: bool, readings: &str) -> String {
        let mut hub: Option<Bundle> = None;
        let mut results = Vec::new();
        for reading in readings.split(' ') {
            let part = |at: usize| reading.get(at..=at).unwrap_or("0");
            let commit = part(0);
            let file = part(1);
            let value = part(2);
            let force = part(3);
            let mut bundle: Bundle = parse(&format!(
                "{{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {{labels: {{{}: c{commit}}}}}, spec:
                  {{resources: [{{name: a, content: {file}}}], helm: {{values: {{v: {value}}}}}, forceSyncGeneration: {force}}}}}",
                labels::COMMIT
            ));
            if (hub.is_some() || is_first_annotated) && annotate(&mut bundle, hub.as_ref(), false) {
                let old = hub.unwrap();
                keep(&mut bundle, &old, old.spec.clone());
            }
            let value = bundle.spec.options.helm.values.0["v"].as_str().unwrap();
            results.push(format!("{}{value}", bundle.spec.resources[0].content));
            hub = Some(bundle);
        }
        results.join(" ")
    }

    #[test]
    fn files_change_only_with_a_commit_or_a_forced_sync() {
        for (is_first_annotated, readings, want) in [
            (true, "1ap 1bp 1cp 2cp", "ap ap ap cp"),
            (true, "1ap 1bp1", "ap bp"),
            (true, "1ap 1aq", "ap aq"),
            (false, "1ap 1bq 1bq 2bq 2cq 3dq", "ap ap ap ap ap dq"),
            (false, "1ap 1ap 2bq", "ap ap bq"),
            (false, "1ap 2bq", "ap bq"),
        ] {
            assert_eq!(published(is_first_annotated, readings), want, "{readings}");
        }
    }
}
