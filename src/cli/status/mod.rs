//! `tidegate status`: lists GitRepos, Bundles, Clusters and ClusterGroups, worst first.

mod listing;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Context;
use kube::api::ApiResource;
use listing::{Listing, Query};
use serde::Serialize;
use serde_json::json;
use tidegate_api::{Bundle, Cluster, ClusterGroup, GitRepo, HelmOp};
use tidegate_model::base::limits;
use tidegate_model::status::conditions::time;
use tidegate_view::row::{Row, STATES};
use tidegate_view::stages;

use crate::cli::hub::Hub;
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

/// A row of one hub.
#[derive(PartialEq, Serialize)]
struct Item<'a> {
    /// Set if there are several hubs.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    #[serde(flatten)]
    row: Row,
}

impl Item<'_> {
    /// `name`, after the context if there are several.
    fn placed(&self, name: &str) -> String {
        self.context.map_or(name.into(), |context| format!("{context}: {name}"))
    }
}

/// Of several hubs, one that cannot be read hides none of the others. The command then fails after it has shown those.
pub async fn run(arguments: &Arguments, hubs: &[Hub]) -> anyhow::Result<()> {
    let namespace = &hubs[0].namespace;
    let query = arguments.query(namespace);
    let read = async |hub: &Hub| anyhow::Ok(Listing::read(&hub.connection.client().await?, &query).await?);
    let mut listings = Vec::new();
    let mut errors = Vec::new();
    for (hub, listing) in hubs.iter().zip(futures::future::join_all(hubs.iter().map(read)).await) {
        match (listing, hubs) {
            (listing, [_]) => listings.push((None, listing?)),
            (Ok(listing), _) => listings.push((Some(hub.context()), listing)),
            (Err(error), _) => errors.push(error.context(format!("cannot read the context {}", hub.context()))),
        }
    }
    let items = arguments.items(&listings);
    if !listings.is_empty() {
        arguments.print(&items, namespace)?;
    }
    if let Some(last) = errors.pop() {
        errors.iter().for_each(|error| output::note(format_args!("error: {error:#}")));
        return Err(last).context("some hubs are missing from this status");
    }
    if !arguments.watch {
        return Ok(());
    }
    let watches = listings.iter().map(|(_, listing)| listing.follow(&arguments.selector));
    tokio::select! {
        ended = print_changes(arguments, &listings, items, namespace) => ended,
        _ = futures::future::join_all(watches) => Ok(()),
    }
}

async fn print_changes<'a>(
    arguments: &Arguments,
    listings: &[(Option<&'a str>, Listing)],
    mut shown: Vec<Item<'a>>,
    namespace: &str,
) -> anyhow::Result<()> {
    let mut lost = Vec::new();
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let now_lost: Vec<_> =
            listings.iter().filter(|(_, it)| it.is_out_of_reach()).map(|(context, _)| *context).collect();
        let latest = arguments.items(listings);
        let has_returned = lost.iter().any(|context| !now_lost.contains(context));
        if latest != shown || has_returned {
            shown = latest;
            arguments.print(&shown, namespace)?;
            // A terminal has been cleared, so the warnings come again.
            lost.clear();
        }
        for context in now_lost.iter().filter(|context| !lost.contains(*context)) {
            let hub = context.map_or("the hub".into(), |context| format!("the hub of the context {context}"));
            output::note(format_args!("warning: {hub} is out of reach, so this may be out of date; trying again"));
        }
        lost = now_lost;
    }
}

fn is_among(wanted: &[String], value: &str) -> bool {
    wanted.is_empty() || wanted.iter().any(|one| one.eq_ignore_ascii_case(value))
}

