//! Makes the hub's Bundles match a scan of their source. The rules are in [`tidegate_plan::publish`].

mod execute;
mod report;

use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
pub use report::{Published, WriteResult};
use tidegate_api::Bundle;
use tidegate_model::ApiError;
use tidegate_model::source::{Scan, Source};
use tidegate_plan::publish::{SourceState, changed_objects, plan};

use self::execute::{Executor, Progress};
use super::read::{self, ReadError};

/// The source's Bundles as the API server has them now.
pub async fn read_state(client: &Client, source: &Source) -> Result<SourceState, ApiError> {
    let bundles = read::bundles(client, source).await?;
    Ok(SourceState::new(source.clone(), bundles.into_iter().map(Into::into)))
}

/// `state` must include the writes of the last run.
///
/// Fails only if the hub does. A single Bundle that cannot be written is one of the errors in the result.
pub async fn publish(client: &Client, mut state: SourceState, scan: &Scan) -> Result<Published, ApiError> {
    let now = Timestamp::now();
    observe(client, &mut state, scan).await?;
    let mut executor = Executor::new(client, state);
    loop {
        let steps = plan(scan, &executor.state, now);
        if executor.run(steps).await? == Progress::Done {
            return Ok(executor.published);
        }
    }
}

/// Reads the rest of what the planner needs.
async fn observe(client: &Client, state: &mut SourceState, scan: &Scan) -> Result<(), ApiError> {
    let api = Api::<Bundle>::namespaced(client.clone(), &state.source.key().namespace);
    for name in scan.bundles.iter().map(ResourceExt::name_any) {
        if !state.bundles.contains_key(&name)
            && let Some(other) = api.get_metadata_opt(&name).await?
        {
            state.others.insert(name, other.metadata);
        }
    }
    let changed = changed_objects(scan, state).into_iter().filter_map(|change| change.old);
    let without_files: Vec<Bundle> = changed.filter(|old| old.spec.resources.is_empty()).cloned().collect();
    for mut old in without_files {
        match read::whole_spec(client, &old).await {
            Ok(spec) => old.spec.resources = spec.resources,
            Err(ReadError::Api { source, .. }) if source.is_transient() => return Err(source),
            // The hub still finds a move that keeps the object's name.
            Err(_) => continue,
        }
        state.bundles.insert(old.name_any(), old.into());
    }
    Ok(())
}
