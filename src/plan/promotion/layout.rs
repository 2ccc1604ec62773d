//! Sorts a GitRepo's clusters into its stages and pins, and gives each Bundle as the commit of one of those has it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{AssignedRevision, AssignmentSpec, Bundle, BundleSpec, StageAssignment, labels};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::source::SourceObject;
use tidegate_model::stages::{self, ALL};
use tidegate_model::stored::revision;
use tidegate_model::strategy::Gate;
use tidegate_model::targeting::ClusterFacts;
use tidegate_model::{Diagnostic, Key};

use super::revisions::Revisions;
use super::stage_names::follow_criteria;
use super::untried;
use crate::bundle::{STAGE_VERSION, StageContext};
use crate::rollout;

/// Every cluster of the hub, in the stage that it has for one GitRepo.
#[derive(Default)]
pub struct Layout {
    /// The GitRepo's stages in their order, then its pins, then the clusters that are in no stage.
    pub stages: Vec<Arc<Stage>>,
    pub withdrawn: Withdrawn,
}

/// By stage and by revision: a Bundle that the revision changes there, and that the earlier stages no longer run.
pub type Withdrawn = BTreeMap<String, BTreeMap<String, String>>;

/// Clusters that run one commit: those of a stage, or one that is pinned.
pub struct Stage {
    /// Empty for the clusters that are in no stage.
    pub name: String,
    pub clusters: BTreeSet<Key>,
    pub clusters_hash: String,
    pub runs: Runs,
    /// It is the one stage of a GitRepo that has none. Its rollout is then in `status.rollout`.
    pub is_default: bool,
    pub is_pin: bool,
}

pub enum Runs {
    /// The Bundles as the hub has them.
    Head,
    Commit(Box<Commit>),
    /// Its clusters keep what they have. The text says why.
    Nothing(String),
}

pub struct Commit {
    pub assigned: AssignedRevision,
    /// With the labels and annotations that they have in this stage, and no status.
    pub bundles: BTreeMap<String, Arc<Bundle>>,
    /// Those that could not be read.
    pub unread: Vec<String>,
    /// Some part of it could not be read, perhaps a folder that has no Bundle yet.
    pub is_incomplete: bool,
    /// What is the same for all its Bundles.
    pub context: StageContext,
    pub retries: i64,
}

impl Layout {
    /// `None` if every cluster follows the branch. A missing Assignment never means that for a GitRepo with stages.
    pub fn new(
        repo: &SourceObject,
        assignment: Option<&AssignmentSpec>,
        revisions: &Revisions,
        clusters: impl FnOnce() -> Vec<(Key, ClusterFacts)>,
    ) -> Option<Self> {
        let none = AssignmentSpec::default();
        let AssignmentSpec { stages: assigned, pins, .. } = assignment.unwrap_or(&none);
        let is_default = repo.stages().is_empty();
        if is_default && pins.is_empty() && assigned.iter().all(|stage| stage.name != ALL) {
            return None;
        }
        let clusters = clusters();
        let rules = match stages::parse(repo.stages()) {
            Ok(rules) => rules,
            Err(error) => return Some(Self::holding(clusters.into_iter().map(|(key, _)| key), error.to_string())),
        };
        // The planner may have yet to see an edit of the stages.
        let mut assigned = assigned.clone();
        follow_criteria(&rules, &mut assigned);
        let assigned = |name: &str| assigned.iter().find(|stage| stage.name == name);
        let mut members = BTreeMap::<String, BTreeSet<Key>>::new();
        let mut facts_in = BTreeMap::<String, Vec<&ClusterFacts>>::new();
        for (key, facts) in &clusters {
            let name = match stages::stage_of(&rules, facts) {
                _ if pins.iter().any(|pin| pin.cluster == key.to_string()) => stages::pin_name(&key.to_string()),
                _ if is_default => ALL.into(),
                index => index.map(|index| rules[index].name.clone()).unwrap_or_default(),
            };
            members.entry(name.clone()).or_default().insert(key.clone());
            facts_in.entry(name).or_default().push(facts);
        }
        let case = |name: &str| {
            let earlier = &rules[..rules.iter().position(|rule| rule.name == name)?];
            let facts = |name: &str| facts_in.get(name).cloned().unwrap_or_default();
            Some(untried::Case {
                revisions,
                own: assigned(name)?,
                earlier: earlier.iter().filter_map(|rule| assigned(&rule.name)).collect(),
                own_clusters: facts(name),
                earlier_clusters: earlier.iter().flat_map(|rule| facts(&rule.name)).collect(),
            })
        };
        let withdrawn = rules.iter().filter_map(|rule| Some((rule.name.clone(), case(&rule.name)?.withdrawn())));

        let mut all = Vec::new();
        let mut add = |name: &str, is_pin: bool, runs: &dyn Fn(&str) -> Runs| {
            let clusters = members.remove(name).unwrap_or_default();
            let is_default = is_default && name == ALL;
            let clusters_hash = sha256_hex(json!(Vec::from_iter(clusters.iter().map(Key::to_string))).to_string());
            all.push(Arc::new(Stage {
                name: name.into(),
                runs: runs(&clusters_hash),
                clusters,
                clusters_hash,
                is_default,
                is_pin,
            }));
        };
        let commit = |assigned: &AssignedRevision, stage: &StageAssignment, clusters: &str| {
            let gate = rules.iter().find(|rule| rule.name == stage.name).map(|rule| &rule.gate);
            let commit = Commit::new(repo, assigned, stage, gate, revisions, clusters);
            let mut commit = match commit {
                Ok(commit) => Box::new(commit),
                Err(error) => return Runs::Nothing(error.to_string()),
            };
            commit.context.failed_in = Arc::new(case(&stage.name).map(|case| case.mended()).unwrap_or_default());
            Runs::Commit(commit)
        };
        for name in rules.iter().map(|rule| rule.name.as_str()).chain(is_default.then_some(ALL)) {
            add(
                name,
                false,
                &|clusters| match assigned(name).and_then(|stage| Some((stage, stage.assigned.as_ref()?))) {
                    Some((stage, assigned)) => commit(assigned, stage, clusters),
                    None if is_default => Runs::Head,
                    None => {
                        let repo = repo.key().name;
                        Runs::Nothing(format!("no commit has reached the stage {name}; see `tidegate stages {repo}`"))
                    }
                },
            );
        }
        for pin in pins {
            let name = stages::pin_name(&pin.cluster);
            let stage = StageAssignment { name: name.clone(), ..StageAssignment::default() };
            add(&name, true, &|clusters| commit(&pin.assigned, &stage, clusters));
        }
        add("", false, &|_| Runs::Nothing("the cluster is in no stage, so it keeps what it has".into()));
        Some(Self { stages: all, withdrawn: withdrawn.collect() })
    }

