//! The flags of `tidegate wait`.

use std::time::Duration;

use tidegate_model::base::syntax;

use crate::cli::output::ReportFormat;

#[derive(Clone, clap::Args)]
pub struct Arguments {
    /// A GitRepo or a HelmOp, or else a Bundle [default: all of the namespace; with --commit, the GitRepos of the branch that comes to it]
    #[arg(value_parser = syntax::short_name_flag)]
    pub(super) name: Option<String>,
    /// The commit, or at least 7 of its digits, or the version of a chart or an artifact. A later one counts, unless it undoes the change [default: whichever the hub has for each cluster]
    #[arg(long, value_parser = syntax::commit_flag)]
    pub(super) commit: Option<String>,
    /// Only on the clusters of this stage. With no --cluster or --label, also until its gate has passed
    #[arg(long, value_name = "NAME")]
    pub(super) stage: Option<String>,
    /// Only on this cluster, as NAME or NAMESPACE/NAME; can be repeated
    #[arg(long = "cluster", value_name = "NAME")]
    pub(super) clusters: Vec<String>,
    /// Only on clusters with this label; can be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = syntax::label_pair)]
    pub(super) labels: Vec<(String, String)>,
    /// Do not wait for clusters that are offline
    #[arg(long)]
    pub(super) skip_offline: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = syntax::duration)]
    pub(super) timeout: Duration,
    /// The format
    #[arg(short, long, default_value = "text")]
    pub(super) output: ReportFormat,
}
