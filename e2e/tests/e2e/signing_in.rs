//! The dashboard's sign-in against tokens that no real provider would issue. The browser tests have the rest.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tidegate_e2e::dashboard::Dashboard;
use tidegate_e2e::oidc::{Issuer, encode};
use tidegate_e2e::{eventually, require};

use crate::world::shared_lab;

fn start(flags: &[&str]) -> Result<Dashboard> {
    let dashboard = Dashboard::start(shared_lab(), flags)?;
    eventually(|| require(dashboard.is_ready(), "it has not read the hub"))?;
    Ok(dashboard)
}

#[test]
fn only_a_valid_token_for_this_sign_in_opens_a_session() -> Result<()> {
    let dashboard = start(&[])?;
    let valid = || dashboard.claims("someone@example.com", "system:masters");
    for (claim, value) in [
        ("iss", json!("https://other.example.com")),
        ("aud", json!("other")),
        ("exp", json!(Timestamp::now().as_second() - 60)),
        ("nonce", json!("other")),
        ("email", json!("")),
        ("email", json!("system:admin")),
        ("email_verified", json!(false)),
    ] {
        let mut claims = valid();
        claims[claim] = value;
        assert!(dashboard.sign_in(claims).is_err(), "{claim}");
    }
    let with_nonce = |nonce: &str| {
        let mut claims = valid();
        claims["nonce"] = nonce.into();
        claims
    };
    let other = Issuer::start()?;
    assert!(dashboard.sign_in_with(|nonce| other.sign(&with_nonce(nonce))).is_err());
    let unsigned = |nonce: &str| format!("{}.{}.", encode(r#"{"alg":"none"}"#), encode(with_nonce(nonce).to_string()));
    assert!(dashboard.sign_in_with(unsigned).is_err());
    dashboard.issuer.grant("stolen", dashboard.issuer.sign(&valid()));
    assert_eq!(dashboard.stranger().get("/auth/callback?code=stolen&state=", "")?.status(), 403);

    let visitor = dashboard.sign_in(valid())?;
    assert_eq!(visitor.read("session")?.1["groups"], json!([]));
    assert_eq!(visitor.read("rights/clusters/fleet-default/a")?, (200, json!({"allowed": false})));
    Ok(())
}

#[test]
fn a_session_follows_its_renewed_token_and_ends_with_it_or_with_its_lifetime() -> Result<()> {
    let (dashboard, brief) = (start(&[])?, start(&["--session-lifetime=2s"])?);
    let ending = |group| {
        let mut claims = dashboard.claims("someone@example.com", group);
        claims["exp"] = (Timestamp::now().as_second() + 10).into();
        dashboard.sign_in(claims)
    };
    let (renewed, revoked) = (ending("before")?, ending("before")?);
    let later = dashboard.issuer.sign(&dashboard.claims("someone@example.com", "after"));
    dashboard.issuer.grant(&format!("after-{}", renewed.code), later);
    let outlived = brief.sign_in(brief.claims("someone@example.com", "before"))?;
    eventually(|| {
        ensure!(renewed.read("session")?.1["groups"] == json!(["after"]), "it has the old groups");
        require([revoked.read("session")?.0, outlived.read("session")?.0] == [401, 401], "a session lasts")
    })
}
