//! The routes of the JSON API.

mod actions;
mod commits;
mod details;
mod events;
mod fleet;
mod intents;
mod previews;
mod rows;
mod viewer;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use serde_json::{Value, json};
use viewer::Viewer;

use super::shared::Shared;

type Listing = fn(&Viewer) -> Value;

const LISTINGS: [(&str, Listing); 9] = [
    ("/gitrepos", rows::gitrepos),
    ("/helmops", rows::helmops),
    ("/bundles", rows::bundles),
    ("/clusters", rows::clusters),
    ("/clustergroups", rows::groups),
    ("/map", fleet::map),
    ("/windows", fleet::windows),
    ("/audit", fleet::audit),
    ("/commits", commits::all),
];

pub fn routes() -> Router<Arc<Shared>> {
    let with_listing = |routes: Router<_>, (route, make): (&'static str, Listing)| {
        routes.route(route, get(async move |viewer: Viewer| viewer.shared_answer(route, make).await))
    };
    let session = async |viewer: Viewer| {
        viewer
            .answer(|Viewer { person, csrf_token, shared, .. }| {
                let (user, groups) = person.as_ref().map(|person| (&person.name, &person.groups)).unzip();
                json!({"user": user, "groups": groups, "csrfToken": csrf_token, "actions": shared.allows_actions})
            })
            .await
    };
    let sign_out =
        async |viewer: Viewer| viewer.shared.signin.iter().for_each(|signin| signin.sign_out(&viewer.headers));
    LISTINGS
        .into_iter()
        .fold(Router::new(), with_listing)
        .route("/failures", get(fleet::failures))
        .route("/gitrepos/{namespace}/{name}", get(details::gitrepo))
        .route("/helmops/{namespace}/{name}", get(details::helmop))
        .route("/bundles/{namespace}/{name}", get(details::bundle))
        .route("/clusters/{namespace}/{name}", get(details::cluster))
        .route("/clustergroups/{namespace}/{name}", get(details::group))
        .route("/bundles/{namespace}/{name}/clusters/{cluster_namespace}/{cluster}", get(details::deployment))
        .route("/events", get(events::events))
        .route("/session", get(session))
        .route("/session/end", post(sign_out))
        .route("/rights/{resource}/{namespace}/{name}", get(actions::right))
        .route("/actions/preview", post(actions::preview))
        .route("/actions", post(actions::act))
}
