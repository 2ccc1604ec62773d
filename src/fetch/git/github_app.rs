//! Logs in as an installation of a GitHub App. Each repository gets a token that can only read it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tidegate_model::Diagnostic;
use tidegate_model::base::limits;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::text;
use url::Url;

use super::address::{Address, Scheme};
use super::error::GitError;
use super::timeouts;
use crate::http::{Agent, rate_limits};

/// The keys of the Secret, as in Fleet.
pub const KEYS: [&str; 3] = ["github_app_id", "github_app_installation_id", "github_app_private_key"];
/// How long before its end a token is replaced, so that it outlasts a fetch.
const MARGIN: Duration = Duration::from_secs(5 * 60);

/// All GitRepos share it. The key covers the App's private key, so only one that could mint a token is served it.
static TOKENS: Mutex<BTreeMap<String, Token>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Token {
    text: String,
    renew_at: Instant,
    ends_at: Instant,
}

pub struct GitHubApp {
    /// Its number, or its client ID.
    id: String,
    installation: u64,
    key: RsaKeyPair,
}

impl GitHubApp {
    /// The values of [`KEYS`].
    pub fn new(values: [String; 3]) -> Result<Self, Diagnostic> {
        if let Some((name, _)) = KEYS.iter().zip(&values).find(|(_, value)| value.trim().is_empty()) {
            return Err(format!("it has no {name}; a GitHub App needs {}", KEYS.join(", ")).into());
        }
        let [id, installation, key] = values.each_ref().map(|value| value.trim());
        let pem: String = key.lines().map(|line| format!("{}\n", line.trim())).collect();
        let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            _ => None,
        };
        Ok(Self {
            id: id.into(),
            installation: installation.parse().map_err(|_| format!("{} must be a number", KEYS[1]))?,
            key: key.ok_or_else(|| format!("{} is no RSA key in PEM; store the file that GitHub gives", KEYS[2]))?,
        })
    }

    /// `None` if the App is not installed on that repository.
    pub(super) fn token(&self, agent: &Agent, address: &Address) -> Result<Option<String>, GitError> {
        let key = self.cache_key(address);
        let held = {
            let mut tokens = TOKENS.lock();
            tokens.retain(|_, token| Instant::now() < token.ends_at);
            tokens.get(&key).cloned()
        };
        if let Some(held) = held.as_ref().filter(|held| Instant::now() < held.renew_at) {
            return Ok(Some(held.text.clone()));
        }
        let token = match self.mint(agent, address) {
            Ok(Some(token)) => token,
            Ok(None) => return Ok(None),
            // The API can be down while git is up.
            Err(error) => return held.map(|held| Some(held.text)).ok_or(error.about("the GitHub App gets no token")),
        };
        TOKENS.lock().insert(key, token.clone());
        Ok(Some(token.text))
    }

    /// For a token that the server has refused, as after it was revoked.
    pub(super) fn forget(&self, address: &Address) {
        TOKENS.lock().remove(&self.cache_key(address));
    }

    fn cache_key(&self, address: &Address) -> String {
        let key = sha256_hex(self.key.public());
        sha256_hex(json!([self.id, self.installation, key, address.url()]).to_string())
    }

    fn mint(&self, agent: &Agent, address: &Address) -> Result<Option<Token>, GitError> {
        let url = format!("{}/app/installations/{}/access_tokens", api_of(address)?, self.installation);
        let url = Url::parse(&url).map_err(|error| GitError::Invalid(format!("the URL is not valid: {error}")))?;
        let account = sha256_hex(self.key.public());
        rate_limits::check(&url, &account).map_err(|paused| GitError::Failed(paused.to_string()))?;
        let name = address.path.trim_end_matches('/').trim_end_matches(".git").rsplit('/').next().unwrap_or_default();
        let request = agent
            .post(&url, timeouts::idle())?
            .header("accept", "application/vnd.github+json")
            .header("authorization", format!("Bearer {}", self.jwt(Timestamp::now())?))
            .content_type("application/json");
        let asked_at = Instant::now();
        let body = json!({"repositories": [name], "permissions": {"contents": "read"}}).to_string();
        let mut response = request.send(body).map_err(|error| GitError::Failed(format!("{url}: {error}")))?;
        rate_limits::note(&url, &account, &response);
        let bytes = response.body_mut().with_config().limit(1 << 20).read_to_vec().unwrap_or_default();
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let advice = match response.status().as_u16() {
            201 => {
                // The lifetime goes by the server's clock, so that a wrong one here does no harm.
                let date =
                    response.headers().get("date").and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
                let token = token_in(&answer, date.unwrap_or_else(SystemTime::now), asked_at);
                return token.map(Some).ok_or_else(|| GitError::Failed(format!("{url} answers with no token")));
            }
            422 => return Ok(None),
            401 => "check github_app_id, the private key, and the hub's clock",
            404 => "check github_app_installation_id, and that this server is GitHub",
            429 => "its rate limit is reached",
            _ => "check the App's installation",
        };
        let said = limits::cut(text(&answer, "/message"), 200);
        Err(GitError::Failed(format!("{url} answers {} {said:?}; {advice}", response.status())))
    }

    /// GitHub takes one that ends within ten minutes, and advises to date it back against drifting clocks.
    fn jwt(&self, now: Timestamp) -> Result<String, GitError> {
        let encode = |json: Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
        let claims = json!({"iss": self.id, "iat": now.as_second() - 60, "exp": now.as_second() + 9 * 60});
        let signed = format!("{}.{}", encode(json!({"alg": "RS256", "typ": "JWT"})), encode(claims));
        let mut signature = vec![0; self.key.public().modulus_len()];
        let result = self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
        result.map_err(|_| GitError::Invalid("the App's private key cannot sign".into()))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

fn token_in(answer: &Value, date: SystemTime, asked_at: Instant) -> Option<Token> {
    let end: Timestamp = text(answer, "/expires_at").parse().ok()?;
    let lifetime = SystemTime::from(end).duration_since(date).unwrap_or_default().min(Duration::from_secs(24 * 3600));
    let ends_at = asked_at + lifetime;
    Some(Token { text: answer["token"].as_str()?.into(), renew_at: ends_at - MARGIN.min(lifetime / 2), ends_at })
}

/// github.com and Enterprise Cloud have a host for the API. Enterprise Server has a path.
fn api_of(address: &Address) -> Result<String, GitError> {
    let Address { scheme, host, port, .. } = address;
    let host = if host == "www.github.com" { "github.com" } else { host };
    match scheme {
        Scheme::Https | Scheme::Http if host == "github.com" || host.ends_with(".ghe.com") => {
            Ok(format!("https://api.{host}"))
        }
        Scheme::Https => Ok(format!("https://{host}:{port}/api/v3")),
        // Whoever reads the JWT can get a token for every repository of the App.
        Scheme::Http if address.is_on_this_machine() => Ok(format!("http://{host}:{port}/api/v3")),
        _ => Err(GitError::Invalid("that needs an https URL".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_is_found_for_each_kind_of_github() {
        for (repository, want) in [
            ("https://github.com/a/b", Some("https://api.github.com")),
            ("https://shop.ghe.com/a/b.git", Some("https://api.shop.ghe.com")),
            ("https://git.example.com:8443/a/b", Some("https://git.example.com:8443/api/v3")),
            ("http://git.example.com/a/b", None),
            ("git@github.com:a/b", None),
        ] {
            assert_eq!(api_of(&Address::parse(repository).unwrap()).ok().as_deref(), want);
        }
    }

    #[test]
    fn a_token_is_renewed_five_minutes_before_its_end_by_the_servers_clock() {
        let now = Instant::now();
        let token = token_in(&json!({"token": "t", "expires_at": "1970-01-01T01:00:00Z"}), SystemTime::UNIX_EPOCH, now)
            .unwrap();
        assert_eq!([token.renew_at, token.ends_at].map(|at| (at - now).as_secs()), [3_300, 3_600]);
    }

    #[test]
    fn an_incomplete_secret_is_an_error_that_names_the_key() {
        for (values, want) in
            [(["1", "", "k"], KEYS[1]), (["1", "one", "k"], KEYS[1]), (["1\n", "2\r\n", "k"], KEYS[2])]
        {
            let error = GitHubApp::new(values.map(String::from)).err().unwrap();
            assert!(error.message.split(';').next().unwrap().contains(want), "{error}");
        }
    }
}
