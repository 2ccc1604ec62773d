//! The global flags that pick the hub, and the namespace on it.

use kube::Client;
use tidegate_model::Key;
use tidegate_model::base::{names, syntax};
use tidegate_model::source::{Source, SourceObject};
use tidegate_runtime::connect::{Connection, code};
use tidegate_runtime::hub::read;

/// Where on which hub a command works.
#[derive(clap::Args)]
#[command(next_help_heading = "Hub")]
pub struct Hub {
    #[command(flatten)]
    pub connection: Connection,
    /// The namespace on the hub
    #[arg(short, long, global = true, default_value = names::DEFAULT_WORKSPACE, value_parser = syntax::dns_label_flag)]
    pub namespace: String,
}

impl Hub {
    /// The key of a Cluster that is given as NAME or NAMESPACE/NAME.
    pub fn cluster(&self, name: &str) -> Key {
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, name));
        Key::new(namespace, name)
    }

    /// The GitRepo or else the HelmOp that a user means by a name. Whoever may not read it is taken to mean a GitRepo.
    pub async fn source(&self, client: &Client, name: &str) -> (Source, Option<SourceObject>) {
        let named = Key::new(&self.namespace, name);
        for source in Source::candidates(&named) {
            if let Ok(Some(object)) = read::source_object(client, &source).await {
                return (source, Some(object));
            }
        }
        (Source::GitRepo(named), None)
    }

    /// The reverse of [`Self::cluster`]: the shortest name of a Cluster.
    pub fn shown(&self, cluster: &Key) -> String {
        if cluster.namespace == self.namespace { cluster.name.clone() } else { cluster.to_string() }
    }
}

/// Whether a list has failed only because the role, or the hub, is from before there were HelmOps.
pub fn hides_helmops<T>(kind: &str, listed: &kube::Result<T>) -> bool {
    kind == "HelmOp" && listed.as_ref().is_err_and(|error| matches!(code(error), Some(403 | 404)))
}
