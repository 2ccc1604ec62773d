//! Writes one request to a stage's Promotion, and waits for the controller's answer.

use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use kube::api::Patch;
use kube::{Api, Client};
use serde_json::json;
use tidegate_api::{Assignment, HandledRequest, Promotion, PromotionSpec};
use tidegate_model::{Key, stages};
use tidegate_runtime::connect::code;
use tidegate_runtime::write;

use crate::cli::author::Author;

/// The controller may have to fetch a commit first.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(100);

pub async fn request(
    client: &Client,
    author: &Author,
    repo: &Key,
    stage: &str,
    spec: &PromotionSpec,
) -> anyhow::Result<HandledRequest> {
    let key = stages::promotion_key(repo, stage);
    let spec = author.sign(spec);
    let promotions = Api::<Promotion>::namespaced(client.clone(), &key.namespace);
    // A merge would keep the fields of the last request that this one does not have.
    let whole = serde_json::from_value(json!([{"op": "add", "path": "/spec", "value": spec}]))?;
    promotions.patch(&key.name, &write::patch_params(), &Patch::Json::<()>(whole)).await.map_err(
        |error| match code(&error) {
            Some(403) => anyhow!(
                "you may not change what the stage {stage} runs; you need `patch` on promotions.tidegate.io/{}",
                key.name
            ),
            Some(404) => anyhow!("the controller has not made the Promotion {key} yet; check that it runs"),
            _ => error.into(),
        },
    )?;

    let assignments = Api::<Assignment>::namespaced(client.clone(), &repo.namespace);
    let start = Instant::now();
    loop {
        // The Promotion is read first, so that an answer cannot slip in between the two.
        let is_replaced = promotions.get(&key.name).await.is_ok_and(|stored| stored.spec != spec);
        let answers = assignments.get(&repo.name).await?.spec.requests;
        if let Some(answer) = answers.into_iter().find(|answer| answer.stage == stage && answer.request == spec) {
            ensure!(answer.refusal.is_empty(), "{}", answer.refusal);
            return Ok(answer);
        }
        ensure!(
            !is_replaced,
            "someone else's request for {stage} has replaced this one; see `tidegate stages {}`",
            repo.name
        );
        if start.elapsed() > PATIENCE {
            bail!("the controller has not answered; it will carry the request out once it runs");
        }
        tokio::time::sleep(POLL).await;
    }
}
