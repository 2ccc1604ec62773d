//! Judges one view of a hub: whether what `tidegate wait` waits for is Ready or has failed, and otherwise what it lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, ensure};
use kube::ResourceExt;
use tidegate_api::{Bundle, BundleStatus, RolloutStatus, SourceStatus, labels};
use tidegate_model::Key;
use tidegate_model::base::syntax;
use tidegate_model::relations::repo_of;
use tidegate_model::source::{SourceObject, is_behind, is_retired};
use tidegate_model::status::conditions::{self, ACCEPTED, SYNCED, VERIFIED};
use tidegate_plan::bundle::STAGE_VERSION;
use tidegate_plan::rollout::Hold;
use tidegate_runtime::snapshot::{self, from_status};
use tidegate_view::text::commit_text;
use tidegate_view::{Entry, View};

use super::arguments::Arguments;
use super::progress::{Outcome, Progress};
use super::stages;
use crate::cli::hub::Hub;

pub fn progress(arguments: &Arguments, view: &View, hub: &Hub) -> anyhow::Result<Progress> {
    arguments.with_commit(view, hub)?.progress(view, hub)
}

/// What the command waits for.
struct Subjects {
    repos: Vec<SourceObject>,
    bundles: Vec<Arc<Bundle>>,
}

/// What stands between the subjects and Ready. The first of each list is shown.
#[derive(Default)]
struct Obstacles {
    failures: Vec<String>,
    waits: Vec<String>,
}

/// Where one Bundle stands with the commit. The text is for the user.
#[derive(PartialEq)]
enum Standing {
    AtCommit,
    Waiting(String),
    Failed(String),
}

impl Arguments {
    /// With the newest commit that has the version or the digest which `--commit` names, once the hub has read one.
    fn with_commit(&self, view: &View, hub: &Hub) -> anyhow::Result<Self> {
        let Some(named) = self.commit.as_ref().filter(|named| !named.chars().all(|it| it.is_ascii_hexdigit())) else {
            return Ok(self.clone());
        };
        let name = self.name.as_ref().context("with a version or a digest, name the GitRepo or the HelmOp")?;
        let commit = view.caches.source_named(&Key::new(&hub.namespace, name)).and_then(|source| {
            let read = source.status().filter(|it| syntax::names_commit(named, &it.commit, &it.version));
            let kept = || Some(view.caches.revisions_of(&source.key()).of_commit(named).first()?.spec.commit.clone());
            read.map(|status| status.commit.clone()).or_else(kept)
        });
        Ok(Self { commit: commit.or_else(|| Some(syntax::commit_of_digest(named))), ..self.clone() })
    }

    fn is_at_commit(&self, commit: &str) -> bool {
        self.commit.as_ref().is_none_or(|wanted| commit.starts_with(wanted))
    }

    /// Whether a GitRepo has read the commit, or one that descends from it.
    fn has_read(&self, status: &SourceStatus) -> bool {
        self.is_at_commit(&status.commit) || status.ancestors.iter().any(|ancestor| self.is_at_commit(ancestor))
    }

    /// Fails a commit that could not be read or rendered, even if the Bundles have gone on. A later commit may have
    /// reverted it or mended it, and they do not tell which.
    fn broken_commit(&self, repo: &SourceObject) -> Option<String> {
        let wanted = self.commit.as_ref()?;
        // The new reading may mend it, as after a corrected login.
        let status = repo.status().filter(|_| !is_being_read(repo))?;
        let commit = status.broken_commits.iter().find(|it| it.starts_with(wanted))?;
        Some(format!(
            "{} could not read or render the commit {commit:.12}, so its change may never have been deployed; wait for \
             the commit that mends it",
            repo.source()
        ))
    }

    /// Whether a GitRepo has stages or pins, and keeps the commit for them. It need not be one of the branch.
    fn is_kept(&self, view: &View, repo: &SourceObject) -> bool {
        let revisions = view.caches.revisions_of(&repo.key());
        let has_it = |wanted: &String| revisions.iter().any(|it| revisions.includes(&it.spec.commit, wanted));
        snapshot::stages::layout(&view.caches, repo).is_some() && self.commit.as_ref().is_none_or(has_it)
    }

