//! Carries out the publisher's steps against the hub, in order. It decides nothing.

use std::collections::BTreeMap;

use kube::api::Patch;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::{Bundle, labels};
use tidegate_model::ApiError;
use tidegate_model::relations::is_deleted;
use tidegate_model::source::{Unpublished, folder_of};
use tidegate_model::status::conditions::exact_time;
use tidegate_model::stored::Parts;
use tidegate_plan::publish::{PublishError, PublishStep, SourceState};

use super::report::{Published, WriteResult};
use crate::connect::found;
use crate::store::version;
use crate::write;

#[derive(PartialEq)]
pub enum Progress {
    Done,
    /// The hub differs from what the plan assumed, so its remaining steps must not be taken.
    PlanAgain,
}

pub struct Executor<'a> {
    client: &'a Client,
    api: Api<Bundle>,
    /// Updated at each step, so that a new plan continues where the last one stopped.
    pub state: SourceState,
    pub published: Published,
    /// By name, the annotations of each Bundle that this run has changed.
    annotations: BTreeMap<String, BTreeMap<String, String>>,
}

impl<'a> Executor<'a> {
    pub fn new(client: &'a Client, state: SourceState) -> Self {
        let api = Api::namespaced(client.clone(), &state.source.key().namespace);
        Self { client, api, state, published: Published::default(), annotations: BTreeMap::new() }
    }

    pub async fn run(&mut self, steps: Vec<PublishStep>) -> Result<Progress, ApiError> {
        for step in steps {
            match step {
                PublishStep::Write(parts) => {
                    if self.write(*parts).await? == Progress::PlanAgain {
                        return Ok(Progress::PlanAgain);
                    }
                }
                PublishStep::Skip { name } => self.published.skipped.push(name),
                PublishStep::SetBehind { name, is_behind } => {
                    self.annotate(&name, labels::BEHIND, is_behind.then(|| "true".into())).await?;
                }
                PublishStep::Refuse { name, folder, error } => self.refuse(name, &folder, &error),
                PublishStep::Retire { name, since, commit } => {
                    self.annotate(&name, labels::RETIRED_BY, commit).await?;
                    self.annotate(&name, labels::RETIRED, Some(exact_time(since))).await?;
                    self.published.retired.push(name);
                }
                PublishStep::Unretire { name } => {
                    self.annotate(&name, labels::RETIRED, None).await?;
                    self.annotate(&name, labels::RETIRED_BY, None).await?;
                }
                PublishStep::Keep { name, folder, reason } => self.published.add_kept(name, &folder, reason),
                PublishStep::SetUnpublished { name, value } => {
                    self.annotate(&name, labels::UNPUBLISHED, value.map(Unpublished::into_annotation)).await?;
                }
            }
        }
        Ok(Progress::Done)
    }

    async fn write(&mut self, Parts { bundle, values, contents }: Parts) -> Result<Progress, ApiError> {
        let name = bundle.name_any();
        // An apply has no precondition for "does not exist", so a name that was free is looked up once more.
        if self.state.existing(&name).is_none()
            && let Some(other) = self.api.get_metadata_opt(&name).await?
        {
            self.state.others.insert(name, other.metadata);
            return Ok(Progress::PlanAgain);
        }
        write::contents(self.client, &contents).await?;
        if let Some(values) = &values {
            write::create_if_absent(&write::api_of(self.client, values), values).await?;
        }
        let refusal = match self.apply(&bundle).await {
            Ok(stored) if is_deleted(&stored) => PublishError::BeingDeleted { name: name.clone() },
            Ok(stored) => {
                let result = WriteResult::between(self.state.existing(&name), &stored.metadata);
                self.note_answer(&stored);
                self.published.written.push((stored, result));
                self.state.written.insert(name);
                return Ok(Progress::Done);
            }
            Err(error) => PublishError::of_apply(&name, error)?,
        };
        self.refuse(name, folder_of(&bundle), &refusal);
        Ok(Progress::PlanAgain)
    }

    /// A 500 may be about this Bundle, or a passing fault such as a change of etcd's leader. Only the first repeats.
    async fn apply(&self, bundle: &Bundle) -> Result<Bundle, ApiError> {
        let name = bundle.name_any();
        let params = write::apply_params();
        let patch = Patch::Apply(bundle);
        match self.api.patch(&name, &params, &patch).await.map_err(ApiError::from) {
            Err(error) if error.code() == Some(500) => {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                Ok(self.api.patch(&name, &params, &patch).await?)
            }
            other => other,
        }
    }

    fn refuse(&mut self, name: String, folder: &str, error: &PublishError) {
        self.published.add_refusal(folder, error);
        self.state.refused.insert(name);
    }

    fn note_answer(&mut self, stored: &Bundle) {
        self.annotations.insert(stored.name_any(), stored.annotations().clone());
        // The answer to a write that changed nothing has an old version.
        if self.published.last_change.as_deref().is_none_or(|last| version(last) < version(stored)) {
            self.published.last_change = Some(Box::new(stored.clone()));
        }
    }

    /// Sets or removes an annotation, if that changes anything.
    async fn annotate(&mut self, name: &str, key: &str, value: Option<String>) -> Result<(), ApiError> {
        let latest = self.annotations.get(name).or(self.state.bundles.get(name).map(|old| old.annotations()));
        if latest.map_or(value.is_none(), |latest| latest.get(key) == value.as_ref()) {
            return Ok(());
        }
        let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
        if let Some(stored) = found(self.api.patch(name, &write::patch_params(), &patch).await)? {
            self.note_answer(&stored);
        }
        Ok(())
    }
}
