//! Finds a cluster as kubectl does, and explains why a call to it failed.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tidegate_model::error::{ApiError, describe};

use crate::Backoff;

/// The flags that pick a cluster.
#[derive(Clone, Debug, clap::Args)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

impl Connection {
    pub async fn config(&self) -> anyhow::Result<Config> {
        let mend = "cannot tell which cluster to use; set KUBECONFIG or pass --kubeconfig";
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path).with_context(|| format!("cannot read {}", path.display()))?,
            None => match (Kubeconfig::read(), &self.context) {
                (Ok(kubeconfig), _) => kubeconfig,
                (Err(error), None) if std::env::var_os("KUBECONFIG").is_none() => {
                    return Config::incluster().map_err(|_| anyhow::anyhow!("{mend} ({error})"));
                }
                (Err(error), _) => anyhow::bail!("{mend} ({error})"),
            },
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.context("cannot use the kubeconfig")
    }

    pub async fn client(&self) -> anyhow::Result<Client> {
        client(self.config().await?)
    }
}

pub fn client(config: Config) -> anyhow::Result<Client> {
    super::transport::client(config).context("cannot use the kubeconfig")
}

/// Whether an API server was out of reach or out of sorts, so that trying again may help.
pub fn is_transient(error: &anyhow::Error) -> bool {
    let from_client = error.downcast_ref::<kube::Error>().map(ApiError::from);
    from_client.as_ref().or(error.downcast_ref()).is_some_and(ApiError::is_transient)
}

/// Tries until `server` answers. A refusal is final once it repeats: a server that is starting knows nobody's rights.
pub async fn patiently<T>(server: &str, mut attempt: impl AsyncFnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let (mut backoff, mut refusals) = (Backoff::default(), 0);
    loop {
        let error = match attempt().await {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        let is_refusal = matches!(error.downcast_ref().and_then(code), Some(401 | 403));
        refusals = if is_refusal { refusals + 1 } else { 0 };
        if !is_transient(&error) && !(1..=5).contains(&refusals) {
            return Err(error);
        }
        tracing::warn!("waiting for {server}: {}", describe(&*error));
        tokio::time::sleep(backoff.next(Duration::from_secs(5))).await;
    }
}

/// The HTTP status with which the API server refused a call, if it answered at all.
pub fn code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// `None` in place of a 404.
pub fn found<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(error) if code(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}