    /// A layout in which no cluster changes.
    pub fn holding(clusters: impl Iterator<Item = Key>, why: String) -> Self {
        let clusters = clusters.collect();
        let stage = Stage {
            name: String::new(),
            clusters,
            clusters_hash: String::new(),
            runs: Runs::Nothing(why),
            is_default: false,
            is_pin: false,
        };
        Self { stages: vec![Arc::new(stage)], ..Self::default() }
    }

    pub fn of_cluster(&self, cluster: &Key) -> Option<&Arc<Stage>> {
        self.stages.iter().find(|stage| stage.clusters.contains(cluster))
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Stage>> {
        self.stages.iter().find(|stage| stage.name == name)
    }
}

impl Commit {
    fn new(
        repo: &SourceObject,
        assigned: &AssignedRevision,
        stage: &StageAssignment,
        gate: Option<&Gate>,
        revisions: &Revisions,
        clusters_hash: &str,
    ) -> Result<Self, Diagnostic> {
        let missing = || format!("the SourceRevision {} is missing; promote another commit", assigned.revision);
        let revision = revisions.get(&assigned.revision).ok_or_else(missing)?;
        let version = sha256_hex(json!([stage.name, assigned.since, stage.retries, clusters_hash]).to_string());
        let context = StageContext {
            version: version[..16].into(),
            is_rollback: assigned.rollback,
            is_asked_back: assigned.rollback && stage.held,
            later_commits: Arc::new(revisions.commits_after(revision)),
            passed_since: stage.passed_since.parse().ok(),
            confirmation_request: stage.confirmation_request.parse().ok(),
            // They start once the whole commit is Ready in the stage, which no one Bundle can tell.
            checking: gate
                .filter(|gate| !gate.checks.is_empty() && !stage.gate.ready_since.is_empty())
                .map(|gate| Arc::new((gate.clone(), stage.gate.clone()))),
            ..StageContext::default()
        };
        let mut commit = Self {
            assigned: assigned.clone(),
            bundles: BTreeMap::new(),
            unread: revision.spec.unread_bundles.clone(),
            is_incomplete: !revision.spec.error.is_empty(),
            context,
            retries: stage.retries,
        };
        let source = repo.source();
        for (name, mut bundle) in revision::open(revision)? {
            let (label, value) = source.label();
            bundle.labels_mut().insert(label.into(), value.into());
            commit.mark(&mut bundle);
            commit.bundles.insert(name, Arc::new(bundle));
        }
        Ok(commit)
    }

