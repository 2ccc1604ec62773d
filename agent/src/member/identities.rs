//! As whom the agent acts for a deployment: itself, or a service account that it impersonates.

use std::collections::HashMap;
use std::sync::Arc;

use kube::Config;
use parking_lot::Mutex;

use super::Objects;

pub struct Identities {
    own: Arc<Objects>,
    /// The namespace that service accounts are looked up in.
    home: String,
    known: Mutex<HashMap<String, Arc<Objects>>>,
}

impl Identities {
    pub fn new(own: Config, home: &str) -> anyhow::Result<Self> {
        Ok(Self { own: Arc::new(Objects::new(own)?), home: home.into(), known: Mutex::default() })
    }

    pub fn own(&self) -> &Objects {
        &self.own
    }

    /// An empty `account` is the agent itself.
    pub fn of(&self, account: &str) -> anyhow::Result<Arc<Objects>> {
        let mut known = self.known.lock();
        if let Some(objects) = known.get(account).or(account.is_empty().then_some(&self.own)) {
            return Ok(objects.clone());
        }
        let mut config = self.own.config.clone();
        let user = &mut config.auth_info;
        user.impersonate = Some(format!("system:serviceaccount:{}:{account}", self.home));
        (user.impersonate_uid, user.impersonate_groups, user.impersonate_user_extra) = (None, None, None);
        Ok(known.entry(account.into()).insert_entry(Arc::new(Objects::new(config)?)).get().clone())
    }
}
