//! `tidegate why`: explains the state of one Bundle on one cluster.

use k8s_openapi::jiff::Timestamp;
use kube::Api;
use serde_json::json;
use tidegate_api::{Bundle, labels};
use tidegate_model::Key;
use tidegate_model::base::syntax;
use tidegate_model::status::conditions;
use tidegate_view::why::Why;
use tidegate_view::{View, load};

use crate::cli::hub::Hub;
use crate::cli::output::ReportFormat;
use crate::cli::{output, style};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Bundle
    #[arg(value_parser = syntax::short_name_flag)]
    bundle: String,
    /// The Cluster, as NAME or NAMESPACE/NAME
    cluster: String,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

pub async fn run(Arguments { bundle, cluster, output }: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let found = Api::<Bundle>::namespaced(client.clone(), &hub.namespace).get_opt(bundle).await?;
    // Only a dependency, a stage and a ClusterGroup's budget make a Bundle wait for another's deployments.
    let is_alone = |found: Bundle| {
        let status = found.status.unwrap_or_default();
        let waits =
            conditions::find(&status.conditions, conditions::RECONCILING).is_some_and(|it| !it.reason.is_empty());
        found.spec.depends_on.is_empty() && !waits
    };
    let stands_alone = found.is_none_or(is_alone);
    let deployments = if stands_alone { format!("{}={bundle}", labels::BUNDLE_NAME) } else { String::new() };
    let view = View::of(load::snapshot(&client, &hub.namespace, Some(&deployments)).await?, Timestamp::now());
    let why = Why::of(&view, &Key::new(&hub.namespace, bundle), &hub.cluster(cluster))?;
    Ok(output::result(&if *output == ReportFormat::Json {
        output::json(&json!(why))
    } else {
        why.text(|state| style::paint(style::of_state(state), state), |step| style::paint(style::STRONG, step))
    })?)
}
