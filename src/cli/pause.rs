//! `tidegate pause` and `resume`: set or clear `spec.paused` on a GitRepo, a HelmOp, a Bundle or a Cluster.

use anyhow::{Context, bail, ensure};
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::{AuditAction, Bundle, Cluster, GitRepo, HelmOp, labels};
use tidegate_model::base::names::FIELD_MANAGER;
use tidegate_model::base::syntax;
use tidegate_model::compare::fields;
use tidegate_model::source::Source;
use tidegate_runtime::write;

use crate::cli::author::{Author, Reason, Steering};
use crate::cli::hub::hides_helmops;
use crate::cli::output::ReportFormat;
use crate::cli::{Hub, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// gitrepo, helmop, bundle or cluster, then the name. The kind may be left out if only one has that name
    #[arg(required = true, num_args = 1..=2, value_name = "[KIND] NAME")]
    words: Vec<String>,
    #[command(flatten)]
    reason: Reason,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

/// An object that the arguments name.
pub struct Found {
    /// In lower case.
    kind: String,
    api: Api<DynamicObject>,
    object: DynamicObject,
}

pub async fn set_paused(arguments: &Arguments, paused: bool, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let found = find(&arguments.words, &client, &hub.namespace).await?;
    let kind = found.kind.clone();
    let name = found.object.name_any();
    write_paused(found, paused, &Author::new(&client, &arguments.reason).await).await?;
    Ok(output::result(&match arguments.output {
        ReportFormat::Text => format!("{kind} {name} {}\n", if paused { "paused" } else { "resumed" }),
        ReportFormat::Json => output::json(&json!({"kind": kind, "name": name, "paused": paused})),
    })?)
}

/// A patch makes this command the field's manager. So the next commit, a server-side apply without it, leaves it alone.
pub async fn write_paused(Found { kind, api, object }: Found, paused: bool, author: &Author) -> anyhow::Result<()> {
    let name = object.name_any();
    let is_bundle = kind == "bundle";
    let action = if paused { AuditAction::Pause } else { AuditAction::Resume };
    let mut was_paused = false;
    let patch = |current: &DynamicObject| {
        was_paused = current.data["spec"]["paused"] == true;
        let mut patch = json!({"spec": {"paused": paused.then_some(true)}});
        if is_bundle {
            if !paused {
                ensure_not_paused_by_source(current)?;
            }
            patch["metadata"] = json!({"annotations": {labels::PAUSED: paused.then_some("true")}});
        }
        let changes =
            paused != was_paused || (is_bundle && paused != current.annotations().contains_key(labels::PAUSED));
        anyhow::Ok(if changes {
            author.record(patch, Steering { action, stage: "", commit: "", detail: "" })
        } else {
            patch
        })
    };
    write::read_modify_write(&api, object, patch).await?;
    // A patch takes over only a field that it changes. An apply shares one that has the value already.
    if is_bundle && paused && was_paused {
        let shared = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "Bundle", "spec": {"paused": true}});
        api.patch(&name, &PatchParams::apply("tidegate-pause"), &Patch::Apply(shared)).await?;
    }
    Ok(())
}

fn ensure_not_paused_by_source(bundle: &DynamicObject) -> anyhow::Result<()> {
    if fields::contains(fields::applied(&json!(bundle), FIELD_MANAGER), &["f:spec", "f:paused"]) {
        let mend = match Source::of_bundle(bundle) {
            Some(Source::HelmOp(key)) => format!("run `tidegate resume helmop {}`", key.name),
            Some(Source::GitRepo(key)) => {
                format!("take `paused` out of its fleet.yaml, or run `tidegate resume gitrepo {}`", key.name)
            }
            _ => "take `paused` out of its fleet.yaml".into(),
        };
        bail!("{} is paused by its source; {mend}", bundle.name_any());
    }
    Ok(())
}

/// `words` are `KIND NAME`, `KIND/NAME` or `NAME`.
pub async fn find(words: &[String], client: &Client, namespace: &str) -> anyhow::Result<Found> {
    let (kind, name) = match words {
        [kind, name] => (kind.as_str(), name.as_str()),
        _ => words[0].split_once('/').unwrap_or(("", &words[0])),
    };
    syntax::short_name(name)?;
    let mut resources = vec![
        ApiResource::erase::<GitRepo>(&()),
        ApiResource::erase::<HelmOp>(&()),
        ApiResource::erase::<Bundle>(&()),
        ApiResource::erase::<Cluster>(&()),
    ];
    resources.retain(|known| kind.is_empty() || known.kind.eq_ignore_ascii_case(kind) || known.plural == kind);
    ensure!(!resources.is_empty(), "a {kind} cannot be paused; write gitrepo, helmop, bundle or cluster");
    let mut found = Vec::new();
    for resource in resources {
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
        let listed = api.list(&ListParams::default().fields(&format!("metadata.name={name}"))).await;
        if kind.is_empty() && hides_helmops(&resource.kind, &listed) {
            continue;
        }
        for object in listed? {
            // The Bundle at the root of a repository and that of a HelmOp have the name of their source, which a bare name then means.
            let is_root_bundle = resource.kind == "Bundle"
                && Source::of_bundle(&object).is_some_and(|it| it.repo().is_some() && it.key().name == name);
            if !(is_root_bundle && kind.is_empty()) {
                found.push(Found { kind: resource.kind.to_lowercase(), api: api.clone(), object });
            }
        }
    }
    let kinds: Vec<&str> = found.iter().map(|one| one.kind.as_str()).collect();
    ensure!(kinds.len() < 2, "a {} have the name {name}; put the kind before it", kinds.join(" and a "));
    let kind = if kind.is_empty() { "GitRepo, HelmOp, Bundle or Cluster" } else { kind };
    found.pop().with_context(|| format!("{namespace} has no {kind} {name}; `tidegate status` lists them"))
}
