//! What the member remembers of waves, hooks and Jobs, so that each runs once although the agent may stop at any point.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidegate_api::BundleDeploymentSpec;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::stored::DeploymentId;

/// How many revisions a rollback is recognized for. The hub keeps 20 commits.
const PAST_REVISIONS: usize = 30;

/// How far one apply or removal has come. It ends with that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// The revision that is being applied. Empty for a removal.
    pub revision: String,
    /// Its [`super::Revision::without_secrets`].
    pub without_secrets: String,
    /// It differs from the applied one only in copied Secrets.
    pub is_new_secret: bool,
    /// Random. It marks the hooks of this run, and ends the names of those with a `generateName`.
    pub run: String,
    /// `tidegate sync --bundle` or `tidegate retry` has asked for it.
    pub is_asked: bool,
    /// It only runs a failed Job again, in a revision whose hooks have run.
    pub skips_hooks: bool,
    /// The hooks that have succeeded, and the waves that have been healthy.
    pub done: BTreeSet<String>,
    /// Why a hook has failed. Nothing more runs until a retry.
    pub failure: Option<String>,
}

/// The requests of a deployment's spec that the agent has carried out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Requests {
    pub attempt: u32,
    pub reapply: String,
}

impl Requests {
    pub fn of(spec: &BundleDeploymentSpec) -> Self {
        Self { attempt: spec.attempt, reapply: spec.reapply.clone() }
    }
}

/// Short hashes of the latest revisions with Jobs or hooks that were applied here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PastRevisions(Vec<String>);

impl PastRevisions {
    pub fn add(&mut self, id: &str) {
        let hash = Self::hash(id);
        self.0.retain(|other| *other != hash);
        self.0.insert(0, hash);
        self.0.truncate(PAST_REVISIONS);
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.contains(&Self::hash(id))
    }

    /// The values are left out, since a rollback has the present copies of Secrets among them.
    fn hash(id: &str) -> String {
        sha256_hex(DeploymentId::without_values(id).as_str())[..12].into()
    }
}
