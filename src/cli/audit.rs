//! `tidegate audit`: lists who has steered what, from the AuditTrails.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{AuditEntry, AuditTrail};
use tidegate_model::audit::{TRAIL_NAME, user_of};
use tidegate_model::base::syntax;

use crate::cli::Hub;
use crate::cli::output::{self, ReportFormat};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show only what concerns this GitRepo, HelmOp, Bundle or Cluster
    name: Option<String>,
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only the actions of this user
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Show only those within this time, such as 24h
    #[arg(long, value_name = "DURATION", value_parser = syntax::duration)]
    since: Option<Duration>,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

impl Arguments {
    fn shows(&self, entry: &AuditEntry) -> bool {
        // The detail of a pin is its cluster.
        let concerns = |name: &String| {
            entry.names.contains(name)
                || entry.git_repo == *name
                || entry.detail.split_once('/').is_some_and(|it| it.1 == name)
        };
        let is_within = |since| entry.time.parse().is_ok_and(|time: Timestamp| time + since >= Timestamp::now());
        self.name.as_ref().is_none_or(concerns)
            && self.by.as_ref().is_none_or(|by| *by == entry.user)
            && self.since.is_none_or(is_within)
    }
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let api =
        if arguments.all_namespaces { Api::<AuditTrail>::all(client) } else { Api::namespaced(client, &hub.namespace) };
    let trails = api.list(&ListParams::default().fields(&format!("metadata.name={TRAIL_NAME}"))).await?;
    let mut entries = Vec::new();
    for trail in &trails {
        let namespace = trail.namespace().unwrap_or_default();
        entries.extend(trail.spec.entries.iter().filter(|it| arguments.shows(it)).map(|it| (namespace.clone(), it)));
        if !trail.spec.dropped_until.is_empty() {
            output::note(format_args!(
                "note: {namespace} no longer has its entries up to {}",
                trail.spec.dropped_until
            ));
        }
    }
    entries.sort_by_key(|(_, entry)| std::cmp::Reverse((&entry.time, entry.sequence)));
    if arguments.output == ReportFormat::Json {
        let item = |(namespace, entry): &(String, &AuditEntry)| {
            let mut item = json!(entry);
            item["namespace"] = namespace.as_str().into();
            item
        };
        return Ok(output::result(&output::json(&json!({"items": Vec::from_iter(entries.iter().map(item))})))?);
    }
    if entries.is_empty() {
        output::note("Nothing is recorded.");
        return Ok(());
    }
    let row = |(namespace, entry): &(String, &AuditEntry)| {
        let place = if arguments.all_namespaces { format!("{namespace}: ") } else { String::new() };
        [
            entry.time.clone(),
            user_of(entry),
            entry.action.map(|action| format!("{action:?}")).unwrap_or_default(),
            format!("{place}{} {}", entry.kind, output::some_of(&entry.names)),
            entry.stage.clone(),
            format!("{:.12}", entry.commit),
            entry.reason.clone(),
            if entry.refusal.is_empty() { entry.detail.clone() } else { format!("refused: {}", entry.refusal) },
        ]
    };
    let header = ["TIME", "USER", "ACTION", "OBJECT", "STAGE", "COMMIT", "REASON", "DETAIL"];
    Ok(output::result(&output::table(header, entries.iter().map(row)))?)
}
