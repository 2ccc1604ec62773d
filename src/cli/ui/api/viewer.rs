//! The person behind one request, and the hub as they may see it. Every route reads the hub through this.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use kube::ResourceExt;
use serde_json::Value;
use subtle::ConstantTimeEq;
use tidegate_model::Key;
use tidegate_model::base::names::{self, sha256_hex};
use tidegate_runtime::write::Kind;
use tidegate_runtime::{Caches, Store};
use tidegate_view::{Entry, Rollout};

use crate::cli::ui::access::{self, Right, Scope};
use crate::cli::ui::error::Failure;
use crate::cli::ui::shared::{Answer, Shared};
use crate::cli::ui::signin::Person;

/// For how many clusters of one answer it is asked whether the person may read their deployments.
const MOST_REVIEWS: usize = 200;
const MOST_ANSWERS: usize = 500;

#[derive(Clone)]
pub struct Viewer {
    pub shared: Arc<Shared>,
    /// `None` with no sign-in. The watches then have the user's own rights.
    pub person: Option<Arc<Person>>,
    pub scope: Arc<Scope>,
    pub csrf_token: String,
    pub headers: HeaderMap,
}

impl FromRequestParts<Arc<Shared>> for Viewer {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Failure> {
        let viewer = Self::of(shared, &request.headers).await?;
        let sent = request.headers.get("x-csrf-token").map_or(&[][..], |token| token.as_bytes());
        if request.method == Method::POST && !bool::from(sent.ct_eq(viewer.csrf_token.as_bytes())) {
            return Err(Failure::forbidden("the header X-CSRF-Token must have the csrfToken of /api/v1/session"));
        }
        Ok(viewer)
    }
}

impl Viewer {
    pub async fn of(shared: &Arc<Shared>, headers: &HeaderMap) -> Result<Self, Failure> {
        let (person, scope, csrf_token) = match &shared.signin {
            None => (None, Scope::default(), shared.csrf_token.clone()),
            Some(signin) => {
                let session = signin.session(headers).await;
                let (person, token) =
                    session.ok_or(Failure(StatusCode::UNAUTHORIZED, "sign in at /auth/login".into()))?;
                let scope = shared.reviews.scope(&shared.client, &person, &shared.view.namespaces()).await?;
                (Some(person), scope, token)
            }
        };
        Ok(Self { shared: shared.clone(), person, scope: Arc::new(scope), csrf_token, headers: headers.clone() })
    }

    pub fn caches(&self) -> &Caches {
        &self.shared.view.caches
    }

    /// It grows with each change in a namespace of theirs, so it tells nothing of any other. Zero until the hub is read.
    pub fn version(&self) -> u64 {
        let is_read = self.shared.health.borrow().is_read;
        u64::from(is_read) * (1 + self.shared.view.version(|namespace| self.scope.lists_anything(namespace)))
    }

    /// Whether objects of a resource in this namespace are in the lists. With no sign-in, `-n` narrows those. The page of
    /// one object goes by rights alone, and asks `scope`.
    pub fn lists(&self, resource: &str, namespace: &str) -> bool {
        self.scope.lists(resource, namespace) && self.shared.namespace.as_ref().is_none_or(|own| own == namespace)
    }

    pub fn list<K: Kind>(&self, store: &Store<K>) -> Vec<Arc<K>> {
        let mut all = store.all();
        all.retain(|object| self.lists(&K::plural(&()), &object.namespace().unwrap_or_default()));
        all
    }

    /// The answer is the same for what does not exist and for what they may not see.
    pub async fn get<K: Kind>(&self, store: &Store<K>, key: &Key) -> Result<Arc<K>, Failure> {
        self.ensure_read()?;
        let resource = K::plural(&());
        let may = self.scope.lists(&resource, &key.namespace)
            || self.may(Right::new("get", &resource, &key.namespace, &key.name)).await?;
        store
            .get(key)
            .filter(|_| may)
            .ok_or_else(|| Failure::not_found(format!("there is no {} {key} that you may see", K::kind(&()))))
    }

