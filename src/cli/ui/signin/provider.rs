//! The calls to the OpenID Connect provider: the authorization code flow with PKCE, and renewal. Every call here blocks.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use k8s_openapi::jiff::Timestamp;
use openidconnect::core::{
    CoreAuthDisplay, CoreAuthPrompt, CoreAuthenticationFlow, CoreErrorResponseType, CoreGenderClaim, CoreJsonWebKey,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata, CoreRevocableToken,
    CoreRevocationErrorResponse, CoreTokenIntrospectionResponse, CoreTokenType,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EmptyExtraTokenFields, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, IdTokenFields, IssuerUrl, Nonce, NonceVerifier, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, Scope, StandardErrorResponse,
    StandardTokenResponse, TokenResponse, UserInfoClaims,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tidegate_fetch::plain::send;

use super::claims::{Mapping, Person};

/// How long the provider's metadata is kept for the start of a sign-in. A token is always checked against its newest keys.
const METADATA_AGE: Duration = Duration::from_secs(60);

/// The claims that the standard does not name, such as the groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct MoreClaims(Map<String, Value>);

impl AdditionalClaims for MoreClaims {}

type Tokens = StandardTokenResponse<
    IdTokenFields<
        MoreClaims,
        EmptyExtraTokenFields,
        CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm,
        CoreJwsSigningAlgorithm,
    >,
    CoreTokenType,
>;

type Client = openidconnect::Client<
    MoreClaims,
    CoreAuthDisplay,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJsonWebKey,
    CoreAuthPrompt,
    StandardErrorResponse<CoreErrorResponseType>,
    Tokens,
    CoreTokenIntrospectionResponse,
    CoreRevocableToken,
    CoreRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Provider {
    pub issuer: IssuerUrl,
    pub client_id: ClientId,
    pub client_secret: Option<ClientSecret>,
    pub scopes: Vec<String>,
    pub mapping: Mapping,
    pub metadata: Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

/// What the browser keeps between the start of a sign-in and its end.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

/// What the provider says of a person.
pub struct Grant {
    pub person: Person,
    pub subject: String,
    /// The end of the ID token.
    pub expires: Timestamp,
    pub refresh_token: Option<RefreshToken>,
}

impl Provider {
    fn metadata(&self, max_age: Duration) -> anyhow::Result<CoreProviderMetadata> {
        if let Some((_, kept)) = self.metadata.lock().clone().filter(|(at, _)| at.elapsed() < max_age) {
            return Ok(kept);
        }
        let found =
            CoreProviderMetadata::discover(&self.issuer, &send).context("cannot read the provider's configuration")?;
        // A token must be signed, and by a key that only the provider has.
        let is_public_key = |it: &CoreJwsSigningAlgorithm| {
            json!(it).as_str().is_some_and(|name| name != "none" && !name.starts_with("HS"))
        };
        let algorithms =
            found.id_token_signing_alg_values_supported().iter().filter(|it| is_public_key(it)).cloned().collect();
        let found = found.set_id_token_signing_alg_values_supported(algorithms);
        *self.metadata.lock() = Some((Instant::now(), found.clone()));
        Ok(found)
    }

    fn client(&self, metadata: CoreProviderMetadata) -> Client {
        Client::from_provider_metadata(metadata, self.client_id.clone(), self.client_secret.clone())
    }

    /// Gives the address to send the browser to.
    pub fn start(&self, callback: RedirectUrl) -> anyhow::Result<(String, Attempt)> {
        let metadata = self.metadata(METADATA_AGE)?;
        // A provider refuses a scope that it does not know.
        let is_offered = |scope: &&str| {
            metadata.scopes_supported().map_or(*scope != "groups", |all| all.iter().any(|it| it.as_str() == *scope))
        };
        let scopes =
            ["email", "profile", "groups"].into_iter().filter(is_offered).map(String::from).chain(self.scopes.clone());
        let scopes: Vec<Scope> = scopes.map(Scope::new).collect();
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = self.client(metadata).set_redirect_uri(callback);
        let request =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((url.into(), Attempt { state: state.into_secret(), nonce, verifier }))
    }

    pub fn finish(&self, callback: RedirectUrl, code: String, attempt: Attempt) -> anyhow::Result<Grant> {
        let client = self.client(self.metadata(Duration::ZERO)?).set_redirect_uri(callback);
        let request = client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(attempt.verifier);
        self.grant(&client, &request.request(&send).context("the provider gives no token")?, &attempt.nonce)
    }

    pub fn renew(&self, token: &RefreshToken, subject: &str) -> anyhow::Result<Grant> {
        let client = self.client(self.metadata(Duration::ZERO)?);
        let tokens = client.exchange_refresh_token(token)?.request(&send)?;
        // No browser is involved, so there is no nonce to compare.
        let grant = self.grant(&client, &tokens, |_: Option<&Nonce>| Ok(()))?;
        ensure!(grant.subject == subject, "the renewed token is another person's");
        Ok(Grant { refresh_token: grant.refresh_token.or(Some(token.clone())), ..grant })
    }

    /// The library checks the signature, the issuer, the audience, the end and the nonce.
    fn grant(&self, client: &Client, tokens: &Tokens, nonce: impl NonceVerifier) -> anyhow::Result<Grant> {
        let token = tokens.id_token().context("the provider gives no ID token")?;
        let checked = token.claims(&client.id_token_verifier(), nonce).context("the ID token is not valid")?;
        let mut claims = json!(checked);
        let Mapping { username_claim, groups_claim, .. } = &self.mapping;
        // Some providers keep all but the subject out of the token.
        if claims[username_claim].is_null() || claims[groups_claim].is_null() {
            let request = client.user_info(tokens.access_token().clone(), Some(checked.subject().clone()));
            let more: Option<UserInfoClaims<MoreClaims, CoreGenderClaim>> =
                request.ok().and_then(|it| it.request(&send).ok());
            let mut all = more.map_or(json!({}), |more| json!(more));
            json_patch::merge(&mut all, &claims);
            claims = all;
        }
        Ok(Grant {
            person: self.mapping.person(&claims)?,
            subject: checked.subject().to_string(),
            expires: Timestamp::from_second(checked.expiration().timestamp())?,
            refresh_token: tokens.refresh_token().cloned(),
        })
    }
}
