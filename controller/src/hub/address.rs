//! How members reach the hub's API server.

use std::path::PathBuf;

use kube::Config;
use tidegate_model::Diagnostic;
use tidegate_model::base::syntax;
use tidegate_runtime::kubeconfig::Access;

#[derive(clap::Args)]
#[command(next_help_heading = "Joining")]
#[group(id = "address")]
pub struct Settings {
    /// The hub's address as members reach it [default: the one in the kubeconfig]
    #[arg(long, value_name = "URL", value_parser = syntax::server_url)]
    hub_url: Option<String>,
    /// The authority of the certificate at that address, in PEM [default: the one in the kubeconfig]
    #[arg(long, value_name = "FILE")]
    hub_ca_file: Option<PathBuf>,
}

pub struct Address {
    own: Config,
    url: Option<String>,
    authority: Option<String>,
}

impl Address {
    pub fn new(settings: &Settings, own: Config) -> Result<Self, Diagnostic> {
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path)
                .map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))
        };
        Ok(Self { own, url: settings.hub_url.clone(), authority: settings.hub_ca_file.as_ref().map(read).transpose()? })
    }

    /// A kubeconfig that lacks only its namespace and token. `url` and `authority` are those of one member.
    pub fn get(&self, url: Option<String>, authority: Option<String>) -> Result<Access, Diagnostic> {
        let url = url
            .map(|url| syntax::server_url(&url))
            .transpose()
            .map_err(|error| Diagnostic::new(format!("apiServerURL: {error}")))?;
        let url = url.or(self.url.clone());
        let is_internal = std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| {
            self.own.cluster_url.host().is_some_and(|own| own.trim_matches(['[', ']']) == host || own.ends_with(".svc"))
        });
        if url.is_none() && is_internal {
            return Err("the controller does not know how members reach the hub; set hub.url in its chart".into());
        }
        let access = Access::new(&self.own, url.as_deref(), String::new(), String::new());
        Ok(access.trusting(authority.or(self.authority.clone()).as_deref()))
    }
}
