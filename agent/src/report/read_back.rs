//! Copies the objects that `readBack` names into the status. Each is under a watch of its own.

use std::sync::Arc;

use serde_json::Value;
use tidegate_api::{AnyMap, Options, Presence, ReadBack, ReadBackStatus};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::compare::readback;
use tidegate_model::manifest::kinds;
use tidegate_plan::member::{DeployError, Result};

use crate::context::Agent;
use crate::member::{ObjectApi, Watch};

#[derive(Default)]
pub struct ReadBacks {
    /// The entries, the account and the namespaces that `all` was made for.
    options: Options,
    all: Vec<WatchedEntry>,
}

struct WatchedEntry {
    entry: ReadBack,
    watch: Option<(ObjectApi, Arc<Watch>)>,
    cached: Option<CachedRead>,
}

struct CachedRead {
    /// What the watch had just before the read. `None` if it had no such object.
    resource_version: Option<String>,
    status: ReadBackStatus,
}

impl ReadBacks {
    pub async fn read(&mut self, agent: &Agent, name: &str, options: &Options) -> Vec<ReadBackStatus> {
        let Options { read_back, service_account, namespace, default_namespace, .. } = options.clone();
        let options = Options { read_back, service_account, namespace, default_namespace, ..Options::default() };
        if self.options != options {
            let entries = options.read_back.iter().take(limits::READ_BACK_ENTRIES);
            self.all = entries.map(|entry| WatchedEntry { entry: entry.clone(), watch: None, cached: None }).collect();
            self.options = options;
        }
        let mut statuses = Vec::new();
        let mut bytes_left = limits::READ_BACK_BYTES;
        for watched in &mut self.all {
            let mut status = watched.read(agent, name, &self.options).await.unwrap_or_else(|error| ReadBackStatus {
                key: watched.entry.key.clone(),
                message: limits::cut(&error.to_string(), limits::DETAIL_BYTES),
                ..ReadBackStatus::default()
            });
            let size = Value::from(status.object.0.clone()).to_string().len();
            if size <= bytes_left {
                bytes_left -= size;
            } else if !status.object.0.is_empty() {
                let limit = limits::READ_BACK_BYTES >> 10;
                status.message =
                    format!("past the limit of {limit} KiB for all of readBack; pick parts with jsonPointers");
                status.object = AnyMap::default();
            }
            statuses.push(status);
        }
        statuses
    }

    /// Whether some object could change without a watch event.
    pub fn need_polling(&self) -> bool {
        self.all.iter().any(|watched| watched.cached.is_none())
    }
}

impl WatchedEntry {
    async fn read(&mut self, agent: &Agent, name: &str, options: &Options) -> Result<ReadBackStatus> {
        let objects = agent.identity(name, options)?;
        let key = &mut self.entry.key;
        let (api, watch) = match &self.watch {
            Some(joined) => joined,
            None => {
                let Some(mut api) = objects.api(key).await? else {
                    let message = format!("this cluster has no kind {} in {}", key.kind, key.api_version);
                    // A custom kind may yet be installed, but a built-in one must be a mistake.
                    if kinds::is_namespaced(key).is_some() {
                        return Err(DeployError::invalid(format!("{message}; check the spelling")));
                    }
                    return Ok(ReadBackStatus {
                        key: key.clone(),
                        state: Presence::Absent,
                        message,
                        ..Default::default()
                    });
                };
                if !api.served.namespaced {
                    key.namespace.clear();
                } else if key.namespace.is_empty() {
                    key.namespace = options.target_namespace().into();
                }
                let confined = &options.namespace;
                if !confined.is_empty() && *confined != key.namespace {
                    return Err(DeployError::invalid(format!("the bundle is confined to the namespace {confined}")));
                }
                let watch = agent.watches.join(&api.served.resource, Some(Key::new(&key.namespace, &key.name)), name);
                api.key = key.clone();
                &*self.watch.insert((api, watch))
            }
        };
        let is_watched = watch.is_current();
        let resource_version = watch.version_of(key);
        self.cached.take_if(|cached| !is_watched || cached.resource_version != resource_version);
        if let Some(cached) = &self.cached {
            return Ok(cached.status.clone());
        }
        let mut status = ReadBackStatus { key: key.clone(), state: Presence::Absent, ..ReadBackStatus::default() };
        if let Some(live) = api.get().await?
            && let Value::Object(parts) = readback::mirror(&self.entry, live)
        {
            status.state = Presence::Present;
            status.object = AnyMap(parts);
        }
        if is_watched {
            self.cached = Some(CachedRead { resource_version, status: status.clone() });
        }
        Ok(status)
    }
}
