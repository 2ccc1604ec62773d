//! Stands in for an OpenID Connect provider, and issues whatever token it is told to. The browser tests have a real one.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use anyhow::anyhow;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use crate::server::{Head, serve};

pub struct Issuer {
    pub url: String,
    key: EcdsaKeyPair,
    /// By code or refresh token, the answer that it gets once.
    grants: Arc<Mutex<BTreeMap<String, Value>>>,
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Issuer {
    pub fn start() -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}", listener.local_addr()?);
        let algorithm = &ECDSA_P256_SHA256_FIXED_SIGNING;
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::generate_pkcs8(algorithm, &random).map_err(|error| anyhow!("{error}"))?;
        let key = EcdsaKeyPair::from_pkcs8(algorithm, key.as_ref(), &random).map_err(|error| anyhow!("{error}"))?;
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let keys = json!({"keys": [{"kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)}]});
        let metadata = json!({
            "issuer": url, "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token"),
            "jwks_uri": format!("{url}/keys"), "response_types_supported": ["code"], "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["ES256", "none"],
        });
        let grants = Arc::<Mutex<BTreeMap<String, Value>>>::default();
        let own = grants.clone();
        serve(listener, move |mut socket| {
            let mut reader = BufReader::new(&socket);
            let head = Head::read(&mut reader)?;
            let mut form = vec![0; head.headers.get("content-length").map_or(Ok(0), |length| length.parse())?];
            reader.read_exact(&mut form)?;
            let granted = || url::form_urlencoded::parse(&form).find_map(|(_, value)| own.lock().remove(&*value));
            let (code, body) = match head.target.as_str() {
                "/keys" => (200, keys.clone()),
                "/token" => granted().map_or((400, json!({"error": "invalid_grant"})), |tokens| (200, tokens)),
                _ => (200, metadata.clone()),
            };
            Ok(write!(socket, "HTTP/1.0 {code} \r\nContent-Type: application/json\r\n\r\n{body}")?)
        });
        Ok(Self { url, key, grants })
    }

    pub fn sign(&self, claims: &Value) -> String {
        let signed = format!("{}.{}", encode(r#"{"alg":"ES256"}"#), encode(claims.to_string()));
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes()).expect("the system gives random bytes");
        format!("{signed}.{}", encode(signature))
    }

    /// Has a code, or a refresh token, give this ID token. Its refresh token is `after-` and the same.
    pub fn grant(&self, code: &str, id_token: String) {
        let tokens = json!({"access_token": "a", "token_type": "Bearer", "id_token": id_token, "refresh_token": format!("after-{code}")});
        self.grants.lock().insert(code.into(), tokens);
    }
}
