//! Looks ahead at what a deployment's newest revision wants, so that an object can move between bundles.
//!
//! A receiver takes an object that its holder no longer wants, even if the holder's own change is still held. A giver
//! deletes none that another deployment wants, even if that one is still held.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{BundleDeployment, Options};
use tidegate_model::Key;
use tidegate_model::base::object;
use tidegate_model::base::object::ObjectId;
use tidegate_model::base::secrets::Masker;
use tidegate_model::error::describe;
use tidegate_model::manifest::chart::is_hook;
use tidegate_model::manifest::patches;
use tidegate_model::relations::source_of;
use tidegate_render::helm::Helm;
use tidegate_runtime::connect::is_transient;
use tokio::task::block_in_place;

use super::desired::{Desired, Kept};
use super::values;
use crate::deployment::Agent;
use crate::helm;
use crate::member::Release;

/// What can move.
#[derive(Clone, Copy)]
pub enum Thing<'a> {
    Object(&'a ObjectId),
    Release(&'a Release),
}

#[derive(Default)]
struct Wish {
    objects: BTreeSet<ObjectId>,
    release: Option<Release>,
}

impl Wish {
    fn has(&self, thing: Thing) -> bool {
        match thing {
            // The scope of a kind is not known ahead, so each object is entered with a namespace.
            Thing::Object(id) if id.namespace.is_empty() => self
                .objects
                .iter()
                .any(|other| (&other.group, &other.kind, &other.name) == (&id.group, &id.kind, &id.name)),
            Thing::Object(id) => self.objects.contains(id),
            Thing::Release(release) => self.release.as_ref() == Some(release),
        }
    }
}

/// The wishes that have been worked out, by deployment and revision. Its lock lets one `helm` at a time do so.
#[derive(Default)]
pub struct Wishes(tokio::sync::Mutex<HashMap<(String, String), Arc<Wish>>>);

/// Whether the newest revision of `deployment` has the thing. If that cannot be told, it does.
pub async fn still_wants(agent: &Agent, deployment: &str, thing: Thing<'_>) -> bool {
    match agent.orders.get(&Key::new(&agent.hub.namespace, deployment)) {
        None => !agent.orders.is_current(),
        Some(order) if is_leaving(&order) => false,
        Some(order) => wish(agent, &order, newest(&order)).await.map_or(true, |wish| wish.has(thing)),
    }
}

/// The other deployments that may take something over from this one.
pub struct Receivers {
    wishes: Vec<(String, Result<Arc<Wish>, String>)>,
    /// A later change to the source has been staged for another deployment, and may not have been for this one; or
    /// the orders are not all known.
    pub is_behind: bool,
}

impl Receivers {
    pub async fn of(agent: &Agent, giver: &str) -> Self {
        let (orders, mut all) = (agent.orders.all(), Vec::new());
        let giving = orders.iter().find(|order| order.name_any() == giver);
        let own = giving.map(|order| source_of(&**order));
        let is_behind =
            giving.filter(|giving| source_of(&***giving)[1..].iter().any(Option::is_some)).is_some_and(|giving| {
                let is_ahead = |other: &BundleDeployment| {
                    other.spec.staged_at > giving.spec.staged_at && own == Some(source_of(other))
                };
                !giving.spec.heirs.is_empty() || orders.iter().any(|other| is_ahead(other))
            });
        // Its own next revision may want an object back. A rollback is there to undo that one.
        let record = agent.records.get(giver).unwrap_or_default();
        if let Some(giving) = giving.filter(|giving| !is_leaving(giving) && !giving.spec.rollback)
            && newest(giving).0 != if record.unfinished { &giving.spec.deployment_id } else { record.applied_id() }
        {
            match wish(agent, giving, newest(giving)).await {
                Err(error) if !is_transient(&error) => {}
                wish => all.push((giver.to_owned(), wish.map_err(|error| describe(&*error)))),
            }
        }
        for order in orders.iter().filter(|order| order.name_any() != giver && !is_leaving(order)) {
            let (name, spec) = (order.name_any(), &order.spec);
            let record = agent.records.get(&name).unwrap_or_default();
            // One that is settled has claimed all that it wants, unless it gave some away and has been reverted.
            let is_open =
                |id: &str| id != record.applied_id() || record.unfinished || agent.records.overlap(giver, &name);
            let mut revisions = vec![newest(order), (&spec.deployment_id, &spec.options)];
            revisions.dedup_by_key(|(id, _)| *id);
            for revision in revisions.into_iter().filter(|(id, _)| !id.is_empty() && is_open(id)) {
                match wish(agent, order, revision).await {
                    // Only what one commit does to one source can be a move that nobody may see yet.
                    Err(error) if own != Some(source_of(&**order)) && !is_transient(&error) => {}
                    wish => all.push((name.clone(), wish.map_err(|error| describe(&*error)))),
                }
            }
        }
        Self { wishes: all, is_behind: is_behind || !agent.orders.is_current() }
    }

    /// Why the thing must stay, if it must.
    pub fn wait_for(&self, thing: Thing) -> Option<String> {
        self.wishes.iter().find_map(|(name, wish)| match wish {
            Ok(wish) => wish.has(thing).then(|| format!("stays until the bundle {name} has taken it over")),
            Err(_) => Some(format!("stays until the bundle {name} can be rendered, as it may take it over")),
        })
    }
}

fn is_leaving(order: &BundleDeployment) -> bool {
    order.spec.remove || (order.spec.staged_deployment_id.is_empty() && !order.spec.held_at.is_empty())
}

pub fn newest(BundleDeployment { spec, .. }: &BundleDeployment) -> (&str, &Options) {
    match spec.staged_deployment_id.as_str() {
        "" => (&spec.deployment_id, &spec.options),
        staged => (staged, &spec.staged_options),
    }
}

async fn wish(agent: &Agent, order: &BundleDeployment, (id, options): (&str, &Options)) -> anyhow::Result<Arc<Wish>> {
    let (name, mut known) = (order.name_any(), agent.wishes.0.lock().await);
    known.retain(|(name, id), _| {
        let order = agent.orders.get(&Key::new(&agent.hub.namespace, name));
        order.is_some_and(|order| [&order.spec.deployment_id, &order.spec.staged_deployment_id].contains(&id))
    });
    if let Some(wish) = known.get(&(name.clone(), id.into())) {
        return Ok(wish.clone());
    }
    let wish = match agent.records.get(&name)?.applied.filter(|applied| applied.id == id) {
        Some(applied) => {
            let Kept { objects } = agent.records.content(&name, &applied).await?;
            let objects = objects.iter().map(|wanted| ObjectId::from(&wanted.key)).collect();
            Wish { objects, release: (!applied.release.is_empty()).then(|| Release::of(&name, &applied.options)) }
        }
        None => render(agent, &name, Desired::fetch(agent, id).await?, options).await?,
    };
    Ok(known.entry((name, id.into())).insert_entry(Arc::new(wish)).get().clone())
}

async fn render(agent: &Agent, name: &str, desired: Desired, options: &Options) -> anyhow::Result<Wish> {
    let Desired { payload, mut parcel, .. } = desired;
    let (mut objects, mut wish) = (payload.objects, Wish::default());
    if let Some(chart) = &payload.chart {
        let (identity, helm) = (agent.identity(name, options)?, Helm::new(name, options)?);
        // Values that are not there yet seldom decide which objects there are.
        let _ = values::read_into(&mut parcel.values, &identity, options, &parcel.copies, &mut Masker::default()).await;
        let version = identity.client.apiserver_version().await?.git_version;
        helm::connect(&helm, &identity.config)?;
        let template = |flags: &[String]| helm.template(chart, &parcel.values, options, flags);
        block_in_place(|| {
            // With the cluster at hand, Helm refuses a kind whose CRD is yet to come.
            objects = template(&["--dry-run=server".into(), "--take-ownership".into(), "--is-upgrade".into()])
                .or_else(|_| template(&[format!("--kube-version={version}")]))?;
            parcel.copies.extend(helm.crds(chart, &parcel.values, options, Some(&version))?);
            anyhow::Ok(())
        })?;
        wish.release = Some(Release::of(name, options));
    }
    patches::apply(&mut objects, &parcel.patches, options)?;
    objects.retain(|object| payload.chart.is_none() || !is_hook(object));
    for mut key in objects.iter().chain(&parcel.copies).map(object::key) {
        if key.namespace.is_empty() || !options.namespace.is_empty() {
            key.namespace = options.target_namespace().into();
        }
        wish.objects.insert(ObjectId::from(&key));
    }
    Ok(wish)
}