    /// Gives a Bundle what the publisher would, had it published this commit after the stage's last.
    fn mark(&self, bundle: &mut Bundle) {
        let assigned = &self.assigned;
        bundle.metadata.generation = Some(spec_hash(&bundle.spec));
        bundle.labels_mut().insert(labels::COMMIT.into(), assigned.commit.clone());
        let rename = assigned.renames.iter().find(|rename| rename.bundle == bundle.name_any()).cloned();
        let rename = rename.unwrap_or_default();
        let annotations = [
            (labels::READ, format!("{} ", assigned.since)),
            (STAGE_VERSION, self.context.version.clone()),
            (labels::REPLACES, rename.replaces.join(",")),
            (labels::RENAMED_FROM, rename.renamed_from.join(",")),
            (labels::MOVED_IN, rename.moved_in.join(",")),
        ];
        let set = annotations.into_iter().filter(|(_, value)| !value.is_empty());
        bundle.annotations_mut().extend(set.map(|(key, value)| (key.to_owned(), value)));
    }

    /// Whether the planner of some other Bundle may look at this one's rollout.
    pub fn is_renamed(&self, name: &str) -> bool {
        let is_in = |moved: &String| moved.split('/').next() == Some(name);
        let mut renames = self.assigned.renames.iter();
        renames.any(|rename| rename.bundle == name || rename.moved_in.iter().any(is_in))
    }
}

/// Stands in for a generation, so that a commit which leaves a Bundle alone needs no new render of it.
fn spec_hash(spec: &BundleSpec) -> i64 {
    i64::from_str_radix(&sha256_hex(json!(spec).to_string())[..12], 16).unwrap_or_default()
}

impl Stage {
    pub fn commit(&self) -> Option<&Commit> {
        if let Runs::Commit(commit) = &self.runs { Some(commit) } else { None }
    }

    /// Why its clusters keep what they have of this Bundle, if they do.
    pub fn hold(&self, bundle: &str) -> Option<String> {
        match &self.runs {
            Runs::Nothing(why) => Some(why.clone()),
            Runs::Commit(commit) if commit.unread.iter().any(|unread| unread == bundle) => {
                Some(format!("its folder cannot be read in the commit {:.12}", commit.assigned.commit))
            }
            Runs::Commit(_) | Runs::Head => None,
        }
    }

    /// The Bundle as this stage's commit has it, with the rollout, the approvals and the pause that the hub has stored.
    /// One that the commit lacks is retired.
    pub fn view(&self, stored: &Arc<Bundle>) -> Arc<Bundle> {
        let commit = self.commit().filter(|_| self.hold(&stored.name_any()).is_none());
        let mut bundle = match commit {
            None if self.is_default => return stored.clone(),
            None => Bundle { metadata: stored.metadata.clone(), spec: stored.spec.clone(), status: None },
            Some(commit) => {
                commit.bundles.get(&stored.name_any()).map_or_else(|| retired(stored, commit), |it| (**it).clone())
            }
        };
        bundle.metadata.uid = stored.uid();
        bundle.metadata.creation_timestamp = stored.creation_timestamp();
        // A pause from `fleet.yaml` ends with its folder.
        let is_by_hand = stored.annotations().contains_key(labels::PAUSED);
        bundle.spec.paused = stored.spec.paused && (is_by_hand || !stored.annotations().contains_key(labels::RETIRED));
        for key in [labels::PAUSED, labels::VOLUMES_APPROVED, labels::REAPPLY].into_iter().chain(stages::APPROVALS) {
            let value = stored.annotations().get(key);
            bundle.annotations_mut().extend(value.map(|value| (key.to_owned(), value.clone())));
        }
        if self.is_default {
            bundle.status.clone_from(&stored.status);
        } else {
            stages::narrow(&mut bundle, stored, &self.name);
        }
        let memory = stages::rollout_in(stored, &self.name);
        if let Some((status, commit)) = bundle.status.as_mut().zip(commit) {
            status.observed_generation = memory.map_or(0, |memory| memory.observed_spec);
            if memory.is_some_and(|memory| memory.stage_retries < commit.retries) {
                rollout::restart(&mut status.rollout);
            }
        }
        Arc::new(bundle)
    }
}

/// It keeps all its settings, as the gates and each customization's window hold for its removal.
fn retired(stored: &Bundle, commit: &Commit) -> Bundle {
    let spec = BundleSpec { resources: Vec::new(), depends_on: Vec::new(), ..stored.spec.clone() };
    let mut bundle = Bundle::new(&stored.name_any(), spec);
    bundle.metadata.namespace = stored.namespace();
    bundle.metadata.labels.clone_from(&stored.metadata.labels);
    let folder = stored.annotations().get(labels::FOLDER).cloned().unwrap_or_default();
    bundle.annotations_mut().insert(labels::FOLDER.into(), folder);
    bundle.annotations_mut().insert(labels::RETIRED.into(), commit.assigned.since.clone());
    commit.mark(&mut bundle);
    bundle
}
