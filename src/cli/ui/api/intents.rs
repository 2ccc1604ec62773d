//! The actions that the page offers. Each names the revision that it was offered for.

use serde::{Deserialize, Serialize};
use tidegate_api::{Bundle, StageState, StageWait};
use tidegate_model::source::SourceObject;
use tidegate_model::{Key, stages};
use tidegate_runtime::Caches;

use crate::cli::rollout::offer::{self, Ask};
use crate::cli::ui::access::Right;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Approve,
    ApproveRemoval,
    Promote,
    Pause,
    Resume,
    Retry,
    Rollback,
    Pin,
    Unpin,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    GitRepo,
    HelmOp,
    Bundle,
    Cluster,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    pub action: Action,
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    #[serde(default)]
    pub stage: String,
    /// For a pin, as `namespace/name`.
    #[serde(default)]
    pub cluster: String,
    /// The commit to go to.
    #[serde(default)]
    pub commit: String,
    /// What the page showed: a Bundle's revision, or the commit of the stage.
    #[serde(default)]
    pub revision: String,
    /// The route below `/rights` that says whether the viewer may do it.
    #[serde(default)]
    pub right: String,
}

impl Kind {
    pub fn resource(self) -> &'static str {
        match self {
            Self::GitRepo => "gitrepos",
            Self::HelmOp => "helmops",
            Self::Bundle => "bundles",
            Self::Cluster => "clusters",
        }
    }

    pub fn of(source: &SourceObject) -> Self {
        if source.gitrepo().is_some() { Self::GitRepo } else { Self::HelmOp }
    }
}

impl Intent {
    fn new(action: Action, kind: Kind, Key { namespace, name }: Key) -> Self {
        let [stage, cluster, commit, revision, right] = Default::default();
        Self { action, kind, namespace, name, stage, cluster, commit, revision, right }
    }

    fn needing(self, Right { resource, namespace, name, .. }: Right) -> Self {
        Self { right: format!("{resource}/{namespace}/{name}"), ..self }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// The right to write its own object.
    pub fn own_right(&self) -> Right {
        Right::new("patch", self.kind.resource(), &self.namespace, &self.name)
    }

    pub fn pause(kind: Kind, key: Key, is_paused: bool) -> Self {
        let intent = Self::new(if is_paused { Action::Resume } else { Action::Pause }, kind, key);
        let right = intent.own_right();
        intent.needing(right)
    }

    /// A request to one stage of a source. `stage` is empty if that has none.
    pub fn of_stage(action: Action, source: &SourceObject, stage: &str) -> Self {
        let stage = if stage.is_empty() { stages::ALL } else { stage };
        let intent = Self::new(action, Kind::of(source), source.source().key().clone());
        Self { stage: stage.into(), revision: shown_commit(source, stage), ..intent }
            .needing(stage_right(source, stage))
    }
}

pub fn stage_right(source: &SourceObject, stage: &str) -> Right {
    let Key { namespace, name } = stages::promotion_key(&source.key(), stage);
    Right::new("patch", "promotions", &namespace, &name)
}

/// The commit that the page has for a stage.
pub fn shown_commit(source: &SourceObject, stage: &str) -> String {
    let Some(status) = source.status() else { return String::new() };
    status.stages.iter().find(|own| own.name == stage).map_or(&status.commit, |own| &own.commit).clone()
}

pub fn action_of(ask: Ask) -> Action {
    match ask {
        Ask::Approve => Action::Approve,
        Ask::ApproveRemoval => Action::ApproveRemoval,
        Ask::Retry => Action::Retry,
        Ask::Rollback => Action::Rollback,
    }
}

pub fn of_bundle(caches: &Caches, bundle: &Bundle) -> Vec<Intent> {
    let intent = |offer: offer::Offer| {
        let intent = Intent::new(action_of(offer.ask), Kind::Bundle, Key::of(bundle));
        let right = intent.own_right();
        Intent { stage: offer.stage, revision: offer.rollout.revision, ..intent }.needing(right)
    };
    let offers = offer::offers(bundle, caches.source_of(bundle).as_ref()).into_iter().map(intent);
    offers.chain([Intent::pause(Kind::Bundle, Key::of(bundle), bundle.spec.paused)]).collect()
}

pub fn of_source(source: &SourceObject) -> Vec<Intent> {
    let mut all = Vec::new();
    for stage in source.status().into_iter().flat_map(|status| &status.stages) {
        if stage.held || stage.waits_for == Some(StageWait::Approval) {
            all.push(Intent {
                commit: stage.next_commit.clone(),
                ..Intent::of_stage(Action::Promote, source, &stage.name)
            });
        }
        all.extend((stage.state == StageState::Failed).then(|| Intent::of_stage(Action::Retry, source, &stage.name)));
    }
    all.push(Intent::pause(Kind::of(source), source.source().key().clone(), source.is_paused()));
    all
}
