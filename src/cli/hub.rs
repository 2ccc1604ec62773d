//! The global flags that pick the hub, and the namespace on it.

use std::path::PathBuf;

use kube::Client;
use tidegate_model::Key;
use tidegate_model::base::{names, syntax};
use tidegate_model::source::{Source, SourceObject};
use tidegate_runtime::connect::{Connection, code};
use tidegate_runtime::hub::read;

#[derive(clap::Args)]
#[command(next_help_heading = "Hub")]
pub struct HubFlags {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context. `status` and `wait` take several, one for each hub [default: its current one]
    #[arg(long = "context", global = true, value_name = "NAME")]
    contexts: Vec<String>,
    /// The namespace on the hub
    #[arg(short, long, global = true, default_value = names::DEFAULT_WORKSPACE, value_parser = syntax::dns_label_flag)]
    namespace: String,
}

/// Where on which hub a command works.
pub struct Hub {
    pub connection: Connection,
    pub namespace: String,
}

impl HubFlags {
    /// At least one, and each context once. Commas separate contexts, unless one has them in its name.
    pub fn hubs(&self) -> Vec<Hub> {
        let hub = |context: Option<&str>| Hub {
            connection: Connection { kubeconfig: self.kubeconfig.clone(), context: context.map(Into::into) },
            namespace: self.namespace.clone(),
        };
        let mut names = Vec::new();
        for written in &self.contexts {
            let is_one = !written.contains(',') || hub(Some(written)).connection.load_config().is_ok();
            for name in if is_one { vec![written.as_str()] } else { written.split(',').map(str::trim).collect() } {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        if names.is_empty() { vec![hub(None)] } else { names.into_iter().map(|name| hub(Some(name))).collect() }
    }
}

impl Hub {
    /// Empty for the kubeconfig's current context.
    pub fn context(&self) -> &str {
        self.connection.context.as_deref().unwrap_or_default()
    }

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
