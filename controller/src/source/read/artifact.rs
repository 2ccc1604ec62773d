//! Reads a GitRepo that is an artifact in an OCI registry. The start of its digest is its commit.

use std::sync::Arc;

use tidegate_api::{GitRepo, Signature};
use tidegate_fetch::artifacts::{Artifact, Head, Remote};
use tidegate_fetch::charts::{self, Access, Fetcher};
use tidegate_fetch::git::Mirrors;
use tidegate_model::base::syntax;
use tidegate_signature::Refusal;

use super::files::Scanner;
use super::reader::{Goal, Poll, Reader};
use crate::source::credentials;
use crate::source::outcome::{Outcome, Scanned};
use crate::source::verify::Verifier;

pub struct Registry {
    access: Access,
    scanner: Scanner,
    verifier: Option<Arc<Verifier>>,
    /// The tag that was read last.
    running: String,
    /// That of the newest kept revision. While it passes, the registry is not asked for it again.
    signature: Option<Signature>,
    earlier_commits: Vec<String>,
}

pub async fn prepare(poll: &Poll<'_>, repo: &GitRepo) -> Result<Registry, Box<Outcome>> {
    let access = credentials::for_registry(&poll.hub.client, repo).await;
    let revisions = poll.hub.caches.revisions_of(&poll.object.key());
    let kept = revisions.head().map(|head| &head.spec);
    Ok(Registry {
        access: poll.limited(access.map_err(|error| Outcome::NoCredentials(error.to_string()))?),
        scanner: Scanner::new(poll, repo).await?,
        verifier: poll.verifier.clone(),
        running: match &poll.last.package_version {
            // A restore from a backup may have left out the status.
            unknown if unknown.is_empty() => kept.map(|kept| kept.version.clone()).unwrap_or_default(),
            known => known.clone(),
        },
        signature: kept.and_then(|kept| kept.signature.clone()),
        earlier_commits: poll.earlier_commits(),
    })
}

impl Reader for Registry {
    fn secret_versions(&self) -> Vec<String> {
        self.scanner.secret_versions.clone()
    }

    fn read(self: Box<Self>, goal: &Goal, _: &mut Mirrors, charts: &Fetcher) -> Result<Scanned, Box<Outcome>> {
        let failed = |head, error: charts::Error| Outcome::FetchFailed { head, message: error.message };
        let spec = &self.scanner.request.spec;
        let remote = Remote::new(&spec.repo, &spec.revision).and_then(|remote| match goal {
            Goal::Hotfix(named) => remote.at(named),
            Goal::Head { .. } => Ok(remote),
        });
        let remote = remote.map_err(|error| failed(None, error))?;
        let Head { digest, version } =
            remote.resolve(&self.access, &self.running).map_err(|error| failed(None, error))?;
        let commit = syntax::commit_of_digest(&digest);
        let failed = |error| failed(Some(commit.clone()), error);

        let subject = format!("the artifact {version}{}{digest:.19}", if version.is_empty() { "" } else { "@" });
        let (signature, signer) = match self.verify(&remote, &digest).map_err(failed)? {
            Ok(signed) => {
                signed.map(|(signature, signer)| (signature, format!("{subject} is signed by {signer}"))).unzip()
            }
            Err(refusal) => return Err(Outcome::Unverified { head: commit, subject, refusal }.into()),
        };
        if goal.is_current(&commit) && version == self.running {
            return Err(Outcome::Unchanged { head: commit, signer }.into());
        }

        let Artifact { tree, commit: made_from } = remote.pull(&self.access, &digest).map_err(failed)?;
        let (mut scan, folders) = self.scanner.scan(goal, &tree, &commit, charts);
        // So a pipeline can wait for the git commit from which it has pushed the artifact.
        scan.ancestors.extend(made_from.clone());
        if matches!(goal, Goal::Head { .. }) {
            scan.ancestors
                .extend(self.earlier_commits.into_iter().filter(|it| *it != commit && Some(it) != made_from.as_ref()));
        }
        scan.made_from = made_from;
        scan.version = version;
        scan.digest = digest;
        scan.signature = signature;
        Ok(Scanned { commit, scan, folders, signer, fetch_error: None })
    }
}

/// A signature that passes, and its signer. `None` if the GitRepo asks for none.
type Verdict = Result<Option<(Signature, String)>, Refusal>;

impl Registry {
    fn verify(&self, remote: &Remote, digest: &str) -> Result<Verdict, charts::Error> {
        let Some(verifier) = &self.verifier else { return Ok(Ok(None)) };
        let check = |signature: Signature| verifier.check(Some(&signature)).map(|signer| Some((signature, signer)));
        if let Some(passed @ Ok(_)) = self.signature.clone().filter(|kept| kept.artifact == digest).map(check) {
            return Ok(passed);
        }
        let verdicts = remote.signatures(&self.access, digest)?.into_iter().map(check);
        let best = verdicts.min_by_key(|verdict| (verdict.is_err(), *verdict == Err(Refusal::Unsigned)));
        Ok(best.unwrap_or_else(|| verifier.check(None).map(|_| None)))
    }
}
