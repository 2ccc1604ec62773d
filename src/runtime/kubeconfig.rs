//! The kubeconfigs that Tidegate hands out: one server, one namespace and one token, all inline.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::PostParams;
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tidegate_model::base::{object, yaml};
use tidegate_model::{ApiError, Diagnostic};

use crate::connect;

/// A member that is switched off for this long must still reconnect by itself, so its renewal token must outlast it.
pub const LONG_ABSENCE: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// The hub's address and a token for one of its namespaces. Unlike a kubeconfig in general, it runs no program and
/// reads no file.
#[derive(Clone, PartialEq)]
pub struct Access {
    /// The `cluster` entry of a kubeconfig.
    server: Value,
    pub namespace: String,
    pub token: String,
}

impl Access {
    /// Access to the server of `config`, at `url` if that is how others reach it.
    pub fn new(config: &Config, url: Option<&str>, namespace: String, token: String) -> Self {
        let own_url = config.cluster_url.to_string();
        let mut server = json!({"server": url.unwrap_or(own_url.trim_end_matches('/'))});
        if let Some(certificates) = &config.root_cert {
            server["certificate-authority-data"] =
                BASE64_STANDARD.encode(certificates.iter().map(|der| pem(der)).collect::<String>()).into();
        }
        if config.accept_invalid_certs {
            server["insecure-skip-tls-verify"] = true.into();
        }
        if let Some(name) = &config.tls_server_name {
            server["tls-server-name"] = name.as_str().into();
        }
        Self { server, namespace, token }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let file = yaml::read(bytes)?.into_iter().next().ok_or("it is empty")?.value;
        let required = |pointer| match object::text(&file, pointer) {
            "" => {
                Err("it is not what `tidegate cluster add` prints: a kubeconfig with a server, a namespace and a token")
            }
            text => Ok(text.to_owned()),
        };
        required("/clusters/0/cluster/server")?;
        Ok(Self {
            server: file["clusters"][0]["cluster"].clone(),
            namespace: required("/contexts/0/context/namespace")?,
            token: required("/users/0/user/token")?,
        })
    }

    /// Replaces the certificate authority, if one is given in PEM.
    pub fn trusting(mut self, authority: Option<&str>) -> Self {
        if let Some(authority) = authority {
            self.server = json!({"server": self.server["server"], "certificate-authority-data": BASE64_STANDARD.encode(authority)});
        }
        self
    }

    pub fn into_namespace(self, namespace: &str, token: String) -> Self {
        Self { namespace: namespace.into(), token, ..self }
    }

    pub fn with_token(&self, token: String) -> Self {
        Self { token, ..self.clone() }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "hub",
            "clusters": [{"name": "hub", "cluster": self.server}],
            "users": [{"name": "agent", "user": {"token": self.token}}],
            "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "agent", "namespace": self.namespace}}],
        })
    }

    pub fn to_yaml(&self) -> String {
        yaml::write(&self.to_json()).expect("a kubeconfig is YAML")
    }

    pub fn config(&self) -> Result<Config, Diagnostic> {
        connect::config_from(self.to_json())
    }

    pub async fn client(&self) -> Result<Client, Diagnostic> {
        connect::client(self.config()?)
    }
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

/// A token for a service account, and its lifetime, which the server may have shortened.
pub async fn request_token(
    client: &Client,
    namespace: &str,
    account: &str,
    lifetime: Duration,
) -> Result<(String, Duration), ApiError> {
    let seconds = lifetime.as_secs().try_into().unwrap_or(i64::MAX);
    let spec = TokenRequestSpec { expiration_seconds: Some(seconds), ..Default::default() };
    let request = TokenRequest { spec, ..TokenRequest::default() };
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), namespace);
    let granted = json!(accounts.create_token_request(account, &PostParams::default(), &request).await?);
    let token =
        granted["status"]["token"].as_str().ok_or_else(|| ApiError::NoAnswer("the server sent no token".into()))?;
    Ok((token.to_owned(), granted["spec"]["expirationSeconds"].as_u64().map_or(lifetime, Duration::from_secs)))
}