    /// The rollouts of the Bundles in the lists.
    pub fn rollouts(&self) -> Vec<(Key, Arc<Rollout>)> {
        self.shared.view.rollouts().into_iter().filter(|(bundle, _)| self.lists("bundles", &bundle.namespace)).collect()
    }

    /// A rollout's deployments, on the clusters that they may see.
    pub fn entries<'a>(&'a self, rollout: &'a Rollout) -> impl Iterator<Item = (&'a Key, &'a Entry)> {
        rollout.deployments.iter().filter(|(cluster, _)| self.scope.lists("clusters", &cluster.namespace))
    }

    pub async fn may(&self, right: Right) -> Result<bool, Failure> {
        let Some(person) = &self.person else { return Ok(true) };
        self.shared.reviews.allows(&self.shared.client, person, right).await
    }

    /// As [`Self::may`], but asked now.
    pub async fn require(&self, right: &Right) -> Result<(), Failure> {
        let Right { verb, resource, namespace, name } = right;
        match &self.person {
            Some(person) if !access::review(&self.shared.client, person, right).await? => {
                let object = format!("{resource} {name}");
                Err(Failure::forbidden(format!("that takes the right to {verb} {} in {namespace}", object.trim())))
            }
            _ => Ok(()),
        }
    }

    /// Empties the messages of the deployments that they may not read, since those can quote an object's values.
    pub async fn without_unread(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>, Failure> {
        let Some(person) = &self.person else { return Ok(entries) };
        let home = |entry: &Entry| {
            entry.cluster.split_once('/').map(|(namespace, name)| names::cluster_namespace(namespace, name))
        };
        let homes: BTreeSet<String> =
            entries.iter().filter(|entry| !entry.message.is_empty()).filter_map(home).collect();
        let homes = homes.into_iter().take(MOST_REVIEWS).collect();
        let Shared { reviews, client, .. } = &*self.shared;
        if let Some(allowed) = reviews.where_allowed(client, person, ("list", "bundledeployments"), homes).await? {
            let is_unread =
                |entry: &&mut Entry| !entry.message.is_empty() && home(entry).is_none_or(|it| !allowed.contains(&it));
            entries.iter_mut().filter(is_unread).for_each(|entry| entry.message.clear());
        }
        Ok(entries)
    }

    pub fn ensure_read(&self) -> Result<(), Failure> {
        if self.version() == 0 { Err(Failure::unavailable("the hub has not been read yet")) } else { Ok(()) }
    }

    /// For a route whose answer follows from the scope alone. It is made once for each version and scope.
    pub async fn shared_answer(self, route: &'static str, make: fn(&Self) -> Value) -> Result<Response, Failure> {
        self.ensure_read()?;
        let version = self.version();
        let cell = {
            let mut all = self.shared.answers.lock();
            if all.len() > MOST_ANSWERS {
                all.clear();
            }
            let kept = all.entry((route, self.scope.clone())).or_default();
            if kept.0 < version {
                *kept = (version, Arc::default());
            }
            kept.1.clone()
        };
        Ok(self.respond(cell.get_or_try_init(|| self.make(make)).await?))
    }

    pub async fn answer(&self, make: impl FnOnce(&Self) -> Value + Send + 'static) -> Result<Response, Failure> {
        Ok(self.respond(&self.make(make).await?))
    }

    /// On another thread, as that of the watches must not wait for it.
    async fn make(&self, make: impl FnOnce(&Self) -> Value + Send + 'static) -> Result<Answer, Failure> {
        let viewer = self.clone();
        let work = move || {
            let body = make(&viewer).to_string();
            Answer { etag: format!("\"{:.32}\"", sha256_hex(&body)), body: body.into() }
        };
        tokio::task::spawn_blocking(work).await.map_err(Failure::unavailable)
    }

    fn respond(&self, Answer { body, etag }: &Answer) -> Response {
        let headers = [(header::CONTENT_TYPE, "application/json"), (header::ETAG, etag)];
        match self.headers.get(header::IF_NONE_MATCH) {
            Some(known) if known == etag => (StatusCode::NOT_MODIFIED, headers).into_response(),
            _ => (headers, body.clone()).into_response(),
        }
    }
}
