//! Reads what is stored beside a Bundle or a deployment.

use anyhow::Context;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use tidegate_api::Content;
use tidegate_model::base::limits;
use tidegate_model::stored::{Payload, chunk_name, values};

/// The payload in a Content and its chunks, verified.
pub async fn payload(client: &Client, name: &str) -> anyhow::Result<Payload> {
    let api = Api::<Content>::all(client.clone());
    let get = async |name: &str| {
        let content = api.get_opt(name).await.context("cannot get the Content from the hub")?;
        anyhow::Ok(content.context("the Content is missing on the hub")?.spec)
    };
    let first = get(name).await?;
    let mut packed = first.content.0;
    for index in 1..=usize::try_from(first.chunks)?.min(limits::PAYLOAD_BYTES / limits::CHUNK_BYTES + 1) {
        packed.extend(get(&chunk_name(name, index)).await?.content.0);
    }
    Ok(tokio::task::spawn_blocking(move || Payload::open(&packed, &first.sha256sum)).await??)
}

/// The values Secret of this hash. Absent values are an error, and never empty ones.
pub async fn values(client: &Client, namespace: &str, hash: &str) -> anyhow::Result<Secret> {
    let name = values::secret_name(hash);
    let secret = Api::namespaced(client.clone(), namespace)
        .get_opt(&name)
        .await
        .context("cannot get the values from the hub")?;
    secret.with_context(|| format!("the Secret {name}, which holds the values, is missing on the hub"))
}
