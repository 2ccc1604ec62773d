//! The audit trail says who has steered what, under a name that the API server has checked.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::eventually;
use tidegate_model::base::object::{items, text};

use crate::gates::canary;
use crate::notifying::{until_event, webhook};
use crate::slips::{folder, json_of, start, until_reason};
use crate::world::*;

/// Oldest first.
pub fn until_entries(world: &World, count: usize) -> Result<Vec<Value>> {
    eventually(|| {
        let all = json_of(world, "audit")?;
        ensure!(items(&all, "/items").len() == count, "{all}");
        Ok(items(&all, "/items").iter().rev().cloned().collect())
    })
}

#[test]
fn each_action_is_recorded_with_its_user_and_reason() -> Result<()> {
    let gated = canary("approval: true", "");
    let world = start("audited", &["a", "b"], &gated)?;
    let receiver = webhook(&world, "events: [Audit]")?;
    folder(&world, "web", &gated, "2")?;
    let commit = world.push(&[])?;
    until_reason(&world, "audited-web", "Approval")?;
    let mut count = 0;
    for (command, values) in [
        ("approve audited-web", "22"),
        ("rollback audited-web", "11"),
        ("retry audited-web", "21"),
        ("pause cluster b", "21"),
        ("resume cluster b", "21"),
        ("pin audited --cluster a", "21"),
        ("unpin audited --cluster a", "21"),
    ] {
        world.says(&format!("{command} --reason=ticket-{count}"), 0, &[]);
        world.until_values("v", values)?;
        count += 1;
        until_entries(&world, count)?;
    }
    world.says("resume cluster b", 0, &[]);
    world.kubectl(r#"patch gitrepo audited --type=merge -p {"spec":{"paused":true}}"#)?;
    let entries = until_entries(&world, count + 1)?;
    let line = |it: &Value| ["/action", "/kind", "/names/0", "/reason"].map(|field| text(it, field)).join(" ");
    let want = [
        "Approve Bundle audited-web ticket-0",
        "Rollback Bundle audited-web ticket-1",
        "Retry Bundle audited-web ticket-2",
        "Pause Cluster b ticket-3",
        "Resume Cluster b ticket-4",
        "Pin GitRepo audited ticket-5",
        "Unpin GitRepo audited ticket-6",
        "Pause GitRepo audited ",
    ];
    assert_eq!(Vec::from_iter(entries.iter().map(line)), want);
    let user = world.kubectl("auth whoami -o jsonpath={.status.userInfo.username}")?;
    assert!(entries[..count].iter().all(|it| it["user"] == user.as_str() && it["verified"] == true), "{entries:?}");
    assert_eq!(json!([entries[count]["user"], entries[count]["verified"]]), json!([null, false]));
    assert_eq!(until_event(&receiver, "Audit", &commit)?["audit"]["user"], user.as_str());
    assert_eq!(items(&json_of(&world, "audit b --since 1h")?, "/items").len(), 2);
    assert!(!world.get("bundles", "audited-web")?["metadata"].to_string().contains("tidegate.io/audit."));

    let forged = json!({"metadata": {"annotations": {"tidegate.io/audit.1": "someone\n{}"}}});
    let refusal = world.kubectl(&format!("patch bundle audited-web --type=merge -p {forged}")).unwrap_err();
    assert!(refusal.to_string().contains(&user), "{refusal}");
    Ok(())
}
