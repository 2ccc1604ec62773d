//! What the operator, and not a repository, decides about rendering.

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Settings {
    /// Let kustomizations fetch bases and files from URLs
    #[arg(long)]
    pub allow_remote_bases: bool,
}
