//! The flags that pick Bundles for a rollout command, and the reading of those Bundles.

use anyhow::{bail, ensure};
use kube::{Api, Client, ResourceExt};
use tidegate_api::{Bundle, HistoryEntry};
use tidegate_model::Key;
use tidegate_model::source::Source;
use tidegate_runtime::hub::read;

use super::decide::{Change, commit_of, rollout_of};
use super::in_stage;
use crate::cli::Hub;
use crate::cli::output::{self, ReportFormat};

#[derive(clap::Args)]
pub struct Selection {
    /// The Bundle, or with --gitrepo the GitRepo or the HelmOp
    #[arg(value_name = "BUNDLE")]
    pub name: String,
    /// Act on all the Bundles of a GitRepo, or on a whole version of a HelmOp
    #[arg(long, visible_alias = "helmop")]
    pub gitrepo: bool,
    /// Only in this stage of the GitRepo
    #[arg(long, value_name = "NAME")]
    pub stage: Option<String>,
    /// Only the Bundles whose current revision is this, or came with the commit that starts so
    #[arg(long, value_name = "REVISION")]
    pub revision: Option<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    pub output: ReportFormat,
}

impl Selection {
    /// At least one Bundle, each with a status that is up to date and at the revision that was asked for.
    pub async fn bundles(&self, client: &Client, hub: &Hub) -> anyhow::Result<Vec<Bundle>> {
        let changed = self.bundles_ever_changed(client, hub).await?;
        let (current, moved_on): (Vec<_>, Vec<_>) = changed.into_iter().partition(|bundle| self.is_current(bundle));
        let moved_on: Vec<String> = moved_on.iter().map(position_of).collect();
        ensure!(!current.is_empty(), "{}", moved_on.join("; "));
        moved_on.iter().for_each(|position| output::note(format_args!("note: {position}, and is left out")));
        Ok(current)
    }

    /// The GitRepo that it names, or whose Bundle it names, if that has stages.
    pub async fn staged_repo(&self, client: &Client, hub: &Hub) -> Option<Key> {
        // Whoever may not read the source can still steer the Bundles of one that has none.
        let object = if self.gitrepo {
            hub.source(client, &self.name).await.1?
        } else {
            let bundle = Api::<Bundle>::namespaced(client.clone(), &hub.namespace).get(&self.name).await.ok()?;
            read::source_object(client, &Source::of_bundle(&bundle)?).await.ok()??
        };
        (!object.stages().is_empty()).then(|| object.key())
    }

    /// At least one Bundle, each with a status that is up to date and has the revision in its history. One with stages
    /// comes once for each.
    pub async fn bundles_ever_changed(&self, client: &Client, hub: &Hub) -> anyhow::Result<Vec<Bundle>> {
        let name = &self.name;
        let namespace = &hub.namespace;
        let source = async || read::bundles(client, &hub.source(client, name).await.0).await;
        let bundles = if self.gitrepo {
            source().await?
        } else {
            Vec::from_iter(Api::namespaced(client.clone(), namespace).get_opt(name).await?)
        };
        if bundles.is_empty() {
            let is_gitrepo = !self.gitrepo && source().await.is_ok_and(|all| !all.is_empty());
            let advice =
                if is_gitrepo { "for those of that GitRepo, pass --gitrepo" } else { "`tidegate status` lists them" };
            let relation = if self.gitrepo { "of the GitRepo" } else { "called" };
            bail!("{namespace} has no Bundle {relation} {name}; {advice}");
        }
        bundles.iter().try_for_each(check_observed)?;
        let bundles: Vec<Bundle> = bundles.into_iter().flat_map(in_stage::each).collect();
        let is_in_stage = |bundle: &Bundle| {
            self.stage.as_ref().is_none_or(|it| it == in_stage::name(bundle).unwrap_or(tidegate_model::stages::ALL))
        };
        let bundles: Vec<Bundle> = bundles.into_iter().filter(is_in_stage).collect();
        ensure!(!bundles.is_empty(), "{name} has no rollout in that stage; `tidegate stages GITREPO` lists the stages");
        let position = position_of(&bundles[0]);
        let is_changed =
            |bundle: &Bundle| self.revision.is_none() || rollout_of(bundle).history.iter().any(|it| self.names(it));
        let changed: Vec<Bundle> = bundles.into_iter().filter(is_changed).collect();
        ensure!(!changed.is_empty(), "that revision or commit is in the history of no such Bundle; {position}");
        Ok(changed)
    }

    /// What `--revision` names, if it is given.
    pub fn named_change(&self, bundles: &[Bundle]) -> Option<Change> {
        let named = self.revision.as_ref()?;
        let mut entries = bundles.iter().flat_map(|bundle| rollout_of(bundle).history);
        let entry = entries.find(|entry| self.names(entry))?;
        Some(if entry.clusters.is_empty() {
            Change::Commit(entry.commit)
        } else {
            Change::OfClusters(vec![named.clone()])
        })
    }

    /// A change that came from Clusters is named by its revision alone.
    fn names(&self, entry: &HistoryEntry) -> bool {
        self.revision.as_ref().is_none_or(|named| {
            *named == entry.revision
                || (named.len() >= 7 && entry.clusters.is_empty() && entry.commit.starts_with(named))
        })
    }

    /// Whether `--revision` names the Bundle's current revision, or a change from Clusters that came after it.
    fn is_current(&self, bundle: &Bundle) -> bool {
        let history = rollout_of(bundle).history;
        let current = history.iter().position(|entry| entry.clusters.is_empty()).map_or(0, |at| at + 1);
        self.revision.is_none() || history[..current].iter().any(|entry| self.names(entry))
    }
}

fn check_observed(bundle: &Bundle) -> anyhow::Result<()> {
    let is_observed =
        bundle.status.as_ref().is_some_and(|status| Some(status.observed_generation) == bundle.metadata.generation);
    ensure!(is_observed, "the controller has not seen the latest change to {}; try again", bundle.name_any());
    Ok(())
}

fn position_of(bundle: &Bundle) -> String {
    let rollout = rollout_of(bundle);
    format!("{} is at the revision {} of the commit {}", in_stage::label(bundle), rollout.revision, commit_of(&rollout))
}
