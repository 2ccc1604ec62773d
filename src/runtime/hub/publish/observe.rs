//! Reads from the hub what the publisher's planner needs.

use kube::{Api, Client, ResourceExt};
use tidegate_api::Bundle;
use tidegate_model::error::ApiError;
use tidegate_model::source::{Scan, Source};
use tidegate_plan::publish::SourceState;

use crate::hub::read;

/// Asks the API server and not a cache, which could lack the writes of the last run.
pub async fn source(
    client: &Client,
    source: &Source,
    scan: &Scan,
    may_retire: impl Fn(&Bundle) -> bool,
) -> Result<SourceState, ApiError> {
    let bundles = read::bundles(client, source).await?;
    let protected = bundles.iter().filter(|bundle| !may_retire(bundle)).map(ResourceExt::name_any).collect();
    let by_name = bundles.into_iter().map(|bundle| (bundle.name_any(), bundle)).collect();
    let mut state = SourceState { protected, ..SourceState::new(source.clone(), by_name) };

    let api = Api::<Bundle>::namespaced(client.clone(), &source.key().namespace);
    for name in scan.bundles.iter().map(ResourceExt::name_any) {
        if !state.bundles.contains_key(&name)
            && let Some(other) = api.get_metadata_opt(&name).await?
        {
            state.others.insert(name, other.metadata);
        }
    }
    Ok(state)
}
