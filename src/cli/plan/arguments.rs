//! The flags of `tidegate plan`.

use std::path::PathBuf;

use crate::cli::offline::Repository;

#[derive(clap::Args)]
pub struct Arguments {
    /// The revision to compare the working tree with, such as origin/main
    #[arg(long, value_name = "REV", required_unless_present = "relabel")]
    pub base: Option<String>,
    /// Show what a label on a Cluster would change; KEY- takes one off. Can be repeated. With no --base, it is for the
    /// hub's Bundles
    #[arg(long, num_args = 2, value_names = ["CLUSTER", "KEY=VALUE"])]
    pub relabel: Vec<String>,
    /// In place of a hub: `kubectl get -o yaml` of Clusters, and optionally groups, Schedules and GitRepos
    #[arg(long, value_name = "FILE")]
    pub clusters: Option<PathBuf>,
    /// The GitRepos that deploy this checkout; can be repeated [default: those with the URL of one of its remotes]
    #[arg(long = "gitrepo", value_name = "NAME")]
    pub gitrepos: Vec<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    pub output: Format,
    #[command(flatten)]
    pub repository: Repository,
}

impl Arguments {
    pub fn base(&self) -> &str {
        self.base.as_deref().unwrap_or("HEAD")
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// For a comment on a pull request
    Markdown,
}