    /// Checks that the commit has not failed on its way to these stages, and that they have all their Bundles.
    fn check_stages(&self, view: &View, repo: &SourceObject, selected: &BTreeSet<String>, obstacles: &mut Obstacles) {
        let key = repo.key();
        let Some(layout) = snapshot::stages::layout(&view.caches, repo) else { return };
        let assignment = view.caches.assignments.get(&key).unwrap_or_default();
        let revisions = view.caches.revisions_of(&key);
        let order: Vec<&str> = layout.stages.iter().filter(|it| !it.is_pin).map(|it| it.name.as_str()).collect();
        for stage in layout.stages.iter().filter(|stage| selected.contains(&stage.name)) {
            let commit = self.commit.as_deref();
            obstacles.failures.extend(stages::failure(&order, &assignment.spec, &revisions, &stage.name, commit));
            let is_whole = self.stage.is_some() && self.clusters.is_empty() && self.labels.is_empty();
            if is_whole && !stages::has_passed(&assignment.spec, &revisions, &stage.name, commit) {
                obstacles.waits.push(format!("the commit has yet to pass the gate of the stage {}", stage.name));
            }
            let mut names = stage.commit().into_iter().flat_map(|commit| commit.bundles.keys());
            let missing = names.find(|name| view.caches.bundles.get(&Key::new(&key.namespace, name)).is_none());
            obstacles.waits.extend(missing.map(|name| format!("the Bundle {name} is not on the hub yet")));
        }
    }

    /// Whether a Bundle, as one deployment's stage has it, is at the commit.
    fn check_bundle(&self, view: &View, bundle: &Bundle, entry: &Entry) -> Standing {
        let name = bundle.name_any();
        let commit = bundle.labels().get(labels::COMMIT).map_or("", String::as_str);
        let repo = repo_of(bundle).unwrap_or_default();
        if let Some(later) = bundle.status.as_ref().and_then(|status| self.undone_by(&status.rollout))
            && self
                .commit
                .as_ref()
                .is_some_and(|it| entry.stage.is_empty() || view.caches.revisions_of(&repo).includes(later, it))
        {
            return Standing::Failed(format!("the commit {later:.12} has undone the change to {name}"));
        }
        let has_commit = if entry.stage.is_empty() {
            let read = view.caches.source(&repo).and_then(|repo| repo.status().cloned());
            // A commit that leaves a Bundle as it is leaves its label too.
            let is_read = read.is_some_and(|read| self.has_read(&read)) && !is_behind(bundle);
            is_retired(bundle) || self.is_at_commit(commit) || is_read
        } else {
            self.commit.as_ref().is_none_or(|it| view.caches.revisions_of(&repo).includes(&entry.stage_commit, it))
        };
        match entry.stage_commit.as_str() {
            _ if has_commit && from_status::is_observed(bundle) => Standing::AtCommit,
            _ if has_commit || entry.stage.is_empty() => {
                Standing::Waiting(format!("the controller has not planned the Bundle {name} for this change yet"))
            }
            "" => Standing::Waiting(format!("no commit has reached the stage {}", entry.stage)),
            commit => Standing::Waiting(format!(
                "{} is at the commit {commit:.12}; see `tidegate stages {}`",
                entry.cluster, repo.name
            )),
        }
    }

