//! The global flags that pick the hub, and the namespace on it.

use tidegate_model::Key;
use tidegate_model::base::{names, syntax};
use tidegate_runtime::connect::Connection;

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

    /// The reverse of [`Self::cluster`]: the shortest name of a Cluster.
    pub fn shown(&self, cluster: &Key) -> String {
        if cluster.namespace == self.namespace { cluster.name.clone() } else { cluster.to_string() }
    }
}
