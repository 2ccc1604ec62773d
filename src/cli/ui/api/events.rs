//! The live stream. It tells a viewer when to fetch again, and whether what they have is current.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::Stream;
use serde::Serialize;
use serde_json::json;

use super::viewer::Viewer;
use crate::cli::ui::error::Failure;

/// A session can end, and rights can change, while nothing changes on the hub.
const RECHECK: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Update {
    version: u64,
    live: bool,
    /// No summary can be trusted, as the controller has stopped writing them.
    controller_stopped: bool,
    context: String,
}

fn update(viewer: &Viewer, may_be_asked: bool) -> Update {
    let health = viewer.shared.health.borrow().clone();
    let is_unreported = health.unreported.iter().any(|bundle| viewer.lists("bundles", &bundle.namespace));
    Update {
        version: viewer.version(),
        live: health.hub_answers && may_be_asked,
        controller_stopped: health.controller_is_gone || is_unreported,
        context: viewer.shared.context.clone(),
    }
}

pub async fn events(viewer: Viewer) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let mut changes = viewer.shared.health.subscribe();
    changes.mark_changed();
    let stream = futures::stream::unfold((viewer, changes, None), |(mut viewer, mut changes, last)| async move {
        loop {
            let _ = tokio::time::timeout(RECHECK, changes.changed()).await;
            let next = match Viewer::of(&viewer.shared, &viewer.headers).await {
                Err(Failure(StatusCode::UNAUTHORIZED, _)) => return None,
                Err(_) => update(&viewer, false),
                Ok(renewed) => {
                    viewer = renewed;
                    update(&viewer, true)
                }
            };
            if last.as_ref() != Some(&next) {
                let event = Event::default().data(json!(next).to_string());
                return Some((Ok(event), (viewer, changes, Some(next))));
            }
        }
    });
    Sse::new(stream).keep_alive(KeepAlive::default())
}
