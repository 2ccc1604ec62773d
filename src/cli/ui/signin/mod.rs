//! Sign-in with OpenID Connect: its flags, its two routes and its cookies.

mod claims;
mod provider;
mod sessions;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use axum::Router;
use axum::extract::{RawQuery, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
pub use claims::Person;
use cookie::{Cookie, SameSite};
use openidconnect::{ClientId, ClientSecret, IssuerUrl, RedirectUrl};
use provider::{Attempt, Provider};
use sessions::Sessions;
pub use sessions::random_token;
use tidegate_model::base::syntax;
use url::{Url, form_urlencoded};

use crate::cli::output;

const SESSION_COOKIE: &str = "tidegate-session";
/// Its name goes on with the start of the `state`, so that two tabs can sign in at once.
const ATTEMPT_COOKIE: &str = "tidegate-signin-";
const ATTEMPT_TIME: Duration = Duration::from_secs(10 * 60);

#[derive(clap::Args)]
#[command(next_help_heading = "Sign-in")]
pub struct Settings {
    /// The URL of the OpenID Connect provider. It turns on sign-in and actions [default: none]
    #[arg(long = "oidc-issuer", value_name = "URL", requires = "client_id")]
    issuer: Option<String>,
    /// The dashboard's client there. Its redirect URI is /auth/callback on the dashboard
    #[arg(long = "oidc-client-id", value_name = "ID", requires = "issuer")]
    client_id: Option<String>,
    /// That client's secret [default: none, for a public client]
    #[arg(
        long = "oidc-client-secret",
        value_name = "SECRET",
        env = "TIDEGATE_OIDC_CLIENT_SECRET",
        hide_env_values = true
    )]
    client_secret: Option<String>,
    /// A scope to ask for besides openid, email, profile and groups, such as offline_access. Can be repeated
    #[arg(long = "oidc-scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    #[command(flatten)]
    mapping: claims::Mapping,
    /// The address at which people open the dashboard [default: that of each request, with https unless it is loopback]
    #[arg(long, value_name = "URL", requires = "issuer")]
    public_url: Option<Url>,
    /// The longest that a session lasts. It ends sooner if its ID token ends and is not renewed
    #[arg(long, value_name = "DURATION", default_value = "8h", value_parser = syntax::duration)]
    session_lifetime: Duration,
}

pub struct SignIn {
    provider: Arc<Provider>,
    sessions: Sessions,
    public_url: Option<Url>,
    lifetime: Duration,
}

