//! `tidegate wait`

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use tidegate_api::{Bundle, GitRepo, labels};
use tidegate_model::Key;
use tidegate_model::base::{limits, syntax};
use tidegate_model::relations::repo_of;
use tidegate_model::status::conditions;
use tidegate_view::load::Watches;
use tidegate_view::text::plain;
use tidegate_view::{Entry, View, load};

use crate::cli::output::Shape;
use crate::cli::{Hub, output};

const TIMED_OUT: u8 = 3;
const BAR_WIDTH: usize = 24;

#[derive(clap::Args)]
pub struct Arguments {
    /// A GitRepo, or else a Bundle [default: all of the namespace; with --commit, the GitRepos of the branch that comes to it]
    #[arg(value_parser = syntax::short_name_flag)]
    name: Option<String>,
    /// The commit, or at least 7 of its digits [default: whichever the hub has]
    #[arg(long, value_parser = commit)]
    commit: Option<String>,
    /// Only on this cluster, as NAME or NAMESPACE/NAME; can be repeated
    #[arg(long = "cluster", value_name = "NAME")]
    clusters: Vec<String>,
    /// Only on clusters with this label; can be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = syntax::label_pair)]
    labels: Vec<(String, String)>,
    /// Do not wait for clusters that are offline
    #[arg(long)]
    skip_offline: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = syntax::duration)]
    timeout: Duration,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Shape,
}