impl Arguments {
    fn query<'a>(&'a self, namespace: &'a str) -> Query<'a> {
        let kinds = [
            ApiResource::erase::<GitRepo>(&()),
            ApiResource::erase::<HelmOp>(&()),
            ApiResource::erase::<Bundle>(&()),
            ApiResource::erase::<Cluster>(&()),
            ApiResource::erase::<ClusterGroup>(&()),
        ];
        Query {
            kinds: kinds.into_iter().filter(|resource| is_among(&self.kinds, &resource.kind)).collect(),
            are_kinds_named: !self.kinds.is_empty(),
            namespace: (!self.all_namespaces).then_some(namespace),
            selector: &self.selector,
        }
    }

    fn items<'a>(&self, listings: &[(Option<&'a str>, Listing)]) -> Vec<Item<'a>> {
        let is_wanted = |row: &Row| {
            is_among(&self.states, &row.state)
                && !(self.not_ready && row.ready)
                && self.name.as_ref().is_none_or(|part| row.name.contains(part))
        };
        let mut items = Vec::new();
        for (context, listing) in listings {
            items.extend(listing.rows().filter(is_wanted).map(|row| Item { context: *context, row }));
        }
        items.sort_by_key(|item| item.row.severity());
        items
    }

    fn print(&self, items: &[Item], namespace: &str) -> std::io::Result<()> {
        match self.output {
            Format::Json if self.watch => return output::result(&format!("{}\n", json!({"items": items}))),
            Format::Json => return output::result(&output::json(&json!({"items": items}))),
            Format::Table if self.watch => {
                let clear = if std::io::stdout().is_terminal() { "\x1b[2J\x1b[H" } else { "" };
                output::result(&format!("{clear}As of {}\n", time(k8s_openapi::jiff::Timestamp::now())))?;
            }
            Format::Table => {}
        }
        let is_filtered = self.name.is_some()
            || self.not_ready
            || !(self.kinds.is_empty() && self.states.is_empty() && self.selector.is_empty());
        if items.is_empty() {
            let scope = if self.all_namespaces { "any namespace" } else { namespace };
            let hint = if is_filtered { " matches." } else { ". Add a cluster with `tidegate cluster add`." };
            output::note(format_args!("Nothing in {scope}{hint}"));
            return Ok(());
        }
        output::result(&table(items, self.all_namespaces))?;
        let stages = || items.iter().flat_map(|item| item.row.stages.iter().map(move |stage| (item, stage)));
        if stages().next().is_some() {
            let cells = stages().map(|(item, stage)| {
                let state = limits::cut(&stages::state_text(stage), MESSAGE_WIDTH);
                [
                    item.placed(&item.row.name_in_commands()),
                    stage.name.clone(),
                    format!("{:.12}", stage.commit),
                    state,
                    stages::next_text(stage),
                ]
            });
            output::result(&format!("\n{}", output::table(["NAME", "STAGE", "COMMIT", "STATE", "NEXT"], cells)))?;
        }
        for item @ Item { row, .. } in items.iter().filter(|item| !item.row.warning.is_empty()) {
            output::note(format_args!("warning: {} {}: {}", item.placed(&row.kind), row.name, row.warning));
        }
        Ok(())
    }
}

fn table(items: &[Item], with_namespaces: bool) -> String {
    let cells = |Item { row, .. }: &Item| {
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
    let with_context = |item: &Item| {
        let [kind, name, ready, state, message] = cells(item);
        [item.context.unwrap_or_default().into(), kind, name, ready, state, message]
    };
    let table = match items.iter().any(|item| item.context.is_some()) {
        true => output::table(["CONTEXT", "KIND", "NAME", "READY", "STATE", "MESSAGE"], items.iter().map(with_context)),
        false => output::table(["KIND", "NAME", "READY", "STATE", "MESSAGE"], items.iter().map(cells)),
    };
    let states = std::iter::once("").chain(items.iter().map(|item| item.row.state.as_str()));
    let coloured = table.lines().zip(states).map(|(line, state)| match line.split_once(&format!("   {state}")) {
        Some((before, after)) if !state.is_empty() => {
            format!("{before}   {}{after}\n", style::paint(style::of_state(state), state))
        }
        _ => format!("{line}\n"),
    });
    coloured.collect()
}
