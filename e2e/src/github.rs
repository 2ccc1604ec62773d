//! Stands in for the API of GitHub Enterprise Server, as far as an App needs it to read repositories.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

pub const APP_ID: &str = "41";
pub const INSTALLATION_ID: &str = "42";

pub struct App {
    public_key: Vec<u8>,
    /// The names of the repositories that it is installed on.
    pub repositories: Vec<String>,
    pub lifetime: Duration,
    /// By token, the one repository that it reads, and its end.
    pub tokens: BTreeMap<String, (String, Timestamp)>,
    pub minted: usize,
    /// How many requests came with a token that had expired.
    pub late_requests: usize,
}

impl App {
    /// `key` is in PKCS#1, as GitHub issues it.
    pub fn new(key: &str, repositories: &[&str]) -> anyhow::Result<Self> {
        let key = PrivatePkcs1KeyDer::from_pem_slice(key.as_bytes())?;
        let key = RsaKeyPair::from_der(key.secret_pkcs1_der()).map_err(|error| anyhow!("{error}"))?;
        Ok(Self {
            public_key: key.public().as_ref().into(),
            repositories: repositories.iter().map(ToString::to_string).collect(),
            lifetime: Duration::from_secs(3_600),
            tokens: BTreeMap::new(),
            minted: 0,
            late_requests: 0,
        })
    }

    /// Answers a request below `/api/v3`.
    pub(crate) fn answer(&mut self, request: &str, authorization: &str, body: &Value) -> (u16, Value) {
        if let Err(error) = self.check_jwt(authorization) {
            return (401, json!({"message": error.to_string()}));
        }
        if request != format!("POST /app/installations/{INSTALLATION_ID}/access_tokens") {
            return (404, json!({"message": "Not Found"}));
        }
        // GitHub would also give a wider token, which Tidegate must never ask for.
        let is_narrow = |name: &&String| *body == json!({"repositories": [name], "permissions": {"contents": "read"}});
        let Some(repository) = self.repositories.iter().find(is_narrow) else {
            return (422, json!({"message": "not accessible to the installation"}));
        };
        self.minted += 1;
        let token = format!("ghs_sesame{}", self.minted);
        let end = Timestamp::now() + self.lifetime;
        self.tokens.insert(token.clone(), (repository.clone(), end));
        (201, json!({"token": token, "expires_at": end.to_string()}))
    }

    fn check_jwt(&self, authorization: &str) -> anyhow::Result<()> {
        let (signed, signature) =
            authorization.strip_prefix("Bearer ").and_then(|it| it.rsplit_once('.')).context("no JWT")?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
        ensure!(key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature)?).is_ok(), "a wrong signature");
        let decode = |part: &str| anyhow::Ok(serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(part)?)?);
        let (header, claims) = signed.split_once('.').context("no claims")?;
        let header = decode(header)?;
        let claims = decode(claims)?;
        let ahead = |claim: &str| claims[claim].as_i64().map(|time| time - Timestamp::now().as_second());
        ensure!(header["alg"] == "RS256" && claims["iss"] == APP_ID, "a wrong algorithm or issuer");
        ensure!(matches!((ahead("iat"), ahead("exp")), (Some(..=0), Some(1..=600))), "a wrong time");
        Ok(())
    }

    /// Whether git's `user:password` may read a path.
    pub(crate) fn allows(&mut self, login: &str, path: &str) -> bool {
        let token = login.strip_prefix("x-access-token:").and_then(|token| self.tokens.get(token));
        let Some((repository, end)) = token else { return false };
        let is_late = *end <= Timestamp::now();
        self.late_requests += usize::from(is_late);
        !is_late && path.starts_with(&format!("/{repository}.git/"))
    }
}