fn commit(text: &str) -> Result<String, String> {
    let is_one = text.len() >= 7 && text.chars().all(|digit| digit.is_ascii_hexdigit());
    is_one
        .then(|| text.to_lowercase())
        .ok_or_else(|| "give the commit's digits, as `git rev-parse HEAD` prints them".into())
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
enum Outcome {
    Ready,
    Failed,
    #[default]
    TimedOut,
}

#[derive(Default, Serialize)]
struct Progress {
    result: Outcome,
    ready: usize,
    total: usize,
    /// The offline clusters that were not waited for.
    skipped: BTreeSet<String>,
    /// What failed, or what is waited for.
    message: String,
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<ExitCode> {
    let (client, view, start) = (hub.connection.client().await?, View::default(), Instant::now());
    let (selector, tell) = (format!("{}={}", labels::BUNDLE_NAMESPACE, hub.namespace), |touch| view.touch(touch));
    let watches = Watches::open(&client, &hub.namespace, Some(&selector), &view.caches, &tell).await?;
    let (mut progress, mut shown) =
        (Progress { message: "the hub has not answered".into(), ..Progress::default() }, String::new());
    let follow = watches.follow(async |is_live| {
        for cluster in arguments.clusters.iter().map(|name| hub.cluster(name)) {
            ensure!(
                view.caches.clusters.get(&cluster).is_some(),
                "there is no Cluster {cluster}; `tidegate status` lists them"
            );
        }
        loop {
            view.refresh(Timestamp::now());
            progress = if is_live() {
                arguments.judge(&view, hub)?
            } else {
                Progress { message: "the hub is out of reach".into(), ..Progress::default() }
            };
            // The watch on the deployments may trail the one on the Bundles, so a verdict needs a fresh look.
            if progress.result != Outcome::TimedOut {
                let fresh = load::snapshot(&client, &hub.namespace, Some(&selector)).await?;
                progress = arguments.judge(&View::of(fresh, Timestamp::now()), hub)?;
            }
            show(&progress, &mut shown);
            if progress.result != Outcome::TimedOut || start.elapsed() >= arguments.timeout {
                return anyhow::Ok(());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    });
    // Even with no time at all, the hub gets one look.
    tokio::time::timeout(arguments.timeout.saturating_add(Duration::from_secs(60)), follow).await.unwrap_or(Ok(()))?;
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[K");
    }
    let Progress { result, ready, total, skipped, message } = &progress;
    if !skipped.is_empty() {
        output::note(format_args!(
            "warning: not waited for, as they are offline: {}",
            output::some_of(&Vec::from_iter(skipped.iter().cloned()))
        ));
    }
    match (arguments.output, result) {
        (Shape::Json, _) => output::result(&output::json(&serde_json::json!(progress)))?,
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

type Subjects = (Vec<Arc<GitRepo>>, Vec<Arc<Bundle>>);

impl Arguments {
    fn is_at_commit(&self, commit: &str) -> bool {
        self.commit.as_ref().is_none_or(|wanted| commit.starts_with(wanted))
    }

    /// The GitRepos and the Bundles that are meant.
    fn subjects(&self, view: &View, hub: &Hub) -> anyhow::Result<Subjects> {
        let caches = &view.caches;
        let (mut repos, mut bundles) =
            (caches.gitrepos.in_namespace(&hub.namespace), caches.bundles.in_namespace(&hub.namespace));
        match &self.name {
            Some(name) => {
                repos.retain(|repo| repo.name_any() == *name);
                bundles.retain(|bundle| {
                    if repos.is_empty() {
                        bundle.name_any() == *name
                    } else {
                        repo_of(bundle).is_some_and(|repo| repo.name == *name)
                    }
                });
                ensure!(
                    !repos.is_empty() || !bundles.is_empty(),
                    "{} has no GitRepo or Bundle {name}; `tidegate status` lists them",
                    hub.namespace
                );
            }
            None if self.commit.is_some() => {
                let has_come =
                    |repo: &GitRepo| repo.status.as_ref().is_some_and(|status| self.is_at_commit(&status.commit));
                let follows =
                    |repo: &GitRepo| [&repo.spec.repo, &repo.spec.branch, &repo.spec.revision].map(String::clone);
                let sources: BTreeSet<_> =
                    repos.iter().filter(|repo| has_come(repo)).map(|repo| follows(repo)).collect();
                repos.retain(|repo| sources.contains(&follows(repo)));
                bundles.retain(|bundle| {
                    repo_of(bundle).is_some_and(|own| repos.iter().any(|repo| repo.name_any() == own.name))
                });
            }
            None => {}
        }
        Ok((repos, bundles))
    }

    fn selects(&self, view: &View, hub: &Hub, key: &Key) -> bool {
        let has_labels = |cluster: Arc<tidegate_api::Cluster>| {
            self.labels.iter().all(|(key, value)| cluster.labels().get(key) == Some(value))
        };
        (self.clusters.is_empty() || self.clusters.iter().any(|name| hub.cluster(name) == *key))
            && view.caches.clusters.get(key).is_some_and(has_labels)
    }

    fn judge(&self, view: &View, hub: &Hub) -> anyhow::Result<Progress> {
        let ((repos, bundles), mut progress) = (self.subjects(view, hub)?, Progress::default());
        let (mut waits, mut failures) = (Vec::new(), Vec::new());
        for repo in &repos {
            let (name, status) = (repo.name_any(), repo.status.clone().unwrap_or_default());
            let error = |type_| {
                conditions::find(&status.conditions, type_)
                    .filter(|found| !found.is_true())
                    .map(|found| format!("the GitRepo {name}: {}", found.message))
            };
            if Some(status.observed_generation) != repo.metadata.generation || status.git_job_status == "InProgress" {
                waits.push(format!("the GitRepo {name} is being read"));
            } else if status.commit.is_empty() || !self.is_at_commit(&status.commit) {
                failures.extend(error("Accepted"));
                waits.push(
                    error("GitPolling").unwrap_or(format!("the GitRepo {name} is at the commit {:.12}", status.commit)),
                );
            } else {
                failures.extend(error("Accepted").or(error("Synced")));
                waits.extend(error("GitPolling").filter(|_| self.commit.is_none()));
            }
        }
        let (is_read, mut behind) = (waits.is_empty(), Vec::<Entry>::new());
        let mut unmet: BTreeSet<Key> = self.clusters.iter().map(|name| hub.cluster(name)).collect();
        for bundle in &bundles {
            let (name, status) = (bundle.name_any(), bundle.status.clone().unwrap_or_default());
            let is_meant = is_read
                && (tidegate_model::source::is_retired(bundle)
                    || self.is_at_commit(bundle.labels().get(labels::COMMIT).map_or("", String::as_str)));
            let is_seen = is_meant && Some(status.observed_generation) == bundle.metadata.generation;
            waits.extend((!is_seen).then(|| format!("the Bundle {name} is not at this change yet")));
            for (cluster, entry) in view
                .rollout(&Key::of(&**bundle))
                .deployments
                .iter()
                .filter(|(cluster, _)| self.selects(view, hub, cluster))
            {
                unmet.remove(cluster);
                if entry.offline && self.skip_offline {
                    progress.skipped.insert(hub.shown(cluster));
                    continue;
                }
                progress.total += 1;
                if is_seen && entry.is_ready() && !entry.removing {
                    progress.ready += 1;
                } else if is_seen && status.unrendered.has(&entry.cluster) {
                    failures.push(format!("{name} on {}: {}", cluster.name, entry.message));
                } else if is_seen && !entry.removing && !status.rollout.halted.is_empty() {
                    failures.push(format!("the rollout of {name} has halted: {}", status.rollout.halted));
                } else {
                    behind.push(entry.clone());
                }
            }
        }
        for entry in view.last_removals(&repos.iter().map(|repo| Key::of(&**repo)).collect()) {
            if self.selects(view, hub, &hub.cluster(&entry.cluster)) && !(entry.offline && self.skip_offline) {
                progress.total += 1;
                behind.push(entry);
            }
        }
        waits.extend(
            unmet
                .first()
                .filter(|_| is_read)
                .map(|cluster| format!("{} gets none of these bundles", hub.shown(cluster))),
        );
        let worst = behind.iter().min_by_key(|entry| (entry.held.is_some(), entry.severity())).map(|entry| {
            let state = if entry.offline {
                "offline"
            } else if entry.removing {
                "to be removed"
            } else {
                &entry.state
            };
            format!("{} on {} is {state}: {}", entry.bundle, entry.cluster, entry.message)
                .trim_end_matches([':', ' '])
                .to_owned()
        });
        let nothing = (progress.total == 0).then(|| "no deployment matches so far".to_owned());
        (progress.result, progress.message) =
            match (failures.into_iter().next(), waits.into_iter().chain(worst).chain(nothing).next()) {
                (Some(failure), _) => (Outcome::Failed, failure),
                (None, Some(wait)) => (Outcome::TimedOut, wait),
                (None, None) => (Outcome::Ready, String::new()),
            };
        Ok(progress)
    }
}
