//! A dashboard with sign-in, and a client that talks to it as its page does.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use ureq::Body;
use ureq::http::Response;

use crate::oidc::Issuer;
use crate::{Lab, Process, free_port, program};

pub struct Dashboard {
    pub process: Process,
    pub issuer: Issuer,
    url: String,
}

pub struct Visitor {
    agent: ureq::Agent,
    url: String,
    pub cookie: String,
    /// The code with which they signed in.
    pub code: String,
}

fn header(response: &Response<Body>, name: &str) -> anyhow::Result<String> {
    Ok(response.headers().get(name).with_context(|| format!("{}, and no {name}", response.status()))?.to_str()?.into())
}

fn cookie_of(response: &Response<Body>) -> anyhow::Result<String> {
    Ok(header(response, "set-cookie")?.split(';').next().unwrap_or_default().into())
}

impl Dashboard {
    /// It has an administrator's rights.
    pub fn start(lab: &Lab, flags: &[&str]) -> anyhow::Result<Self> {
        let issuer = Issuer::start()?;
        let address = format!("127.0.0.1:{}", free_port()?);
        let mut command = lab.hub.command(program("tidegate")?);
        command.args(["ui", "--listen", &address, "--oidc-issuer", &issuer.url, "--oidc-client-id=dashboard"]);
        Ok(Self { process: lab.spawn("dashboard", command.args(flags))?, issuer, url: format!("http://{address}") })
    }

    /// Someone who has not signed in.
    pub fn stranger(&self) -> Visitor {
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        Visitor { agent: config.build().into(), url: self.url.clone(), cookie: String::new(), code: String::new() }
    }

    pub fn is_ready(&self) -> bool {
        self.stranger().get("/readyz", "").is_ok_and(|response| response.status() == 200)
    }

    /// Those of a valid token.
    pub fn claims(&self, name: &str, group: &str) -> Value {
        let now = Timestamp::now().as_second();
        json!({"iss": self.issuer.url, "aud": "dashboard", "sub": name, "email": name, "groups": [group], "iat": now, "exp": now + 3_600})
    }

    /// `token` makes the ID token for a nonce.
    pub fn sign_in_with(&self, token: impl FnOnce(&str) -> String) -> anyhow::Result<Visitor> {
        let mut visitor = self.stranger();
        let started = visitor.get("/auth/login", "")?;
        let asked: BTreeMap<String, String> =
            url::Url::parse(&header(&started, "location")?)?.query_pairs().into_owned().collect();
        ensure!(asked["code_challenge_method"] == "S256", "it uses no PKCE");
        visitor.cookie = cookie_of(&started)?;
        visitor.code = format!("code-{}", asked["state"]);
        self.issuer.grant(&visitor.code, token(&asked["nonce"]));
        let ended = visitor.get(&format!("/auth/callback?code={}&state={}", visitor.code, asked["state"]), "")?;
        Ok(Visitor { cookie: cookie_of(&ended)?, ..visitor })
    }

    pub fn sign_in(&self, mut claims: Value) -> anyhow::Result<Visitor> {
        self.sign_in_with(|nonce| {
            claims["nonce"] = claims.get("nonce").cloned().unwrap_or(nonce.into());
            self.issuer.sign(&claims)
        })
    }
}

impl Visitor {
    pub fn get(&self, path: &str, etag: &str) -> anyhow::Result<Response<Body>> {
        let request = self.agent.get(format!("{}{path}", self.url)).header("Cookie", &self.cookie);
        Ok(request.header("If-None-Match", etag).call()?)
    }

    /// The status and the JSON of a route below `/api/v1/`.
    pub fn read(&self, route: &str) -> anyhow::Result<(u16, Value)> {
        let mut response = self.get(&format!("/api/v1/{route}"), "")?;
        Ok((response.status().into(), serde_json::from_reader(response.body_mut().as_reader())?))
    }
}
