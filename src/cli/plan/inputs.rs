//! Finds the fleet that a plan is for, and the GitRepos that deploy the checkout to it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, ensure};
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidegate_api::GitRepo;
use tidegate_fetch::git::{Address, Checkout};
use tidegate_model::base::object::{items, text};
use tidegate_model::base::paths;
use tidegate_render::scan::Request;
use tidegate_runtime::{Caches, Store};

use super::arguments::Arguments;
use super::result::Plan;
use crate::cli::workdir::{Workdir, read_file};
use crate::cli::{Hub, output};

/// Reads the file of `--clusters`. Objects that name no namespace are in `namespace`.
pub fn read(file: &Path, namespace: &str) -> anyhow::Result<Caches> {
    fn put<K: kube::Resource + DeserializeOwned>(store: &Store<K>, object: Value) -> serde_json::Result<()> {
        serde_json::from_value(object).map(|object| store.remember(object))
    }
    let name = file.display().to_string();
    let caches = Caches::default();
    for document in tidegate_model::base::yaml::read(&read_file(file)?).map_err(|error| error.in_file(&name))? {
        let location = format!("{name}:{}", document.line);
        let is_list = document.value["items"].is_array();
        let objects = if is_list { items(&document.value, "/items").to_vec() } else { vec![document.value] };
        for mut object in objects {
            let kind = text(&object, "/kind").to_owned();
            let object_name = text(&object, "/metadata/name").to_owned();
            ensure!(
                !kind.is_empty() && !object_name.is_empty(),
                "{location}: an object has no kind or no metadata.name; export it with `kubectl get -o yaml`"
            );
            if kind != "Namespace" && object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = namespace.into();
            }
            if matches!(kind.as_str(), "Cluster" | "ClusterGroup") && object["spec"].is_null() {
                object["spec"] = serde_json::json!({});
            }
            let stored = match kind.as_str() {
                "Cluster" => put(&caches.clusters, object),
                "ClusterGroup" => put(&caches.groups, object),
                "Schedule" => put(&caches.schedules, object),
                "Bundle" => put(&caches.bundles, object),
                "GitRepo" => put(&caches.gitrepos, object),
                "BundleNamespaceMapping" => put(&caches.mappings, object),
                "Namespace" => put(&caches.namespaces, object),
                "GitRepoRestriction" => put(&caches.restrictions, object),
                "Policy" => put(&caches.policies, object),
                _ => {
                    output::note(format_args!("warning: {name}: the {kind} {object_name} plays no part in a plan"));
                    continue;
                }
            };
            stored.with_context(|| format!("{location}: the {kind} {object_name} is not valid"))?;
        }
    }
    ensure!(
        !caches.clusters.all().is_empty(),
        "{name} has no Cluster; write it with `kubectl get clusters.fleet.cattle.io -A -o yaml`"
    );
    Ok(caches)
}

/// How each GitRepo reads the checkout, with the folder that the plan is limited to.
pub fn requests(
    arguments: &Arguments,
    hub: &Hub,
    caches: &Caches,
    workdir: &Workdir,
    checkout: &Checkout,
    plan: &mut Plan,
) -> anyhow::Result<Vec<(Request, String)>> {
    let is_file = arguments.clusters.is_some();
    let all = if is_file { caches.gitrepos.all() } else { caches.gitrepos.in_namespace(&hub.namespace) };
    // With no GitRepo, the plan is for one that deploys the checkout to every cluster.
    if all.is_empty() && arguments.gitrepos.is_empty() {
        let request = arguments.repository.request(workdir);
        let namespaces: BTreeSet<String> =
            caches.clusters.all().iter().filter_map(|cluster| cluster.namespace()).collect();
        ensure!(
            is_file || namespaces.contains(&hub.namespace),
            "{} has no GitRepo and no Cluster; pick another with -n",
            hub.namespace
        );
        let namespaces = namespaces.into_iter().filter(|namespace| is_file || *namespace == hub.namespace);
        return Ok(namespaces.map(|namespace| (Request { namespace, ..request.clone() }, String::new())).collect());
    }
    let within = paths::clean(&format!("{}/{}", workdir.base, workdir.paths.join(""))).unwrap_or_default();
    let mut requests = Vec::new();
    for repo in pick(arguments, all.iter().map(AsRef::as_ref).collect(), checkout, plan)? {
        let name = repo.name_any();
        let rules = caches.rules(&repo.namespace().unwrap_or_default());
        match rules.admit(&repo.spec) {
            Err(refusal) => {
                plan.errors.insert(format!("the GitRepo {name}: {refusal}"));
            }
            Ok(spec) if !spec.revision.is_empty() && arguments.gitrepos.is_empty() => {
                plan.notes.insert(format!(
                    "the GitRepo {name} is pinned to {}, and is left out; pass --gitrepo to plan for it",
                    spec.revision
                ));
            }
            Ok(spec) => {
                let allows_remote_bases = arguments.repository.settings.allow_remote_bases;
                let request = Request::of(&GitRepo { spec, ..repo.clone() }, &rules);
                requests.push((Request { allows_remote_bases, ..request }, within.clone()));
            }
        }
    }
    Ok(requests)
}

/// The GitRepos that `--gitrepo` names, or else those that follow this checkout's remote and the base's branch.
fn pick<'a>(
    arguments: &Arguments,
    all: Vec<&'a GitRepo>,
    checkout: &Checkout,
    plan: &mut Plan,
) -> anyhow::Result<Vec<&'a GitRepo>> {
    let names = all.iter().map(|repo| repo.name_any()).collect::<Vec<_>>();
    if !arguments.gitrepos.is_empty() {
        for name in &arguments.gitrepos {
            ensure!(names.contains(name), "there is no GitRepo {name}; there are: {}", names.join(", "));
        }
        return Ok(all.into_iter().filter(|repo| arguments.gitrepos.contains(&repo.name_any())).collect());
    }
    let host_and_path = |url: &str| {
        let address = Address::parse(url).ok()?;
        Some((address.host, address.path.trim_matches('/').trim_end_matches(".git").to_lowercase()))
    };
    let remotes: Vec<_> = checkout.remotes().iter().filter_map(|url| host_and_path(url)).collect();
    let mut ours = all.clone();
    ours.retain(|repo| host_and_path(&repo.spec.repo).is_some_and(|repo| remotes.contains(&repo)));
    if ours.is_empty() {
        let is_one_repository =
            all.iter().all(|repo| host_and_path(&repo.spec.repo) == host_and_path(&all[0].spec.repo));
        ensure!(
            is_one_repository,
            "no GitRepo has the URL of a remote of this checkout; pick with --gitrepo from: {}",
            names.join(", ")
        );
        ours = all;
    }
    // A change that is meant for one branch does not reach the GitRepos of another.
    let default = checkout.default_branch().unwrap_or_default();
    let branch_of =
        |repo: &GitRepo| if repo.spec.branch.is_empty() { default.clone() } else { repo.spec.branch.clone() };
    let follows_base = |repo: &&GitRepo| {
        let branch = branch_of(repo);
        !branch.is_empty() && (arguments.base() == branch || arguments.base().ends_with(&format!("/{branch}")))
    };
    if ours.iter().any(follows_base) {
        ours.retain(|repo| follows_base(repo) || branch_of(repo).is_empty());
        for repo in ours.iter().filter(|repo| !follows_base(repo)) {
            let advice = "`git remote set-head origin --auto` tells which that is";
            plan.notes.insert(format!(
                "the GitRepo {} follows the default branch, and is included; {advice}",
                repo.name_any()
            ));
        }
    }
    Ok(ours)
}
