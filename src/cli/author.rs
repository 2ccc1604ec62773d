//! Says who runs a command, and why, for the audit trail.

use anyhow::ensure;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use serde_json::Value;
use tidegate_api::{AuditAction, PromotionSpec};
use tidegate_model::audit::{self, Record};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::status::conditions::exact_time;
use tidegate_runtime::write;

#[derive(clap::Args, Clone, Default)]
pub struct Reason {
    /// Why, for the record that `tidegate audit` shows
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
}

fn reason(text: &str) -> anyhow::Result<String> {
    ensure!(text.chars().count() <= 500, "it may have at most 500 characters");
    Ok(text.into())
}

impl Reason {
    pub fn new(text: &str) -> anyhow::Result<Self> {
        Ok(Self { reason: Some(reason(text)?) })
    }

    pub fn text(&self) -> String {
        self.reason.clone().unwrap_or_default()
    }
}

/// One run of a command, or one action on the dashboard.
#[derive(Default)]
pub struct Author {
    /// The name of the account that writes.
    writer: String,
    /// The person who has signed in, if the account acts for one.
    person: Option<String>,
    reason: String,
    time: Timestamp,
}

/// What a write asks for.
pub struct Steering<'a> {
    pub action: AuditAction,
    pub stage: &'a str,
    pub commit: &'a str,
    pub detail: &'a str,
}

impl Author {
    /// A server that cannot say the user's name is also too old to check it, and the record then calls it unverified.
    pub async fn new(client: &Client, reason: &Reason) -> Self {
        let review =
            Api::<SelfSubjectReview>::all(client.clone()).create(&write::post_params(), &Default::default()).await;
        let vouched = review.ok().and_then(|review| review.status?.user_info?.username);
        let writer = vouched.or_else(|| std::env::var("USER").ok()).unwrap_or_default();
        Self { writer, person: None, reason: reason.text(), time: Timestamp::now() }
    }

    pub fn acting_for(self, person: Option<String>) -> Self {
        Self { person, ..self }
    }

    /// A request to a stage, with who makes it and why.
    pub fn sign(&self, request: &PromotionSpec) -> PromotionSpec {
        PromotionSpec {
            requested_by: self.person.clone().unwrap_or(self.writer.clone()),
            via: self.person.as_ref().map(|_| self.writer.clone()).unwrap_or_default(),
            reason: self.reason.clone(),
            id: Timestamp::now().to_string(),
            ..request.clone()
        }
    }

    /// A merge patch, with the annotation that records it.
    pub fn record(&self, mut patch: Value, Steering { action, stage, commit, detail }: Steering) -> Value {
        let id = sha256_hex(format!("{} {} {stage} {commit} {detail}", self.writer, self.time));
        let [stage, commit, detail] = [stage, commit, detail].map(String::from);
        let record = Record {
            action,
            time: exact_time(self.time),
            stage,
            commit,
            detail,
            reason: self.reason.clone(),
            on_behalf_of: self.person.clone().unwrap_or_default(),
        };
        let (key, value) = audit::annotation(&id[..16], &self.writer, &record);
        patch["metadata"]["annotations"][key] = value.into();
        patch
    }
}
