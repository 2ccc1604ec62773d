//! As whom the agent acts for a deployment: itself, or a service account that it impersonates.

use std::collections::HashMap;
use std::sync::Arc;

use kube::Config;
use parking_lot::Mutex;
use tidegate_api::Options;
use tidegate_model::base::syntax;

use super::Objects;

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
    default: String,
    known: Mutex<HashMap<String, Arc<Objects>>>,
}

impl Identities {
    pub fn new(own: Config, home: &str, accounts: Accounts) -> anyhow::Result<Self> {
        Ok(Self {
            own: Arc::new(Objects::new(own)?),
            namespace: accounts.service_account_namespace.unwrap_or_else(|| home.into()),
            default: accounts.default_service_account.unwrap_or_default(),
            known: Mutex::default(),
        })
    }

    pub fn own(&self) -> &Objects {
        &self.own
    }

    /// Empty for the agent itself.
    pub fn account<'a>(&'a self, options: &'a Options) -> &'a str {
        if options.service_account.is_empty() { &self.default } else { &options.service_account }
    }

    pub fn of(&self, options: &Options) -> anyhow::Result<Arc<Objects>> {
        let (account, mut known) = (self.account(options), self.known.lock());
        if let Some(objects) = known.get(account).or(account.is_empty().then_some(&self.own)) {
            return Ok(objects.clone());
        }
        let mut config = self.own.config.clone();
        let user = &mut config.auth_info;
        user.impersonate = Some(format!("system:serviceaccount:{}:{account}", self.namespace));
        (user.impersonate_uid, user.impersonate_groups, user.impersonate_user_extra) = (None, None, None);
        Ok(known.entry(account.into()).insert_entry(Arc::new(Objects::new(config)?)).get().clone())
    }
}
