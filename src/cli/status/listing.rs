//! The objects that `tidegate status` shows of one hub.

use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::runtime::watcher;
use kube::{Api, Client};
use tidegate_runtime::Store;
use tidegate_view::row::Row;

use crate::cli::hub::hides_helmops;

/// Which objects to list.
pub struct Query<'a> {
    pub kinds: Vec<ApiResource>,
    /// Someone has named the kinds, so one that may not be read is an error.
    pub are_kinds_named: bool,
    /// `None` for all.
    pub namespace: Option<&'a str>,
    pub selector: &'a str,
}

pub struct Listing {
    kinds: Vec<Kind>,
}

struct Kind {
    name: String,
    api: Api<DynamicObject>,
    store: Store<DynamicObject>,
}

impl Listing {
    pub async fn read(client: &Client, query: &Query<'_>) -> kube::Result<Self> {
        let read = async |resource: &ApiResource| {
            let api = match query.namespace {
                Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
                None => Api::all_with(client.clone(), resource),
            };
            let list = api.list(&ListParams::default().labels(query.selector)).await;
            if !query.are_kinds_named && hides_helmops(&resource.kind, &list) {
                return Ok::<_, kube::Error>(None);
            }
            let store = Store::default();
            list?.into_iter().for_each(|object| store.remember(object));
            Ok(Some(Kind { name: resource.kind.clone(), api, store }))
        };
        let kinds = futures::future::try_join_all(query.kinds.iter().map(read)).await?;
        Ok(Self { kinds: kinds.into_iter().flatten().collect() })
    }

    /// Keeps it up to date for ever.
    pub async fn follow(&self, selector: &str) {
        let config = watcher::Config::default().labels(selector);
        let watches =
            self.kinds.iter().map(|kind| kind.store.follow_mapped(kind.api.clone(), config.clone(), Ok, |_| ()));
        futures::future::join_all(watches).await;
    }

    /// Whether one of its watches has broken.
    pub fn is_out_of_reach(&self) -> bool {
        self.kinds.iter().any(|kind| kind.store.has_listed() && !kind.store.is_current())
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.kinds.iter().flat_map(|kind| kind.store.all().into_iter().map(|object| row(&kind.name, &object)))
    }
}

fn row(kind: &str, object: &DynamicObject) -> Row {
    Row::new(kind, &object.metadata, object.data["spec"]["paused"] == true, &object.data["status"])
}
