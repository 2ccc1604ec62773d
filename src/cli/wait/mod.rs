//! `tidegate wait`: waits until the chosen deployments are Ready, have failed, or the time is up.

mod arguments;
mod judge;
mod progress;
mod stages;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
pub use arguments::Arguments;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use progress::{Outcome, Progress};
use tidegate_api::labels;
use tidegate_model::base::limits;
use tidegate_view::load::Watches;
use tidegate_view::text::plain;
use tidegate_view::{View, load};

use crate::cli::hub::Hub;
use crate::cli::output::{self, ReportFormat};

const TIMED_OUT: u8 = 3;
const BAR_WIDTH: usize = 24;

pub async fn run(arguments: &Arguments, hubs: &[Hub]) -> anyhow::Result<ExitCode> {
    let unanswered = |hub: &Hub| (hub.context().to_owned(), Progress::waiting("the hub has not answered"));
    let by_context = RefCell::new(BTreeMap::from_iter(hubs.iter().map(unanswered)));
    let of_all = || Progress::of_all(by_context.borrow().clone());
    let shown = RefCell::new(String::new());
    let follow_one = async |hub: &Hub| {
        let report = |progress| {
            by_context.borrow_mut().insert(hub.context().into(), progress);
            show(&of_all(), &mut shown.borrow_mut());
        };
        let followed = follow(arguments, hub, report).await;
        if hubs.len() == 1 { followed } else { followed.with_context(|| format!("the context {}", hub.context())) }
    };
    let mut running: FuturesUnordered<_> = hubs.iter().map(follow_one).collect();
    while running.next().await.transpose()?.is_some() && of_all().result != Outcome::Failed {}
    finish(arguments, of_all())
}

/// Reports the progress on one hub until it has an outcome, or the time is up.
async fn follow(arguments: &Arguments, hub: &Hub, report: impl Fn(Progress)) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let view = View::default();
    let start = Instant::now();
    let selector = format!("{}={}", labels::BUNDLE_NAMESPACE, hub.namespace);
    let notify = |touch| view.touch(touch);
    let watches = Watches::open(&client, &hub.namespace, Some(&selector), &view.caches, &notify).await?;
    let follow = watches.follow(async |is_live| {
        for cluster in arguments.clusters.iter().map(|name| hub.cluster(name)) {
            ensure!(
                view.caches.clusters.get(&cluster).is_some(),
                "there is no Cluster {cluster}; `tidegate status` lists them"
            );
        }
        loop {
            view.refresh(Timestamp::now());
            let mut progress = match is_live() {
                true => judge::progress(arguments, &view, hub)?,
                false => Progress::waiting("the hub is out of reach"),
            };
            // The watch on the deployments may trail the one on the Bundles, so an outcome is confirmed by a fresh list.
            if progress.result != Outcome::TimedOut {
                let fresh = load::snapshot(&client, &hub.namespace, Some(&selector)).await?;
                progress = judge::progress(arguments, &View::of(fresh, Timestamp::now()), hub)?;
            }
            let has_outcome = progress.result != Outcome::TimedOut;
            report(progress);
            if has_outcome || start.elapsed() >= arguments.timeout {
                return anyhow::Ok(());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    });
    // Even with no time at all, the hub is read once.
    tokio::time::timeout(arguments.timeout.saturating_add(Duration::from_secs(60)), follow).await.unwrap_or(Ok(()))
}

fn finish(arguments: &Arguments, progress: Progress) -> anyhow::Result<ExitCode> {
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[K");
    }
    let Progress { result, ready, total, skipped, message, .. } = &progress;
    if !skipped.is_empty() {
        output::note(format_args!(
            "warning: not waited for, as they are offline: {}",
            output::some_of(&Vec::from_iter(skipped.iter().cloned()))
        ));
    }
    match (arguments.output, result) {
        (ReportFormat::Json, _) => output::result(&output::json(&serde_json::json!(progress)))?,
        (_, Outcome::Ready) => output::result(&format!("Ready: {ready} of {total} deployments\n"))?,
        (_, Outcome::Failed) => output::note(format_args!("error: {message}")),
        (_, Outcome::TimedOut) => output::note(format_args!(
            "error: {ready} of {total} deployments are Ready after {:?}: {message}",
            arguments.timeout
        )),
    }
    Ok(ExitCode::from(match result {
        Outcome::Ready => 0,
        Outcome::Failed => 1,
        Outcome::TimedOut => TIMED_OUT,
    }))
}

/// A bar that is drawn over on a terminal, and elsewhere a line for each change.
fn show(Progress { ready, total, message, result, .. }: &Progress, shown: &mut String) {
    let line = format!("{ready}/{total} {}", plain(message));
    if *result != Outcome::TimedOut || std::mem::replace(shown, line.clone()) == line {
        return;
    }
    let done = BAR_WIDTH * ready / total.max(&1);
    let _ = match std::io::stderr().is_terminal() {
        true => write!(std::io::stderr(), "\r\x1b[K[{:<BAR_WIDTH$}] {}", "#".repeat(done), limits::cut(&line, 52)),
        false => writeln!(std::io::stderr(), "{}", limits::cut(&line, 300)),
    };
}