    /// The later commit that has put the Bundle back to what it was before the commit, if one has.
    fn undone_by<'a>(&self, rollout: &'a RolloutStatus) -> Option<&'a str> {
        let own: Vec<_> = rollout.history.iter().filter(|entry| entry.clusters.is_empty()).collect();
        let first = own.iter().rposition(|entry| self.is_at_commit(&entry.commit))?;
        let before = own.get(first + 1).filter(|before| !before.inputs.is_empty())?;
        (!self.is_at_commit(&own[0].commit) && own[0].inputs == before.inputs).then_some(&own[0].commit)
    }

    fn subjects(&self, view: &View, hub: &Hub) -> anyhow::Result<Subjects> {
        let caches = &view.caches;
        let mut repos = caches.sources_in(&hub.namespace);
        let mut bundles = caches.bundles.in_namespace(&hub.namespace);
        match &self.name {
            Some(name) => {
                repos = Vec::from_iter(caches.source_named(&Key::new(&hub.namespace, name)));
                bundles.retain(|bundle| {
                    if repos.is_empty() { bundle.name_any() == *name } else { repo_of(bundle) == Some(repos[0].key()) }
                });
                ensure!(
                    !repos.is_empty() || !bundles.is_empty(),
                    "{} has no GitRepo, HelmOp or Bundle {name}; `tidegate status` lists them",
                    hub.namespace
                );
            }
            None if self.commit.is_some() => {
                let is_at_commit = |repo: &SourceObject| {
                    repo.status().is_some_and(|status| self.has_read(status)) || self.is_kept(view, repo)
                };
                let follows = |repo: &SourceObject| match repo.gitrepo() {
                    Some(repo) => [&repo.spec.repo, &repo.spec.branch, &repo.spec.revision].map(String::clone),
                    None => [repo.key().name, String::new(), String::new()],
                };
                let sources: BTreeSet<_> = repos.iter().filter(|repo| is_at_commit(repo)).map(follows).collect();
                repos.retain(|repo| sources.contains(&follows(repo)));
                bundles.retain(|bundle| repo_of(bundle).is_some_and(|own| repos.iter().any(|repo| repo.key() == own)));
            }
            None => {}
        }
        Ok(Subjects { repos, bundles })
    }

    fn selects(&self, view: &View, hub: &Hub, key: &Key) -> bool {
        let has_labels = |cluster: Arc<tidegate_api::Cluster>| {
            self.labels.iter().all(|(key, value)| cluster.labels().get(key) == Some(value))
        };
        (self.clusters.is_empty() || self.clusters.iter().any(|name| hub.cluster(name) == *key))
            && view.caches.clusters.get(key).is_some_and(has_labels)
    }

    /// Checks that a GitRepo has read the commit.
    fn check_repo(&self, view: &View, repo: &SourceObject, obstacles: &mut Obstacles) {
        let name = repo.source();
        let status = repo.status().cloned().unwrap_or_default();
        let error = |type_| {
            let failed = conditions::find(&status.conditions, type_).filter(|found| !found.is_true())?;
            Some(format!("{name}: {}", failed.message))
        };
        if is_being_read(repo) {
            obstacles.waits.push(format!("{name} is being read"));
        } else if self.is_kept(view, repo) && !status.commit.is_empty() {
            // What is wrong with the branch need not concern the commits that the stages have.
            obstacles.failures.extend(error(ACCEPTED));
        } else if status.commit.is_empty() || !self.has_read(&status) {
            let behind = format!("{name} is at the commit {}", commit_text(&status.commit, &status.version));
            obstacles.failures.extend(error(ACCEPTED));
            let is_wanted = self.commit.as_ref().is_none_or(|commit| status.polling_commit.starts_with(commit));
            obstacles.failures.extend(error(VERIFIED).filter(|_| is_wanted));
            obstacles.waits.push(error(repo.polling_condition()).or(error(VERIFIED)).unwrap_or(behind));
        } else {
            obstacles.failures.extend(error(ACCEPTED).or(error(SYNCED)));
            obstacles.failures.extend(error(VERIFIED).filter(|_| self.commit.is_none()));
            obstacles.waits.extend(error(repo.polling_condition()).filter(|_| self.commit.is_none()));
        }
    }

    fn progress(&self, view: &View, hub: &Hub) -> anyhow::Result<Progress> {
        let Subjects { repos, bundles } = self.subjects(view, hub)?;
        let mut progress = Progress::default();
        let mut obstacles = Obstacles::default();
        repos.iter().for_each(|repo| self.check_repo(view, repo, &mut obstacles));
        if let Some(stage) = &self.stage {
            let of_bundles = bundles.iter().filter_map(|bundle| view.caches.source_of(bundle));
            let all: Vec<_> = repos.iter().cloned().chain(of_bundles).collect();
            let has_it = |repo: &SourceObject| repo.stages().iter().any(|own| own.matcher.name == *stage);
            ensure!(
                all.is_empty() || all.iter().any(has_it),
                "there is no stage {stage}; `tidegate stages GITREPO` lists them"
            );
        }
        let is_read = obstacles.waits.is_empty();
        let Obstacles { failures, waits } = &mut obstacles;
        let mut selected = BTreeMap::<Key, BTreeSet<String>>::new();
        let mut behind = Vec::new();
        let mut without_deployment: BTreeSet<Key> = self.clusters.iter().map(|name| hub.cluster(name)).collect();
        for bundle in &bundles {
            let name = bundle.name_any();
            let rollout = view.rollout(&Key::of(&**bundle));
            let is_chosen = |(cluster, entry): &(&Key, &Entry)| {
                self.selects(view, hub, cluster) && self.stage.as_ref().is_none_or(|stage| *stage == entry.stage)
            };
            let mut checked = BTreeMap::new();
            // One with no deployments may yet get some by the commit.
            if bundle
                .status
                .as_ref()
                .is_none_or(|status| Some(status.observed_generation) != bundle.metadata.generation)
            {
                waits.push(format!("the controller has not planned the Bundle {name} for this change yet"));
            }
            for (stage, own) in
                rollout.views.iter().filter(|(stage, _)| self.stage.as_ref().is_none_or(|it| it == *stage))
            {
                if !stage.is_empty() && own.annotations().contains_key(STAGE_VERSION) && !from_status::is_observed(own)
                {
                    waits.push(format!("the Bundle {name} is not at the commit of the stage {stage} yet"));
                }
            }
            for (cluster, entry) in rollout.deployments.iter().filter(is_chosen) {
                let own = rollout.view_of(entry);
                let none = BundleStatus::default();
                let status = own.status.as_ref().unwrap_or(&none);
                let standing = checked.entry(&entry.view).or_insert_with(|| self.check_bundle(view, &own, entry));
                match standing {
                    Standing::Waiting(reason) if waits.is_empty() => waits.push(reason.clone()),
                    Standing::Failed(reason) => failures.push(reason.clone()),
                    Standing::Waiting(_) | Standing::AtCommit => {}
                }
                let is_observed = is_read && *standing == Standing::AtCommit;
                selected.entry(repo_of(bundle).unwrap_or_default()).or_default().insert(entry.view.clone());
                without_deployment.remove(cluster);
                if entry.offline && self.skip_offline {
                    progress.skipped.insert(hub.shown(cluster));
                    continue;
                }
                progress.total += 1;
                let hold = entry.hold.as_ref().map(|(hold, _)| hold);
                if is_observed && entry.is_ready() && !entry.removing {
                    progress.ready += 1;
                } else if is_observed && status.unrendered.has(&entry.cluster) {
                    failures.push(format!("{name} on {}: {}", cluster.name, entry.message));
                } else if is_observed
                    && (!entry.removing || hold == Some(&Hold::Halted))
                    && !status.rollout.halted.is_empty()
                {
                    failures.push(format!("the rollout of {name} has halted: {}", status.rollout.halted));
                } else if is_observed && hold == Some(&Hold::RolledBack) {
                    failures.push(describe(entry));
                } else {
                    behind.push(entry.clone());
                }
            }
        }
        for entry in view.last_removals(&repos.iter().map(SourceObject::key).collect()) {
            if self.selects(view, hub, &hub.cluster(&entry.cluster))
                && self.stage.is_none()
                && !(entry.offline && self.skip_offline)
            {
                progress.total += 1;
                behind.push(entry);
            }
        }
        if is_read && let Some(cluster) = without_deployment.first() {
            waits.push(format!("{} gets none of these bundles", hub.shown(cluster)));
        }
        // A cluster that is held usually waits for one that is not.
        waits.extend(behind.iter().min_by_key(|entry| (entry.hold.is_some(), entry.severity())).map(describe));
        if progress.total == 0 {
            waits.push("no deployment matches so far".into());
        }
        for (repo, stages) in &selected {
            if let Some(repo) = view.caches.source(repo) {
                self.check_stages(view, &repo, stages, &mut obstacles);
            }
        }
        // It comes last, as any other failure says more.
        obstacles.failures.extend(repos.iter().filter_map(|repo| self.broken_commit(repo)));
        Ok(match (obstacles.failures.into_iter().next(), obstacles.waits.into_iter().next()) {
            (Some(message), _) => Progress { result: Outcome::Failed, message, ..progress },
            (None, Some(message)) => Progress { result: Outcome::TimedOut, message, ..progress },
            (None, None) => Progress { result: Outcome::Ready, ..progress },
        })
    }
}

/// Whether its status is still about an earlier spec.
fn is_being_read(repo: &SourceObject) -> bool {
    repo.status()
        .is_none_or(|it| Some(it.observed_generation) != repo.meta().generation || it.git_job_status == "InProgress")
}

fn describe(entry: &Entry) -> String {
    let state = if entry.offline {
        "offline".into()
    } else if entry.removing {
        "to be removed".into()
    } else {
        entry.state.unwrap_or_default().to_string()
    };
    let colon = if entry.message.is_empty() { "" } else { ": " };
    format!("{} on {} is {state}{colon}{}", entry.bundle, entry.cluster, entry.message)
}
