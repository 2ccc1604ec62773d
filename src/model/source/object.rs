//! A GitRepo or a HelmOp, as stages, statuses and commands see it.

use std::sync::Arc;

use kube::api::ObjectMeta;
use tidegate_api::{GitRepo, HelmOp, SourceStatus, Stage};

use super::kind::Source;
use crate::Key;
use crate::status::conditions::{GIT_POLLING, POLLED};

/// A source that the controller polls.
#[derive(Clone, Debug)]
pub enum SourceObject {
    GitRepo(Arc<GitRepo>),
    HelmOp(Arc<HelmOp>),
}

impl SourceObject {
    pub fn source(&self) -> Source {
        match self {
            Self::GitRepo(repo) => Source::GitRepo(Key::of(&**repo)),
            Self::HelmOp(helmop) => Source::HelmOp(Key::of(&**helmop)),
        }
    }

    /// See [`Source::repo`].
    pub fn key(&self) -> Key {
        self.source().repo().unwrap_or_default()
    }

    pub fn gitrepo(&self) -> Option<&Arc<GitRepo>> {
        match self {
            Self::GitRepo(repo) => Some(repo),
            Self::HelmOp(_) => None,
        }
    }

    pub fn meta(&self) -> &ObjectMeta {
        match self {
            Self::GitRepo(repo) => &repo.metadata,
            Self::HelmOp(helmop) => &helmop.metadata,
        }
    }

    pub fn label(&self, key: &str) -> Option<&String> {
        self.meta().labels.as_ref()?.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&String> {
        self.meta().annotations.as_ref()?.get(key)
    }

    pub fn is_deleted(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    pub fn stages(&self) -> &[Stage] {
        match self {
            Self::GitRepo(repo) => &repo.spec.stages,
            Self::HelmOp(helmop) => &helmop.spec.stages,
        }
    }

    pub fn is_paused(&self) -> bool {
        match self {
            Self::GitRepo(repo) => repo.spec.paused,
            Self::HelmOp(helmop) => helmop.spec.bundle.paused,
        }
    }

    pub fn keeps_resources(&self) -> bool {
        match self {
            Self::GitRepo(repo) => repo.spec.keep_resources,
            Self::HelmOp(helmop) => helmop.spec.bundle.options.keep_resources == Some(true),
        }
    }

    pub fn force_sync_generation(&self) -> i64 {
        match self {
            Self::GitRepo(repo) => repo.spec.force_sync_generation,
            Self::HelmOp(helmop) => helmop.spec.bundle.options.force_sync_generation,
        }
    }

    pub fn status(&self) -> Option<&SourceStatus> {
        match self {
            Self::GitRepo(repo) => repo.status.as_ref(),
            Self::HelmOp(helmop) => helmop.status.as_ref(),
        }
    }

    /// The condition that says whether the last poll worked. Fleet has another name for it in each kind.
    pub fn polling_condition(&self) -> &'static str {
        match self {
            Self::GitRepo(_) => GIT_POLLING,
            Self::HelmOp(_) => POLLED,
        }
    }
}
