//! Lists the Bundles of a source.

use kube::api::ListParams;
use kube::{Api, Client};
use tidegate_api::Bundle;
use tidegate_model::base::limits::BUNDLE_PAGE;

use crate::Guard;

/// Whose Bundles these are: the label that marks them, and its value.
pub struct Owner<'a> {
    pub namespace: &'a str,
    pub label: &'static str,
    pub name: &'a str,
}

impl Owner<'_> {
    pub async fn bundles(&self, client: &Client) -> kube::Result<Vec<Bundle>> {
        let mut page = ListParams::default().labels(&format!("{}={}", self.label, self.name)).limit(BUNDLE_PAGE);
        let (api, mut all) = (Api::<Guard<Bundle>>::namespaced(client.clone(), self.namespace), Vec::new());
        loop {
            let list = api.list(&page).await?;
            all.extend(list.items.into_iter().filter_map(|guard| guard.open().ok()));
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok(all);
            }
        }
    }
}
