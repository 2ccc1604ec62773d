//! Makes the hub's Bundles match a scan, for a GitRepo and for `tidegate apply` alike.
//!
//! Bundles are written one by one, and the controller must not take half of a change for the whole. So the first one
//! bears a mark until the last is written. A Bundle that left the source is only marked as retired: the controller
//! deletes it, once its removal is within the limit or approved.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, Patch};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::{Bundle, labels};
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::base::limits::BUNDLE_PAGE;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::error::describe;
use tidegate_model::source::{Scan, folder_of, is_retired, read_at, succession};
use tidegate_model::status::conditions::exact_time;
use tidegate_model::stored::Parts;

use crate::connect::{code, found};
use crate::{Guard, write};

/// Whose Bundles these are: the label that marks them, and its value.
pub struct Owner<'a> {
    pub namespace: &'a str,
    pub label: &'static str,
    pub name: &'a str,
}

#[derive(Default)]
pub struct Published {
    /// Each Bundle as the hub has it now, with what was done: `created`, `updated` or `unchanged`.
    pub written: Vec<(Bundle, &'static str)>,
    pub retired: Vec<String>,
    /// The Bundles that the scan did not yield, and that were not retired.
    pub kept: Vec<String>,
    pub errors: Vec<Diagnostic>,
    /// The hub did not take some Bundle, which may change with no new commit.
    pub refused: bool,
}

impl Owner<'_> {
    pub async fn bundles(&self, client: &Client) -> kube::Result<Vec<Bundle>> {
        let mut page = ListParams::default().labels(&format!("{}={}", self.label, self.name)).limit(BUNDLE_PAGE);
        let (api, mut all) = (Api::<Guard<Bundle>>::namespaced(client.clone(), self.namespace), Vec::new());
        loop {
            let list = api.list(&page).await?;
            all.extend(list.items.into_iter().filter_map(|guard| guard.open().ok()));
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    /// Of the Bundles that left the source, it retires those that `may_retire`, and none if the scan has doubts.
    /// Fails only if the hub does; a Bundle that the hub refuses is one of the errors.
    pub async fn publish(
        &self,
        client: &Client,
        scan: &Scan,
        may_retire: impl Fn(&Bundle) -> bool,
    ) -> kube::Result<Published> {
        let (api, now) = (Api::<Bundle>::namespaced(client.clone(), self.namespace), exact_time(Timestamp::now()));
        let old: BTreeMap<String, Bundle> =
            self.bundles(client).await?.into_iter().map(|old| (old.name_any(), old)).collect();
        let mut unread: BTreeSet<&str> = scan.failures.iter().map(|(folder, _)| folder.as_str()).collect();
        let yielded: BTreeSet<String> = scan.bundles.iter().map(ResourceExt::name_any).collect();
        let gone: Vec<&Bundle> = old.values().filter(|old| !yielded.contains(&old.name_any())).collect();
        let left: Vec<&Bundle> = gone.iter().copied().filter(|old| !unread.contains(folder_of(old))).collect();
        let wanted = annotated(scan, &old, &left, &now);
        let changes = wanted.iter().filter(|new| read_at(new) == Some(&now)).count()
            + left.iter().filter(|old| !is_retired(old)).count();
        // What an earlier run left unwritten is the rest of a change, however little it is.
        let is_resumed = old.values().any(|old| old.annotations().contains_key(labels::UNPUBLISHED));

        let mut published = Published::default();
        let missed = |unread: &BTreeSet<&str>| {
            let doubt = (!scan.doubts.is_empty()).then(|| "the folders that the search may have missed".into());
            unread.first().map(|folder| format!("the folder {folder:?}")).or(doubt)
        };
        for (mut bundle, read) in wanted.into_iter().zip(&scan.bundles) {
            let mark = if changes + usize::from(is_resumed) > 1 { Some(String::new()) } else { missed(&unread) };
            let mark = mark.filter(|_| published.written.is_empty());
            bundle.annotations_mut().extend(mark.map(|mark| (labels::UNPUBLISHED.into(), mark)));
            match self.write(client, &api, bundle).await? {
                Ok(written) => published.written.push(written),
                Err(refusal) => {
                    published.errors.push(Diagnostic::new(refusal).under(folder_of(read)));
                    published.refused = true;
                    unread.insert(folder_of(read));
                }
            }
        }
        for old in gone {
            let (name, folder) = (old.name_any(), folder_of(old));
            let is_empty = scan.empty.iter().any(|empty| empty == folder);
            if is_empty {
                let mend = "to remove what it deployed, delete the folder or set `allowEmpty: true`";
                published.errors.push(
                    Diagnostic::new(format!("has no files left, so the Bundle {name} is kept; {mend}")).under(folder),
                );
            }
            // With none written, no Bundle bears the mark of a folder that could not be read.
            let is_sure = scan.doubts.is_empty() && !published.written.is_empty();
            // That folder may also be this chart's new one, which is only known once it is read.
            let is_sure = is_sure && (unread.is_empty() || !succession::is_chart(old));
            if is_sure && !unread.contains(folder) && !is_empty && may_retire(old) {
                let since = old.annotations().get(labels::RETIRED).unwrap_or(&now);
                annotate(&api, old, labels::RETIRED, Some(since)).await?;
                published.retired.push(name);
            } else {
                published.kept.push(name);
            }
            if !published.written.is_empty() {
                annotate(&api, old, labels::UNPUBLISHED, None).await?;
            }
        }
        for (index, (bundle, _)) in published.written.iter_mut().enumerate().rev() {
            let mark = missed(&unread).filter(|_| index == 0);
            if let Some(stored) = annotate(&api, bundle, labels::UNPUBLISHED, mark.as_ref()).await? {
                *bundle = stored;
            }
        }
        Ok(published)
    }

    async fn write(
        &self,
        client: &Client,
        api: &Api<Bundle>,
        wanted: Bundle,
    ) -> kube::Result<Result<(Bundle, &'static str), String>> {
        let name = wanted.name_any();
        let old = api.get_metadata_opt(&name).await?;
        if let Some(old) = &old {
            if old.labels().get(self.label).map(String::as_str) != Some(self.name) {
                let owner = match (old.labels().get(labels::REPO_NAME), old.labels().get(labels::APPLIED_AS)) {
                    (Some(repo), _) => format!("the GitRepo {repo}"),
                    (_, Some(name)) => format!("`tidegate apply {name}`"),
                    _ => "someone else".into(),
                };
                return Ok(Err(format!("the Bundle {name} belongs to {owner}; set another `name` in fleet.yaml")));
            }
            if old.metadata.deletion_timestamp.is_some() {
                return Ok(Err(format!("the Bundle {name} is being deleted, and can be made again once it is gone")));
            }
        }
        let Parts { mut bundle, values, contents } = match Parts::of(wanted) {
            Ok(parts) => parts,
            Err(error) => return Ok(Err(error.to_string())),
        };
        // What the Bundle refers to is written first.
        write::contents(client, &contents).await?;
        if let Some(values) = &values {
            write::create_if_absent(&write::api_of(client, values), values).await?;
        }
        bundle.labels_mut().insert(self.label.into(), self.name.into());
        bundle.finalizers_mut().push(labels::BUNDLE_FINALIZER.into());
        match api.patch(&name, &write::apply_params(), &Patch::Apply(&bundle)).await {
            Ok(new) => {
                let done = match old {
                    None => "created",
                    Some(old) if old.metadata.generation == new.metadata.generation && old.labels() == new.labels() => {
                        "unchanged"
                    }
                    Some(_) => "updated",
                };
                Ok(Ok((annotate(api, &new, labels::RETIRED, None).await?.unwrap_or(new), done)))
            }
            Err(error) if matches!(code(&error), Some(400 | 413 | 422 | 500)) => {
                Ok(Err(format!("the hub refuses the Bundle {name}: {}", describe(&error))))
            }
            Err(error) => Err(error),
        }
    }
}

/// The Bundles of a scan, with what they take from their past. `left` are those that have left the source.
fn annotated(scan: &Scan, old: &BTreeMap<String, Bundle>, left: &[&Bundle], now: &str) -> Vec<Bundle> {
    let mut all = scan.bundles.clone();
    for new in &mut all {
        let hash = &sha256_hex(json!([new.labels(), new.spec]).to_string())[..16];
        let earlier = old.get(&new.name_any()).filter(|old| !is_retired(old));
        let read = earlier.and_then(|old| old.annotations().get(labels::READ)).filter(|read| read.ends_with(hash));
        let chart = succession::chart_marks(&new.spec);
        new.annotations_mut().insert(labels::READ.into(), read.cloned().unwrap_or_else(|| format!("{now} {hash}")));
        new.annotations_mut().extend(chart.map(|chart| (labels::CHART.into(), chart)));
    }
    for index in 0..all.len() {
        let earlier = old.get(&all[index].name_any());
        let mut names: Vec<String> =
            succession::predecessors(&all[index], &all, left).iter().map(|old| old.name_any()).collect();
        // A Bundle that was there before the other left is no rename of it.
        names.retain(|name| earlier.is_none_or(|earlier| succession::renamed_from(earlier).any(|known| known == name)));
        all[index]
            .annotations_mut()
            .extend((!names.is_empty()).then(|| (labels::RENAMED_FROM.into(), names.join(","))));
    }
    all
}

/// Sets or removes an annotation, if that changes anything.
async fn annotate(
    api: &Api<Bundle>,
    bundle: &Bundle,
    key: &str,
    value: Option<&String>,
) -> kube::Result<Option<Bundle>> {
    if bundle.annotations().get(key) == value {
        return Ok(None);
    }
    let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
    found(api.patch(&bundle.name_any(), &write::patch_params(), &patch).await)
}
