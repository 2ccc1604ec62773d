//! Reads from the hub the Bundles of a source, and the Contents and values Secrets that an object refers to.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{GetParams, ListParams};
use kube::{Api, Client, ResourceExt};
use tidegate_api::{Bundle, BundleSpec, Content, GitRepo, HelmOp};
use tidegate_model::base::limits;
use tidegate_model::source::{Source, SourceObject, folder_of};
use tidegate_model::stored::{Parts, Payload, chunk_name, values};
use tidegate_model::{ApiError, Diagnostic, Key};

use crate::MaybeParsed;
use crate::connect::found;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("cannot get the {what} from the hub")]
    Api { what: &'static str, source: ApiError },
    /// What is stored is missing, damaged, or from a newer release.
    #[error("{0}")]
    Invalid(#[from] Diagnostic),
}

impl ReadError {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Api { source, .. } if source.is_transient())
    }
}

/// The payload in a Content and its chunks, verified by its checksum.
///
/// Every cluster of a rollout asks for the same one, and the API server's cache answers that without reading etcd. The
/// cache may be behind, so only etcd can tell that a Content is missing or damaged.
pub async fn payload(client: &Client, name: &str) -> Result<Payload, ReadError> {
    match payload_with(client, name, &GetParams::any()).await {
        Err(ReadError::Invalid(_)) => payload_with(client, name, &GetParams::default()).await,
        other => other,
    }
}

async fn payload_with(client: &Client, name: &str, params: &GetParams) -> Result<Payload, ReadError> {
    let api = Api::<Content>::all(client.clone());
    let get = async |name: &str| match found(api.get_with(name, params).await) {
        Ok(Some(content)) => Ok(content.spec),
        Ok(None) => Err(ReadError::Invalid("the Content is missing on the hub".into())),
        Err(error) => Err(ReadError::Api { what: "Content", source: error.into() }),
    };
    let first = get(name).await?;
    let mut packed = first.content.0;
    // A count that is wrong shows in the checksum.
    let further_chunks = usize::try_from(first.chunks).unwrap_or(0);
    for index in 1..=further_chunks.min(limits::PAYLOAD_BYTES / limits::CHUNK_BYTES + 1) {
        packed.extend(get(&chunk_name(name, index)).await?.content.0);
    }
    let opened = tokio::task::spawn_blocking(move || Payload::open(&packed, &first.sha256sum)).await;
    Ok(opened.map_err(|panic| Diagnostic::new(panic.to_string()))??)
}

/// The values Secret of this hash. An absent one is an error, and never read as empty values.
pub async fn values(client: &Client, namespace: &str, hash: &str) -> Result<Secret, ReadError> {
    let name = values::secret_name(hash);
    match Api::namespaced(client.clone(), namespace).get_opt(&name).await {
        Ok(Some(secret)) => Ok(secret),
        Ok(None) => {
            Err(Diagnostic::new(format!("the Secret {name}, which holds the values, is missing on the hub")).into())
        }
        Err(error) => Err(ReadError::Api { what: "values", source: error.into() }),
    }
}

/// A Bundle's spec with its files and values.
pub async fn whole_spec(client: &Client, bundle: &Bundle) -> Result<BundleSpec, ReadError> {
    let files = match bundle.spec.contents_id.as_str() {
        "" => None,
        name => Some(payload(client, name).await?),
    };
    let values = match bundle.spec.values_hash.as_str() {
        "" => None,
        hash => Some(values(client, &bundle.namespace().unwrap_or_default(), hash).await?),
    };
    Ok(Parts::join(bundle, files, values.as_ref()).map_err(|error| error.under(folder_of(bundle)))?)
}

/// The Bundles of a source. One that does not parse is left out.
pub async fn bundles(client: &Client, source: &Source) -> kube::Result<Vec<Bundle>> {
    let api = Api::<MaybeParsed<Bundle>>::namespaced(client.clone(), &source.key().namespace);
    let mut page = ListParams::default().labels(&source.selector()).limit(limits::BUNDLE_PAGE);
    let mut all = Vec::new();
    loop {
        let list = api.list(&page).await?;
        let parsed = list.items.into_iter().filter_map(|object| object.parsed().ok());
        // A GitRepo's labels go to its Bundles, and may include a HelmOp's.
        all.extend(parsed.filter(|bundle| source.owns(bundle.labels())));
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(all);
        }
    }
}

/// The GitRepo or the HelmOp of a source, if it exists.
pub async fn source_object(client: &Client, source: &Source) -> kube::Result<Option<SourceObject>> {
    let Key { namespace, name } = source.key();
    Ok(match source {
        Source::GitRepo(_) => Api::<GitRepo>::namespaced(client.clone(), namespace)
            .get_opt(name)
            .await?
            .map(|it| SourceObject::GitRepo(it.into())),
        Source::HelmOp(_) => Api::<HelmOp>::namespaced(client.clone(), namespace)
            .get_opt(name)
            .await?
            .map(|it| SourceObject::HelmOp(it.into())),
        Source::Applied(_) => None,
    })
}
