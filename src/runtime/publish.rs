//! Makes the hub's Bundles match a scan, for a GitRepo and for `tidegate apply` alike.

use std::collections::BTreeSet;

use kube::api::{ListParams, Patch};
use kube::{Api, Client, ResourceExt};

use super::connect::{code, describe, found};
use super::write;
use crate::api::{Bundle, labels};
use crate::diagnostic::Diagnostic;
use crate::source::{Scan, folder_of};
use crate::stored::Parts;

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
    pub deleted: Vec<String>,
    /// The Bundles that the scan did not yield, and that were not deleted.
    pub kept: Vec<String>,
    pub errors: Vec<Diagnostic>,
    /// The hub did not take some Bundle, which may change with no new commit.
    pub refused: bool,
}

impl Owner<'_> {
    pub async fn bundles(&self, client: &Client) -> kube::Result<Vec<Bundle>> {
        let mine = ListParams::default().labels(&format!("{}={}", self.label, self.name));
        Ok(Api::<Bundle>::namespaced(client.clone(), self.namespace).list(&mine).await?.items)
    }

    /// Writes first and deletes last. Of the Bundles that left the source, it deletes those that `may_delete`, and
    /// none if the scan has doubts. Fails only if the hub does; a Bundle that the hub refuses is one of the errors.
    pub async fn publish(
        &self,
        client: &Client,
        scan: &Scan,
        may_delete: impl Fn(&Bundle) -> bool,
    ) -> kube::Result<Published> {
        let api = Api::<Bundle>::namespaced(client.clone(), self.namespace);
        let mut published = Published::default();
        let mut unread: BTreeSet<&str> =
            scan.failures.iter().map(|(folder, _)| folder).chain(&scan.empty).map(String::as_str).collect();
        for bundle in &scan.bundles {
            match self.write(client, &api, bundle).await? {
                Ok(written) => published.written.push(written),
                Err(refusal) => {
                    published.errors.push(Diagnostic::new(refusal).under(folder_of(bundle)));
                    published.refused = true;
                    unread.insert(folder_of(bundle));
                }
            }
        }
        let yielded: BTreeSet<String> = scan.bundles.iter().map(ResourceExt::name_any).collect();
        for old in self.bundles(client).await?.iter().filter(|old| !yielded.contains(&old.name_any())) {
            let (name, folder) = (old.name_any(), folder_of(old));
            if scan.empty.iter().any(|empty| empty == folder) {
                let mend = "to remove what it deployed, delete the folder or set `allowEmpty: true`";
                published.errors.push(
                    Diagnostic::new(format!("has no files left, so the Bundle {name} is kept; {mend}")).under(folder),
                );
            }
            if scan.doubts.is_empty() && !unread.contains(folder) && may_delete(old) {
                found(api.delete(&name, &write::delete_params(old.uid(), None)).await)?;
                published.deleted.push(name);
            } else {
                published.kept.push(name);
            }
        }
        Ok(published)
    }

    async fn write(
        &self,
        client: &Client,
        api: &Api<Bundle>,
        wanted: &Bundle,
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
        let Parts { mut bundle, values, contents } = match Parts::of(wanted.clone()) {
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
                Ok(Ok((new, done)))
            }
            Err(error) if matches!(code(&error), Some(400 | 413 | 422 | 500)) => {
                Ok(Err(format!("the hub refuses the Bundle {name}: {}", describe(&error))))
            }
            Err(error) => Err(error),
        }
    }
}
