//! Reads a GitRepo from a git server.

use std::fmt::Display;
use std::sync::Arc;

use tidegate_api::GitRepo;
use tidegate_fetch::Reach;
use tidegate_fetch::charts::Fetcher;
use tidegate_fetch::git::{Address, Commit, GitRef, Mirrors, Origin, Signed, resolve, signed};
use tidegate_model::base::secrets;

use super::files::Scanner;
use super::reader::{Goal, Poll, Reader};
use crate::source::credentials::{self, GitCredentials};
use crate::source::outcome::{Outcome, Scanned};
use crate::source::verify::Verifier;

pub struct Git {
    credentials: GitCredentials,
    reach: Reach,
    scanner: Scanner,
    verifier: Option<Arc<Verifier>>,
}

pub async fn prepare(poll: &Poll<'_>, repo: &GitRepo) -> Result<Git, Box<Outcome>> {
    let scanner = Scanner::new(poll, repo).await?;
    let credentials = credentials::for_git(&poll.hub.client, repo).await;
    let credentials = credentials.map_err(|error| Outcome::NoCredentials(cannot_fetch(&repo.spec.repo, &error)))?;
    Ok(Git { credentials, reach: poll.reach(), scanner, verifier: poll.verifier.clone() })
}

impl Reader for Git {
    fn secret_versions(&self) -> Vec<String> {
        self.scanner.secret_versions.clone()
    }

    fn read(self: Box<Self>, goal: &Goal, mirrors: &mut Mirrors, charts: &Fetcher) -> Result<Scanned, Box<Outcome>> {
        let spec = &self.scanner.request.spec;
        let GitCredentials { auth, ignored_secret } = &self.credentials;
        // Why the default Secret was not used may be the cause.
        let note = ignored_secret.as_ref().map(|reason| format!("; {reason}")).unwrap_or_default();
        let failed = |head, error| Outcome::FetchFailed { head, message: cannot_fetch(&spec.repo, &error) + &note };
        let origin = Origin::new(&spec.repo, auth, &self.reach).map_err(|error| failed(None, error))?;
        let wanted = if let Goal::Hotfix(commit) = goal { GitRef::Any(commit) } else { GitRef::of(spec) };
        let mut head = resolve(&origin, wanted).map_err(|error| failed(None, error))?;
        if goal.is_current(&head.commit) && self.verifier.is_none() {
            return Err(Outcome::Unchanged { head: head.commit, signer: None }.into());
        }
        let fetched = signed(mirrors, &origin, &mut head);
        let Signed { subject, signature } = fetched.map_err(|error| failed(Some(head.commit.clone()), error))?;
        let signer = match self.verifier.map(|verifier| verifier.check(signature.as_ref())).transpose() {
            Ok(signer) => signer.map(|signer| format!("{subject} is signed by {signer}")),
            Err(refusal) => return Err(Outcome::Unverified { head: head.commit, subject, refusal }.into()),
        };
        if goal.is_current(&head.commit) {
            return Err(Outcome::Unchanged { head: head.commit, signer }.into());
        }
        let tree = Commit::fetch(mirrors, &origin, &head);
        let tree = tree.map_err(|error| failed(Some(head.commit.clone()), error))?;
        let (mut scan, folders) = self.scanner.scan(goal, &tree, &tree.id(), charts);
        // A submodule that could not be fetched may hold bundles, and its server may come back.
        let unfetched = tree.unfetched();
        scan.transient |= !unfetched.is_empty();
        scan.ancestors = tree.ancestors();
        (scan.subject, scan.author) = tree.subject_and_author().unwrap_or_default();
        scan.signature = signature;
        scan.search_errors.splice(..0, unfetched);
        Ok(Scanned { commit: tree.id(), scan, folders, signer, fetch_error: None })
    }
}

fn cannot_fetch(url: &str, error: &dyn Display) -> String {
    // If the URL does not parse, any part of it may be a password.
    let url = Address::parse(url).map_or("spec.repo".into(), |_| secrets::mask_url(url));
    format!("cannot fetch {url}: {error}")
}
