//! Makes a client for a cluster, which it finds as kubectl does, and waits for an API server at start-up.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use kube::config::{Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tidegate_model::base::versions;
use tidegate_model::{ApiError, BoxError, Diagnostic, describe};

use crate::Backoff;

/// How often in a row a 401 or 403 is retried. An API server that is starting has not loaded its RBAC rules yet.
const DENIALS_RETRIED: u32 = 5;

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
    /// Tries `--kubeconfig`, then `$KUBECONFIG` or `~/.kube/config`, and then the pod's service account.
    pub fn load_config(&self) -> Result<Config, Diagnostic> {
        let no_cluster = |error: KubeconfigError| {
            Diagnostic::new(format!("cannot tell which cluster to use; set KUBECONFIG or pass --kubeconfig ({error})"))
        };
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path)
                .map_err(|error| format!("cannot read {}: {}", path.display(), describe(&error)))?,
            None => match Kubeconfig::read() {
                Ok(kubeconfig) => kubeconfig,
                Err(error) if self.context.is_none() && std::env::var_os("KUBECONFIG").is_none() => {
                    return Config::incluster().map_err(|_| no_cluster(error));
                }
                Err(error) => return Err(no_cluster(error)),
            },
        };
        super::config::of(kubeconfig, self.context.clone()).map_err(unusable)
    }

    pub async fn client(&self) -> Result<Client, Diagnostic> {
        client(self.load_config()?)
    }
}

pub fn client(config: Config) -> Result<Client, Diagnostic> {
    super::transport::client(config).map_err(|error| match describe(&*error).contains("UnsupportedCertVersion") {
        true => unusable(
            "its client certificate is X.509 version 1, as MicroK8s issues them; use one of version 3, or a token \
             from `kubectl create token`",
        ),
        false => unusable(error),
    })
}

/// The configuration in a kubeconfig that is given as JSON.
pub fn config_from(kubeconfig: serde_json::Value) -> Result<Config, Diagnostic> {
    let kubeconfig = serde_json::from_value(kubeconfig).map_err(unusable)?;
    super::config::of(kubeconfig, None).map_err(unusable)
}

/// Holds the cause as text, so that it is not mistaken for a failed API call.
pub fn unusable(cause: impl Into<BoxError>) -> Diagnostic {
    Diagnostic::new(format!("cannot use the kubeconfig: {}", describe(&*cause.into())))
}

/// Repeats `attempt` for as long as it fails with a transient [`ApiError`]. `server` is for the log.
pub async fn until_answered<T, E: Error + 'static>(
    server: &str,
    mut attempt: impl AsyncFnMut() -> Result<T, E>,
) -> Result<T, E> {
    let mut backoff = Backoff::default();
    let mut denials = 0;
    loop {
        let error = match attempt().await {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        match ApiError::find(&error) {
            Some(cause) if cause.is_transient() => denials = 0,
            Some(cause) if matches!(cause.code(), Some(401 | 403)) && denials < DENIALS_RETRIED => denials += 1,
            _ => return Err(error),
        }
        tracing::warn!("waiting for {server}: {}", describe(&error));
        tokio::time::sleep(backoff.next(Duration::from_secs(5))).await;
    }
}

/// For a daemon's start. It goes on all the same, so that what the cluster already runs is still looked after.
pub async fn warn_if_unsupported(client: &Client) {
    if let Ok(Err(error)) = client.apiserver_version().await.map(|it| versions::check_kubernetes(&it.git_version)) {
        tracing::error!("{error}");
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