pub fn host_of(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.to_str().ok()?.parse().ok().filter(|host: &Authority| !host.as_str().contains('@'))
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

impl SignIn {
    pub fn new(settings: &Settings) -> anyhow::Result<Option<Arc<Self>>> {
        let (Some(issuer), Some(client_id)) = (&settings.issuer, &settings.client_id) else { return Ok(None) };
        let issuer = IssuerUrl::new(issuer.trim().into()).context("--oidc-issuer is no URL")?;
        let is_safe = issuer.url().scheme() == "https" || issuer.url().host_str().is_some_and(is_loopback);
        ensure!(is_safe, "--oidc-issuer must start with https://, unless it is on loopback");
        let secret = settings.client_secret.as_deref().map(str::trim).filter(|secret| !secret.is_empty());
        let provider = Provider {
            issuer,
            client_id: ClientId::new(client_id.trim().into()),
            client_secret: secret.map(|secret| ClientSecret::new(secret.into())),
            scopes: settings.scopes.clone(),
            mapping: settings.mapping.clone(),
            metadata: Default::default(),
        };
        let public_url = settings.public_url.clone();
        let lifetime = settings.session_lifetime;
        Ok(Some(Arc::new(Self { provider: Arc::new(provider), sessions: Sessions::default(), public_url, lifetime })))
    }

    /// The person of a request's session, and the session's token against CSRF.
    pub async fn session(&self, headers: &HeaderMap) -> Option<(Arc<Person>, String)> {
        let session = self.sessions.get(&self.site(headers).ok()?.read(headers, SESSION_COOKIE)?)?;
        Some((session.person(&self.provider).await?, session.csrf_token.clone()))
    }

    pub fn sign_out(&self, headers: &HeaderMap) {
        self.site(headers)
            .ok()
            .and_then(|site| site.read(headers, SESSION_COOKIE))
            .inspect(|id| self.sessions.close(id));
    }

    /// A forged `Host` gains nothing, since the provider sends a code only to an address that it knows.
    fn site(&self, headers: &HeaderMap) -> anyhow::Result<Site> {
        if let Some(url) = &self.public_url {
            return Ok(Site(format!("{}/", url.as_str().trim_end_matches('/')).parse()?));
        }
        let host = host_of(headers).context("the request names no host")?;
        let is_plain = is_loopback(host.host()) && headers.get("x-forwarded-proto").is_none_or(|it| it != "https");
        Ok(Site(format!("{}://{host}/", if is_plain { "http" } else { "https" }).parse()?))
    }
}

/// The dashboard's address in the browser.
struct Site(Url);

impl Site {
    fn callback(&self) -> anyhow::Result<RedirectUrl> {
        Ok(RedirectUrl::from_url(self.0.join("auth/callback")?))
    }

    /// With this prefix, a site on a sibling domain cannot set the cookie.
    fn name(&self, name: &str) -> String {
        format!("{}{name}", if self.0.scheme() == "https" { "__Host-" } else { "" })
    }

    fn cookie(&self, name: &str, value: String, lasts: Duration) -> String {
        let cookie = Cookie::build((self.name(name), value)).path("/").http_only(true).same_site(SameSite::Lax);
        cookie
            .secure(self.0.scheme() == "https")
            .max_age(lasts.try_into().unwrap_or_default())
            .build()
            .encoded()
            .to_string()
    }

    fn read(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut all = lines.flat_map(Cookie::split_parse_encoded).flatten();
        all.find(|cookie| cookie.name() == self.name(name)).map(|cookie| cookie.value().into())
    }

    /// `page` is what follows the `#`, so this can lead to no other site.
    fn redirect(&self, page: &str, cookies: Vec<String>) -> Response {
        let mut url = self.0.clone();
        url.set_fragment(Some(page));
        see_other(url.into(), cookies)
    }
}

fn see_other(location: String, cookies: Vec<String>) -> Response {
    let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
    (StatusCode::SEE_OTHER, [(header::LOCATION, location)], cookies).into_response()
}

type Query = BTreeMap<String, String>;
type Step = fn(&SignIn, &Site, &HeaderMap, Query) -> anyhow::Result<Response>;

pub fn routes() -> Router<Option<Arc<SignIn>>> {
    let route = |step: Step| {
        get(async move |State(signin): State<Option<Arc<SignIn>>>, RawQuery(query): RawQuery, headers: HeaderMap| {
            let query = form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect();
            let run = move || {
                let signin = signin.context("this dashboard has no sign-in")?;
                step(&signin, &signin.site(&headers)?, &headers, query)
            };
            let result = tokio::task::spawn_blocking(run).await.map_err(anyhow::Error::from).and_then(|result| result);
            result.unwrap_or_else(|error| {
                output::note(format_args!("a sign-in has failed: {error:#}"));
                let text = format!("You are not signed in: {error:#}.\n\nOpen the dashboard again to try once more.\n");
                (StatusCode::FORBIDDEN, text).into_response()
            })
        })
    };
    Router::new().route("/login", route(login)).route("/callback", route(callback))
}

fn login(signin: &SignIn, site: &Site, _: &HeaderMap, query: Query) -> anyhow::Result<Response> {
    let (url, attempt) = signin.provider.start(site.callback()?)?;
    let page = query.get("page").filter(|page| page.len() < 1_000).map_or("/", String::as_str);
    let name = format!("{ATTEMPT_COOKIE}{:.8}", attempt.state);
    Ok(see_other(url, vec![site.cookie(&name, serde_json::to_string(&(attempt, page))?, ATTEMPT_TIME)]))
}

fn callback(signin: &SignIn, site: &Site, headers: &HeaderMap, mut query: Query) -> anyhow::Result<Response> {
    let state = query.remove("state").unwrap_or_default();
    let name = format!("{ATTEMPT_COOKIE}{state:.8}");
    let kept = site.read(headers, &name).and_then(|json| serde_json::from_str::<(Attempt, String)>(&json).ok());
    let kept = kept.filter(|(attempt, _)| attempt.state == state);
    let (attempt, page) =
        kept.context("this sign-in was not begun in this browser at this address, or has taken too long")?;
    let Some(code) = query.remove("code") else {
        bail!("the provider refuses it with {:?}", query.remove("error").unwrap_or_default());
    };
    let id = signin.sessions.open(signin.provider.finish(site.callback()?, code, attempt)?, signin.lifetime);
    let cookies =
        vec![site.cookie(SESSION_COOKIE, id, signin.lifetime), site.cookie(&name, String::new(), Duration::ZERO)];
    Ok(site.redirect(&page, cookies))
}
