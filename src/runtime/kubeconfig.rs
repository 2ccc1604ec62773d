//! The kubeconfigs that Tidegate hands out: one server, one namespace and one token, all inline.

use std::time::Duration;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::PostParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

/// A member that is switched off for this long must come back by itself.
pub const LONG_ABSENCE: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// A way into one namespace of the hub. It is data: unlike any kubeconfig, it runs no program and reads no file.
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
        let mut server = json!({"server": url.map_or_else(|| config.cluster_url.to_string().trim_end_matches('/').into(), str::to_owned)});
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

    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let file = tidegate_model::base::yaml::read(bytes)?.into_iter().next().context("it is empty")?.value;
        let text = |pointer| {
            Some(tidegate_model::base::object::text(&file, pointer).to_owned()).filter(|text| !text.is_empty())
        };
        let mend = "it is not what `tidegate cluster add` prints: a kubeconfig with a server, a namespace and a token";
        text("/clusters/0/cluster/server").context(mend)?;
        Ok(Self {
            server: file["clusters"][0]["cluster"].clone(),
            namespace: text("/contexts/0/context/namespace").context(mend)?,
            token: text("/users/0/user/token").context(mend)?,
        })
    }

    /// With another authority, in PEM, if one is given.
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
        tidegate_model::base::yaml::write(&self.to_json()).expect("a kubeconfig is YAML")
    }

    pub async fn config(&self) -> anyhow::Result<Config> {
        let kubeconfig: Kubeconfig = serde_json::from_value(self.to_json())?;
        Ok(Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)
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
) -> anyhow::Result<(String, Duration)> {
    let spec = TokenRequestSpec { expiration_seconds: Some(lifetime.as_secs().try_into()?), ..Default::default() };
    let request = TokenRequest { spec, ..TokenRequest::default() };
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), namespace);
    let granted = json!(accounts.create_token_request(account, &PostParams::default(), &request).await?);
    let token = granted["status"]["token"].as_str().context("the server sent no token")?;
    Ok((token.to_owned(), granted["spec"]["expirationSeconds"].as_u64().map_or(lifetime, Duration::from_secs)))
}
