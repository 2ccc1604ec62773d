//! Says who runs a command, and why, for the audit trail.

use anyhow::ensure;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use serde_json::Value;
use tidegate_api::AuditAction;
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
    pub fn text(&self) -> String {
        self.reason.clone().unwrap_or_default()
    }
}

/// One run of a command.
#[derive(Default)]
pub struct Author {
    pub name: String,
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
        let name = vouched.or_else(|| std::env::var("USER").ok()).unwrap_or_default();
        Self { name, reason: reason.text(), time: Timestamp::now() }
    }

    /// A merge patch, with the annotation that records it.
    pub fn record(&self, mut patch: Value, Steering { action, stage, commit, detail }: Steering) -> Value {
        let id = sha256_hex(format!("{} {} {stage} {commit} {detail}", self.name, self.time));
        let [stage, commit, detail] = [stage, commit, detail].map(String::from);
        let record = Record { action, time: exact_time(self.time), stage, commit, detail, reason: self.reason.clone() };
        let (key, value) = audit::annotation(&id[..16], &self.name, &record);
        patch["metadata"]["annotations"][key] = value.into();
        patch
    }
}
