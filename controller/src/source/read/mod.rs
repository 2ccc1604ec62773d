//! Reads each kind of source into a scan. All that follows a scan is the same for every kind.

mod artifact;
mod chart;
mod files;
mod git;
mod reader;

pub use reader::{Goal, Reader};
use tidegate_fetch::artifacts::is_artifact;
use tidegate_model::source::SourceObject;

use super::outcome::Outcome;
pub use reader::Poll;

/// Gets from the hub what the reader needs, such as credentials.
pub async fn prepare(poll: &Poll<'_>) -> Result<Box<dyn Reader>, Box<Outcome>> {
    Ok(match poll.object {
        SourceObject::GitRepo(repo) if is_artifact(&repo.spec.repo) => Box::new(artifact::prepare(poll, repo).await?),
        SourceObject::GitRepo(repo) => Box::new(git::prepare(poll, repo).await?),
        SourceObject::HelmOp(helmop) => Box::new(chart::prepare(poll, helmop).await?),
    })
}
