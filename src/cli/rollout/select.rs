//! The flags that pick Bundles for a rollout command, and the reading of those Bundles.

use anyhow::{bail, ensure};
use kube::{Api, Client, ResourceExt};
use tidegate_api::Bundle;
use tidegate_model::Key;
use tidegate_model::source::Source;
use tidegate_runtime::hub::read;

use super::decide::{commit_of, rollout_of};
use crate::cli::output::ReportFormat;

#[derive(clap::Args)]
pub struct Selection {
    /// The Bundle, or with --gitrepo the GitRepo
    #[arg(value_name = "BUNDLE")]
    name: String,
    /// Act on all the Bundles of a GitRepo
    #[arg(long)]
    gitrepo: bool,
    /// Only if this is the current revision, or the start of its commit
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    pub output: ReportFormat,
}

impl Selection {
    /// At least one Bundle, each with a status that is up to date and at the revision that was asked for.
    pub async fn bundles(&self, client: &Client, namespace: &str) -> anyhow::Result<Vec<Bundle>> {
        let name = &self.name;
        let gitrepo = Source::GitRepo(Key::new(namespace, name));
        let bundles = if self.gitrepo {
            read::bundles(client, &gitrepo).await?
        } else {
            Vec::from_iter(Api::namespaced(client.clone(), namespace).get_opt(name).await?)
        };
        if bundles.is_empty() {
            let is_gitrepo = !self.gitrepo && read::bundles(client, &gitrepo).await.is_ok_and(|all| !all.is_empty());
            let advice =
                if is_gitrepo { "for those of that GitRepo, pass --gitrepo" } else { "`tidegate status` lists them" };
            let relation = if self.gitrepo { "of the GitRepo" } else { "called" };
            bail!("{namespace} has no Bundle {relation} {name}; {advice}");
        }
        bundles.iter().try_for_each(|bundle| self.check(bundle))?;
        Ok(bundles)
    }

    fn check(&self, bundle: &Bundle) -> anyhow::Result<()> {
        let name = bundle.name_any();
        let is_observed =
            bundle.status.as_ref().is_some_and(|status| Some(status.observed_generation) == bundle.metadata.generation);
        ensure!(is_observed, "the controller has not seen the latest change to {name}; try again");
        if let Some(expected) = &self.revision {
            let rollout = rollout_of(bundle);
            let commit = commit_of(&rollout);
            let matches = *expected == rollout.revision || (expected.len() >= 7 && commit.starts_with(expected));
            ensure!(matches, "{name} is at the revision {} of the commit {commit}", rollout.revision);
        }
        Ok(())
    }
}
