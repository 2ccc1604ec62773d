//! Makes the hub's Bundles match a scan of their source. The rules are in [`tidegate_plan::publish`].

mod execute;
mod observe;
mod report;

use k8s_openapi::jiff::Timestamp;
use kube::Client;
pub use report::{Published, WriteResult};
use tidegate_api::Bundle;
use tidegate_model::source::{Scan, Source};
use tidegate_plan::publish::{PublishError, plan};

use self::execute::{Executor, Progress};

/// Of the Bundles whose folders are gone, only those that pass `may_retire` can be retired.
///
/// Fails only if the hub does. A single Bundle that cannot be written is one of the errors in the result.
pub async fn publish(
    client: &Client,
    source: &Source,
    scan: &Scan,
    may_retire: impl Fn(&Bundle) -> bool,
) -> Result<Published, PublishError> {
    let now = Timestamp::now();
    let state = observe::source(client, source, scan, may_retire).await?;
    let mut executor = Executor::new(client, state);
    loop {
        let steps = plan(scan, &executor.state, now);
        if executor.run(steps).await? == Progress::Done {
            return Ok(executor.published);
        }
    }
}
