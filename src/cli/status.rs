//! `tidegate status`

use k8s_openapi::NamespaceResourceScope;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde_json::json;
use tidegate::api::{Bundle, Cluster, ClusterGroup, Condition, GitRepo, Summary};
use tidegate::limits;
use tidegate::object::text;
use tidegate::runtime::write::Kind;
use tidegate::status::conditions::{self, READY, WARNING};

use super::{Hub, output};

/// The bytes of a message in the table.
const MESSAGE_WIDTH: usize = 300;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// The format. JSON has the whole messages and summaries
    #[arg(short, long, default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(Serialize)]
struct Row {
    kind: String,
    namespace: String,
    name: String,
    ready: bool,
    state: String,
    message: String,
    warning: String,
    summary: Summary,
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let namespace = (!arguments.all_namespaces).then_some(hub.namespace.as_str());
    let (repos, bundles, clusters, groups) = tokio::try_join!(
        rows::<GitRepo>(&client, namespace),
        rows::<Bundle>(&client, namespace),
        rows::<Cluster>(&client, namespace),
        rows::<ClusterGroup>(&client, namespace),
    )?;
    let rows: Vec<Row> = [repos, bundles, clusters, groups].into_iter().flatten().collect();
    match arguments.output {
        Format::Json => output::result(&output::json(&json!({"items": rows})))?,
        Format::Table if rows.is_empty() => {
            output::note(format_args!(
                "Nothing in {}. Add a cluster with `tidegate cluster add`.",
                namespace.unwrap_or("any namespace")
            ));
        }
        Format::Table => {
            output::result(&table(&rows, arguments.all_namespaces))?;
            for row in rows.iter().filter(|row| !row.warning.is_empty()) {
                output::note(format_args!("warning: {} {}: {}", row.kind, row.name, row.warning));
            }
        }
    }
    Ok(())
}

/// Lists without the types, so that one malformed object cannot hide the others.
async fn rows<K: Kind<Scope = NamespaceResourceScope>>(
    client: &Client,
    namespace: Option<&str>,
) -> kube::Result<Vec<Row>> {
    let resource = ApiResource::erase::<K>(&());
    let api: Api<DynamicObject> = match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    Ok(api.list(&ListParams::default()).await?.iter().map(|object| row(&resource.kind, object)).collect())
}

fn row(kind: &str, object: &DynamicObject) -> Row {
    let status = &object.data["status"];
    let all: Vec<Condition> = serde_json::from_value(status["conditions"].clone()).unwrap_or_default();
    let condition = |type_| conditions::find(&all, type_).cloned().unwrap_or_default();
    let is_current = status["observedGeneration"].as_i64() == object.metadata.generation;
    let (state, message) = match is_current {
        true => (text(status, "/display/state").into(), condition(READY).message),
        false => (
            "Unknown".into(),
            "the controller has not reported on this version; if that lasts, check that it runs".into(),
        ),
    };
    Row {
        kind: kind.into(),
        namespace: object.namespace().unwrap_or_default(),
        name: object.name_any(),
        ready: is_current && condition(READY).is_true(),
        state,
        message,
        warning: condition(WARNING).message,
        summary: serde_json::from_value(status["summary"].clone()).unwrap_or_default(),
    }
}

fn table(rows: &[Row], with_namespaces: bool) -> String {
    let cells = |row: &Row| {
        let removing =
            if row.summary.removing > 0 { format!(", removing {}", row.summary.removing) } else { String::new() };
        [
            row.kind.clone(),
            if with_namespaces { format!("{}/{}", row.namespace, row.name) } else { row.name.clone() },
            format!("{}/{}", row.summary.ready, row.summary.desired_ready),
            row.state.clone() + &removing,
            limits::cut(&row.message, MESSAGE_WIDTH),
        ]
    };
    output::table(["KIND", "NAME", "READY", "STATE", "MESSAGE"], rows.iter().map(cells))
}
