//! Mirrors the objects in `readBack`, each under a watch of its own.

use std::sync::Arc;

use anyhow::ensure;
use serde_json::Value;
use tidegate_api::{AnyMap, Options, Presence, ReadBack, ReadBackStatus};
use tidegate_model::Key;
use tidegate_model::base::limits;
use tidegate_model::compare::readback;
use tidegate_model::error::describe;
use tidegate_model::manifest::kinds;

use crate::deployment::Agent;
use crate::member::{Served, Watch};

#[derive(Default)]
pub struct Mirrors {
    /// The entries, the account and the namespaces that these are for.
    made_for: Options,
    all: Vec<Mirror>,
}

struct Mirror {
    entry: ReadBack,
    watch: Option<(Served, Arc<Watch>)>,
    /// With the version that the watch had just before the read.
    seen: Option<(Option<String>, ReadBackStatus)>,
}

impl Mirrors {
    pub async fn read(&mut self, agent: &Agent, name: &str, options: &Options) -> Vec<ReadBackStatus> {
        let Options { read_back, service_account, namespace, default_namespace, .. } = options.clone();
        let options = Options { read_back, service_account, namespace, default_namespace, ..Options::default() };
        if self.made_for != options {
            let entries = options.read_back.iter().take(limits::READ_BACK_ENTRIES);
            self.all = entries.map(|entry| Mirror { entry: entry.clone(), watch: None, seen: None }).collect();
            self.made_for = options;
        }
        let (mut statuses, mut room) = (Vec::new(), limits::READ_BACK_BYTES);
        for mirror in &mut self.all {
            let mut status = mirror.read(agent, name, &self.made_for).await.unwrap_or_else(|error| ReadBackStatus {
                key: mirror.entry.key.clone(),
                message: limits::cut(&describe(&*error), limits::DETAIL_BYTES),
                ..ReadBackStatus::default()
            });
            match room.checked_sub(Value::from(status.object.0.clone()).to_string().len()) {
                Some(left) => room = left,
                None if status.object.0.is_empty() => {}
                None => {
                    let limit = limits::READ_BACK_BYTES >> 10;
                    status.message =
                        format!("past the limit of {limit} KiB for all of readBack; pick parts with jsonPointers");
                    status.object = AnyMap::default();
                }
            }
            statuses.push(status);
        }
        statuses
    }

    /// Whether some object could change without a watch telling of it.
    pub fn need_polling(&self) -> bool {
        self.all.iter().any(|mirror| mirror.seen.is_none())
    }
}

impl Mirror {
    async fn read(&mut self, agent: &Agent, name: &str, options: &Options) -> anyhow::Result<ReadBackStatus> {
        let (objects, key) = (agent.identity(name, options)?, &mut self.entry.key);
        if self.watch.is_none() {
            let Some(served) = objects.served(&key.api_version, &key.kind).await? else {
                let message = format!("this cluster has no kind {} in {}", key.kind, key.api_version);
                ensure!(kinds::is_namespaced(key).is_none(), "{message}; check the spelling");
                return Ok(ReadBackStatus { key: key.clone(), state: Presence::Absent, message, ..Default::default() });
            };
            if !served.namespaced {
                key.namespace.clear();
            } else if key.namespace.is_empty() {
                key.namespace = options.target_namespace().into();
            }
            let confined = &options.namespace;
            ensure!(
                confined.is_empty() || *confined == key.namespace,
                "the bundle is confined to the namespace {confined}"
            );
            let watch = agent.watches.join(&served, Some(Key::new(&key.namespace, &key.name)), name);
            self.watch = Some((served, watch));
        }
        let Some((served, watch)) = &self.watch else { unreachable!("it was just set") };
        let (is_watched, version) = (watch.is_current(), watch.version_of(key));
        if let Some((_, status)) = self.seen.take().filter(|(then, _)| is_watched && *then == version) {
            return Ok(self.seen.insert((version, status)).1.clone());
        }
        let key = key.clone();
        let status = match objects.get(served, &key).await?.map(|live| readback::mirror(&self.entry, live)) {
            Some(Value::Object(parts)) => {
                ReadBackStatus { key, state: Presence::Present, object: AnyMap(parts), ..ReadBackStatus::default() }
            }
            _ => ReadBackStatus { key, state: Presence::Absent, ..ReadBackStatus::default() },
        };
        self.seen = is_watched.then(|| (version, status.clone()));
        Ok(status)
    }
}
