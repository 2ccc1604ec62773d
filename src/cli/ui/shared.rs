//! The state that all requests share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::body::Bytes;
use kube::Client;
use parking_lot::Mutex;
use tidegate_model::Key;
use tidegate_runtime::connect::Connection;
use tidegate_view::View;
use tokio::sync::{OnceCell, watch};

use super::access::{Reviews, Scope};
use super::signin::SignIn;

pub struct Shared {
    pub view: View,
    pub client: Client,
    pub connection: Connection,
    /// What the lists and the map are limited to.
    pub namespace: Option<String>,
    /// The hub's address, for someone who may have several.
    pub context: String,
    pub signin: Option<Arc<SignIn>>,
    pub allows_actions: bool,
    /// With no sign-in, there is no session that could have one.
    pub csrf_token: String,
    /// It is sent after each refresh of the view that may have changed something.
    pub health: watch::Sender<Health>,
    pub reviews: Reviews,
    /// By route and scope, the latest answer. Viewers with the same rights share the work.
    pub answers: Mutex<BTreeMap<(&'static str, Arc<Scope>), Versioned>>,
}

/// The version of the view, and the answer for it once someone has asked.
type Versioned = (u64, Arc<OnceCell<Answer>>);

/// Whether what the view has is current.
#[derive(Clone, Default, PartialEq)]
pub struct Health {
    /// The hub has been read once.
    pub is_read: bool,
    pub hub_answers: bool,
    /// The Lease of the controller has expired.
    pub controller_is_gone: bool,
    /// The Bundles whose status has long disagreed with their deployments.
    pub unreported: BTreeSet<Key>,
}

/// JSON, ready to be sent.
#[derive(Clone)]
pub struct Answer {
    pub body: Bytes,
    pub etag: String,
}
