//! The routes that preview an action, and carry it out under the viewer's name.
//!
//! The preview has a hash of what it shows. An action is worked out anew, and is taken only if that gives the same hash.

use axum::body::Bytes;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::intents::Intent;
use super::previews::{CHANGED, Write, prepare};
use super::viewer::Viewer;
use crate::cli::author::{Author, Reason};
use crate::cli::ui::access::Right;
use crate::cli::ui::error::Failure;
use crate::cli::{Hub, pause, promotion};

#[derive(Deserialize)]
struct Request {
    intent: Intent,
    /// That of the preview.
    #[serde(default)]
    hash: String,
    #[serde(default)]
    reason: String,
}

/// Whether the page should offer what writes this object.
pub async fn right(viewer: Viewer, Path([resource, namespace, name]): Path<[String; 3]>) -> Result<Response, Failure> {
    let is_allowed =
        viewer.shared.allows_actions && viewer.may(Right::new("patch", &resource, &namespace, &name)).await?;
    viewer.answer(move |_| json!({"allowed": is_allowed})).await
}

pub async fn preview(viewer: Viewer, body: Bytes) -> Result<Response, Failure> {
    run(viewer, &body, false).await
}

pub async fn act(viewer: Viewer, body: Bytes) -> Result<Response, Failure> {
    run(viewer, &body, true).await
}

async fn run(viewer: Viewer, body: &[u8], acts: bool) -> Result<Response, Failure> {
    if !viewer.shared.allows_actions {
        return Err(Failure::forbidden("actions are off; start the dashboard with --allow-actions, or with sign-in"));
    }
    let invalid = |error: String| Failure(StatusCode::BAD_REQUEST, error);
    let Request { intent, hash, reason } = serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
    let reason = Reason::new(&reason).map_err(|error| invalid(format!("the reason: {error}")))?;
    let own = viewer.clone();
    let work = async move || {
        let hub = Hub { connection: own.shared.connection.clone(), namespace: intent.namespace.clone() };
        let prepared = prepare(&own, &hub, &intent).await?;
        if !acts {
            let hash = prepared.hash();
            let mut shown = prepared.shown;
            shown["summary"] = prepared.summary.into();
            shown["hash"] = hash.into();
            return Ok(shown);
        }
        if hash != prepared.hash() {
            return Err(Failure::conflict(CHANGED));
        }
        write(&own, &intent, prepared.write, &reason).await.map_err(Failure::conflict)?;
        Ok(json!({"summary": prepared.summary}))
    };
    // A preview renders bundles, which the thread of the watches must not wait for.
    let runtime = tokio::runtime::Handle::current();
    let answer =
        tokio::task::spawn_blocking(move || runtime.block_on(work())).await.map_err(Failure::unavailable)??;
    viewer.answer(|_| answer).await
}

async fn write(viewer: &Viewer, intent: &Intent, write: Write, reason: &Reason) -> anyhow::Result<()> {
    let client = &viewer.shared.client;
    let author =
        &Author::new(client, reason).await.acting_for(viewer.person.as_ref().map(|person| person.name.clone()));
    match write {
        Write::Pause { is_paused } => {
            let found =
                pause::find(&[intent.kind.resource().into(), intent.name.clone()], client, &intent.namespace).await?;
            pause::write_paused(found, is_paused, author).await
        }
        Write::Bundle(offer) => offer.take(client, author).await,
        Write::Stage(repo, change) => {
            promotion::submit(client, author, &repo, &change.stage, &change.request).await.map(drop)
        }
    }
}
