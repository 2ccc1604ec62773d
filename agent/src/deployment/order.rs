//! Which order a deployment is under: the hub's or, while the hub is out of reach, the one that the member remembers.

use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, Stamp};
use tidegate_model::Key;
use tidegate_model::base::names::ORPHAN;

use crate::deployment::Agent;
use crate::member::{Record, Standing};

pub enum Order {
    Hub(Arc<BundleDeployment>),
    /// The agent has started, and has not heard from the hub. It looks after what it has, and deletes nothing.
    Standing(Box<BundleDeployment>),
}

/// A deployment that is absent or being deleted orders nothing. Its objects and its record stay.
pub async fn find(agent: &Agent, name: &str) -> anyhow::Result<Option<Order>> {
    let mut record = agent.records.get(name).unwrap_or_default();
    let order = agent.orders.get(&Key::new(&agent.hub.namespace, name));
    if let Some(order) = order.filter(|order| order.metadata.deletion_timestamp.is_none()) {
        if order.spec.deployment_id != ORPHAN {
            return Ok(Some(Order::Hub(order)));
        }
        // Only the member still knows how an orphan was deployed.
        let options =
            record.standing.map(|standing| standing.options).or(record.applied.map(|applied| applied.options));
        let mut options = options.unwrap_or_default();
        options.keep_resources = order.spec.options.keep_resources.or(options.keep_resources);
        let spec = BundleDeploymentSpec { options, remove: true, ..order.spec.clone() };
        return Ok(Some(Order::Hub(Arc::new(BundleDeployment { spec, ..BundleDeployment::clone(&order) }))));
    }
    if agent.orders.has_listed() {
        if let Some(standing) =
            record.standing.as_mut().filter(|standing| !standing.is_idle && agent.orders.is_current())
        {
            standing.is_idle = true;
            agent.records.save(name, &record).await?;
        }
        return Ok(None);
    }
    let (Some(standing), Some(applied)) = (record.standing, record.applied) else { return Ok(None) };
    let spec = BundleDeploymentSpec {
        deployment_id: applied.id,
        options: standing.options,
        paused: standing.is_idle,
        ..BundleDeploymentSpec::default()
    };
    Ok(Some(Order::Standing(Box::new(BundleDeployment::new(name, spec)))))
}

/// The stamp of the last order that was taken, if this one is older. A hub that was restored from a backup would
/// otherwise prune by going back.
pub fn later_stamp(order: &BundleDeployment, record: &Record) -> Option<Stamp> {
    let (stamp, last) = (&order.spec.stamp, record.standing.as_ref()?);
    // Sequences count the orders of one BundleDeployment.
    let is_older =
        if order.uid().as_ref() == Some(&last.uid) { *stamp < last.stamp } else { stamp.time < last.stamp.time };
    (is_older && !stamp.time.is_empty()).then(|| last.stamp.clone())
}

/// What the member must remember of an order that it takes.
pub fn standing(order: &BundleDeployment, record: &Record) -> Standing {
    Standing {
        uid: order.uid().unwrap_or_default(),
        stamp: later_stamp(order, record).unwrap_or_else(|| order.spec.stamp.clone()),
        options: order.spec.options.clone(),
        is_idle: order.spec.paused || order.spec.remove,
    }
}
