//! The identity under which the agent acts for a deployment: its own, or a service account that it impersonates.

use std::collections::HashMap;
use std::sync::Arc;

use kube::Config;
use parking_lot::Mutex;
use tidegate_api::Options;
use tidegate_model::base::syntax;
use tidegate_plan::member::Result;

use super::objects::Objects;

#[derive(Clone, clap::Args)]
pub struct Accounts {
    /// The namespace in which bundles' service accounts are looked up [default: the system namespace]
    #[arg(long, value_name = "NAME", env = "TIDEGATE_SERVICE_ACCOUNT_NAMESPACE", value_parser = syntax::dns_label_flag)]
    service_account_namespace: Option<String>,
    /// The service account of bundles that name none [default: the agent's own rights]
    #[arg(long, value_name = "NAME", env = "TIDEGATE_DEFAULT_SERVICE_ACCOUNT")]
    default_service_account: Option<String>,
}

pub struct Identities {
    own: Arc<Objects>,
    /// Where service accounts are looked up.
    pub namespace: String,
    default_account: Option<String>,
    by_account: Mutex<HashMap<String, Arc<Objects>>>,
}

impl Identities {
    pub fn new(own: Config, agent_namespace: &str, accounts: Accounts) -> Result<Self> {
        Ok(Self {
            own: Arc::new(Objects::new(own)?),
            namespace: accounts.service_account_namespace.unwrap_or_else(|| agent_namespace.into()),
            default_account: accounts.default_service_account.filter(|name| !name.is_empty()),
            by_account: Mutex::default(),
        })
    }

    pub fn own(&self) -> &Objects {
        &self.own
    }

    /// `None` if the agent acts with its own rights.
    pub fn account<'a>(&'a self, options: &'a Options) -> Option<&'a str> {
        match options.service_account.as_str() {
            "" => self.default_account.as_deref(),
            named => Some(named),
        }
    }

    pub fn of(&self, options: &Options) -> Result<Arc<Objects>> {
        let Some(account) = self.account(options) else { return Ok(self.own.clone()) };
        let mut by_account = self.by_account.lock();
        if let Some(objects) = by_account.get(account) {
            return Ok(objects.clone());
        }
        let mut config = self.own.config.clone();
        config.auth_info.impersonate = Some(format!("system:serviceaccount:{}:{account}", self.namespace));
        config.auth_info.impersonate_uid = None;
        config.auth_info.impersonate_groups = None;
        config.auth_info.impersonate_user_extra = None;
        let objects = Arc::new(Objects::new(config)?);
        by_account.insert(account.into(), objects.clone());
        Ok(objects)
    }
}
