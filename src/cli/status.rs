//! `tidegate status`: lists GitRepos, Bundles, Clusters and ClusterGroups, worst first.

use std::io::IsTerminal;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::runtime::watcher;
use kube::{Api, Client};
use serde_json::json;
use tidegate_api::{Bundle, Cluster, ClusterGroup, GitRepo, HelmOp};
use tidegate_model::base::limits;
use tidegate_model::status::conditions::time;
use tidegate_runtime::Store;
use tidegate_view::row::{Row, STATES};
use tidegate_view::stages;

use crate::cli::hub::Hub;
use crate::cli::hub::hides_helmops;
use crate::cli::{output, style};

/// The bytes of a message in the table.
const MESSAGE_WIDTH: usize = 300;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show only those with this in their name
    name: Option<String>,
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only these kinds
    #[arg(short, long = "kind", value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = ["gitrepo", "helmop", "bundle", "cluster", "clustergroup"])]
    kinds: Vec<String>,
    /// Show only these states
    #[arg(short, long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true, value_parser = STATES)]
    states: Vec<String>,
    /// Show only what is not Ready
    #[arg(long)]
    not_ready: bool,
    /// Show only those with these labels, as kubectl's --selector
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    selector: String,
    /// Print again whenever it changes. JSON then comes as one document a line
    #[arg(short, long)]
    watch: bool,
    /// The format. JSON has the whole messages and summaries
    #[arg(short, long, default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let apis = arguments.apis(&hub.connection.client().await?, hub);
    let selected = ListParams::default().labels(&arguments.selector);
    let lists = futures::future::join_all(apis.iter().map(|(_, api)| api.list(&selected))).await;
    let shown = apis
        .into_iter()
        .zip(lists)
        .filter(|((kind, _), list)| !arguments.kinds.is_empty() || !hides_helmops(kind, list));
    let (apis, lists): (Vec<_>, Vec<_>) = shown.unzip();
    let lists = lists.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut rows = arguments
        .rows(apis.iter().zip(&lists).flat_map(|((kind, _), list)| list.iter().map(move |object| row(kind, object))));
    arguments.print(&rows, hub)?;
    if !arguments.watch {
        return Ok(());
    }
    let stores: Vec<Store<DynamicObject>> = apis.iter().map(|_| Store::default()).collect();
    let config = watcher::Config::default().labels(&arguments.selector);
    let follow =
        stores.iter().zip(&apis).map(|(store, (_, api))| store.follow_mapped(api.clone(), config.clone(), Ok, |_| ()));
    let print = async {
        let mut was_live = true;
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let is_live = stores.iter().all(Store::is_current);
            let latest = arguments.rows(
                stores
                    .iter()
                    .zip(&apis)
                    .flat_map(|(store, (kind, _))| store.all().into_iter().map(move |object| row(kind, &object))),
            );
            if is_live && (latest != rows || !was_live) {
                rows = latest;
                arguments.print(&rows, hub)?;
            }
            if !stores.iter().all(Store::has_listed) {
                continue;
            }
            if was_live && !is_live {
                output::note("warning: the hub is out of reach, so this may be out of date; trying again");
            }
            was_live = is_live;
        }
    };
    tokio::select! {
        ended = print => ended,
        _ = futures::future::join_all(follow) => Ok(()),
    }
}

fn row(kind: &str, object: &DynamicObject) -> Row {
    Row::new(kind, &object.metadata, object.data["spec"]["paused"] == true, &object.data["status"])
}

fn is_among(wanted: &[String], value: &str) -> bool {
    wanted.is_empty() || wanted.iter().any(|one| one.eq_ignore_ascii_case(value))
}

impl Arguments {
    fn apis(&self, client: &Client, hub: &Hub) -> Vec<(String, Api<DynamicObject>)> {
        let kinds = [
            ApiResource::erase::<GitRepo>(&()),
            ApiResource::erase::<HelmOp>(&()),
            ApiResource::erase::<Bundle>(&()),
            ApiResource::erase::<Cluster>(&()),
            ApiResource::erase::<ClusterGroup>(&()),
        ];
        let api = |resource: &ApiResource| match self.all_namespaces {
            true => Api::all_with(client.clone(), resource),
            false => Api::namespaced_with(client.clone(), &hub.namespace, resource),
        };
        kinds
            .iter()
            .filter(|resource| is_among(&self.kinds, &resource.kind))
            .map(|resource| (resource.kind.clone(), api(resource)))
            .collect()
    }

    fn rows(&self, all: impl Iterator<Item = Row>) -> Vec<Row> {
        let is_wanted = |row: &Row| {
            is_among(&self.states, &row.state)
                && !(self.not_ready && row.ready)
                && self.name.as_ref().is_none_or(|part| row.name.contains(part))
        };
        let mut rows: Vec<Row> = all.filter(is_wanted).collect();
        rows.sort_by_key(Row::severity);
        rows
    }

    fn print(&self, rows: &[Row], hub: &Hub) -> std::io::Result<()> {
        match self.output {
            Format::Json if self.watch => return output::result(&format!("{}\n", json!({"items": rows}))),
            Format::Json => return output::result(&output::json(&json!({"items": rows}))),
            Format::Table if self.watch => {
                let clear = if std::io::stdout().is_terminal() { "\x1b[2J\x1b[H" } else { "" };
                output::result(&format!("{clear}As of {}\n", time(k8s_openapi::jiff::Timestamp::now())))?;
            }
            Format::Table => {}
        }
        let is_filtered = self.name.is_some()
            || self.not_ready
            || !(self.kinds.is_empty() && self.states.is_empty() && self.selector.is_empty());
        if rows.is_empty() {
            let scope = if self.all_namespaces { "any namespace" } else { &hub.namespace };
            let hint = if is_filtered { " matches." } else { ". Add a cluster with `tidegate cluster add`." };
            output::note(format_args!("Nothing in {scope}{hint}"));
            return Ok(());
        }
        output::result(&table(rows, self.all_namespaces))?;
        let stages = || rows.iter().flat_map(|row| row.stages.iter().map(move |stage| (row, stage)));
        if stages().next().is_some() {
            let cells = stages().map(|(row, stage)| {
                let state = limits::cut(&stages::state_text(stage), MESSAGE_WIDTH);
                [
                    row.name_in_commands(),
                    stage.name.clone(),
                    format!("{:.12}", stage.commit),
                    state,
                    stages::next_text(stage),
                ]
            });
            output::result(&format!("\n{}", output::table(["NAME", "STAGE", "COMMIT", "STATE", "NEXT"], cells)))?;
        }
        for row in rows.iter().filter(|row| !row.warning.is_empty()) {
            output::note(format_args!("warning: {} {}: {}", row.kind, row.name, row.warning));
        }
        Ok(())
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
    let table = output::table(["KIND", "NAME", "READY", "STATE", "MESSAGE"], rows.iter().map(cells));
    let states = std::iter::once("").chain(rows.iter().map(|row| row.state.as_str()));
    let coloured = table.lines().zip(states).map(|(line, state)| match line.split_once(&format!("   {state}")) {
        Some((before, after)) if !state.is_empty() => {
            format!("{before}   {}{after}\n", style::paint(style::of_state(state), state))
        }
        _ => format!("{line}\n"),
    });
    coloured.collect()
}
