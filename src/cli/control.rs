//! `tidegate pause`, `resume` and `sync`

use anyhow::{Context, bail, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::{Bundle, Cluster, GitRepo, labels};
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::syntax;
use tidegate_model::compare::fields;
use tidegate_model::status::conditions::exact_time;
use tidegate_runtime::hub::publish::Owner;
use tidegate_runtime::write;

use crate::cli::output::Shape;
use crate::cli::{Hub, output};

#[derive(clap::Args)]
pub struct Subject {
    /// gitrepo, bundle or cluster, then the name. The kind may be left out if only one has that name
    #[arg(required = true, num_args = 1..=2, value_name = "[KIND] NAME")]
    words: Vec<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Shape,
}

#[derive(clap::Args)]
pub struct Sync {
    /// The GitRepo [default: all of the namespace]
    #[arg(value_name = "GITREPO", value_parser = syntax::short_name_flag)]
    name: Option<String>,
    /// Also deploy everything again, through its gates and windows. That undoes drift, and runs upgrade hooks. Refused while a rollout is halted
    #[arg(long, requires = "name")]
    force: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Shape,
}

impl Subject {
    async fn find(
        &self,
        client: &Client,
        namespace: &str,
    ) -> anyhow::Result<(String, Api<DynamicObject>, DynamicObject)> {
        let (kind, name) = match &self.words[..] {
            [kind, name] => (kind.as_str(), name.as_str()),
            words => words[0].split_once('/').unwrap_or(("", &words[0])),
        };
        syntax::short_name(name).map_err(anyhow::Error::msg)?;
        let mut kinds = vec![
            ApiResource::erase::<GitRepo>(&()),
            ApiResource::erase::<Bundle>(&()),
            ApiResource::erase::<Cluster>(&()),
        ];
        kinds.retain(|known| kind.is_empty() || known.kind.eq_ignore_ascii_case(kind) || known.plural == kind);
        ensure!(!kinds.is_empty(), "a {kind} cannot be paused; write gitrepo, bundle or cluster");
        let mut found = Vec::new();
        for resource in kinds {
            let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
            let listed = api.list(&ListParams::default().fields(&format!("metadata.name={name}"))).await?;
            found.extend(listed.into_iter().map(|object| (resource.kind.to_lowercase(), api.clone(), object)));
        }
        // The Bundle at the root of a repository has the name of its GitRepo.
        found.retain(|(other, _, object)| {
            *other != "bundle"
                || !kind.is_empty()
                || object.labels().get(labels::REPO_NAME).is_none_or(|repo| repo != name)
        });
        if found.len() > 1 {
            bail!(
                "a {} have the name {name}; put the kind before it",
                found.iter().map(|(kind, ..)| kind.as_str()).collect::<Vec<_>>().join(" and a ")
            );
        }
        found.pop().with_context(|| {
            format!(
                "{namespace} has no {} {name}; `tidegate status` lists them",
                if kind.is_empty() { "GitRepo, Bundle or Cluster" } else { kind }
            )
        })
    }
}

/// A patch makes the field ours, so the next commit, which is a server-side apply without it, leaves it alone.
pub async fn set_paused(subject: &Subject, paused: bool, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let (kind, api, object) = subject.find(&client, &hub.namespace).await?;
    let name = object.name_any();
    if kind == "bundle"
        && !paused
        && fields::contains(fields::applied(&json!(object), FIELD_MANAGER), &["f:spec", "f:paused"])
    {
        let repo =
            object.labels().get(labels::REPO_NAME).map(|repo| format!(", or run `tidegate resume gitrepo {repo}`"));
        bail!("{name} is paused by its source; take `paused` out of its fleet.yaml{}", repo.unwrap_or_default());
    }
    // Only a write that changes a field takes it over.
    let is_theirs = kind == "bundle" && paused && object.data["spec"]["paused"] == true;
    let mut change = json!({"spec": {"paused": paused.then_some(true)}});
    if kind == "bundle" {
        change["metadata"] = json!({"annotations": {labels::PAUSED: paused.then_some("true")}});
    }
    api.patch(&name, &write::patch_params(), &Patch::Merge(change)).await?;
    if is_theirs {
        let claim = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "Bundle", "spec": {"paused": true}});
        api.patch(&name, &kube::api::PatchParams::apply("tidegate-pause"), &Patch::Apply(claim)).await?;
    }
    Ok(output::result(&match subject.output {
        Shape::Text => format!("{kind} {name} {}\n", if paused { "paused" } else { "resumed" }),
        Shape::Json => output::json(&json!({"kind": kind, "name": name, "paused": paused})),
    })?)
}

pub async fn sync(Sync { name, force, output }: &Sync, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    if let Some(repo) = name.as_ref().filter(|_| *force) {
        let owner = Owner { namespace: &hub.namespace, label: labels::REPO_NAME, name: repo };
        let has_halted =
            |bundle: &Bundle| bundle.status.as_ref().is_some_and(|status| !status.rollout.halted.is_empty());
        if let Some(halted) = owner.bundles(&client).await?.into_iter().find(has_halted) {
            bail!(
                "that would send the halted revision of {0} out again; push a fix, or run `tidegate retry {0}`",
                halted.name_any()
            );
        }
    }
    let api = Api::<GitRepo>::namespaced(client, &hub.namespace);
    let named = name.as_ref().map(|name| format!("metadata.name={name}")).unwrap_or_default();
    let repos = api.list(&ListParams::default().fields(&named)).await?.items;
    ensure!(
        !repos.is_empty(),
        "{} has no GitRepo {}; `tidegate status` lists them",
        hub.namespace,
        name.as_deref().unwrap_or("at all")
    );
    for repo in &repos {
        let mut patch = json!({"metadata": {"annotations": {labels::POLL: exact_time(Timestamp::now())}}});
        if *force {
            patch["spec"] = json!({"forceSyncGeneration": repo.spec.force_sync_generation.saturating_add(1)});
        }
        api.patch(&repo.name_any(), &write::patch_params(), &Patch::Merge(patch)).await?;
    }
    let (names, done) =
        (repos.iter().map(ResourceExt::name_any), if *force { "polled and deployed again" } else { "polled" });
    Ok(output::result(&match output {
        Shape::Text => names.map(|name| format!("gitrepo {name} will be {done}\n")).collect(),
        Shape::Json => output::json(&json!({"gitrepos": names.collect::<Vec<_>>(), "force": force})),
    })?)
}
