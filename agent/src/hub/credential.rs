//! The agent's credential for the hub, as it is stored in a Secret on the member.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ObjectMeta, Patch};
use tidegate_model::Diagnostic;
use tidegate_model::base::names::AGENT_CREDENTIAL;
use tidegate_model::receipt::Receipt;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::write;

use super::claims;
use super::error::HubError;

const FORMAT_VERSION: &str = "1";

#[derive(Clone)]
pub struct Credential {
    /// Holds the short-lived token that the agent works with.
    pub access: Access,
    /// Long-lived. Its only right is to request the two tokens.
    pub renewal_token: String,
    /// The hash of the join method with which the agent registered.
    pub bootstrap_hash: String,
}

impl Credential {
    pub async fn load(secrets: &Api<Secret>) -> Result<Option<Self>, HubError> {
        let Some(secret) = secrets.get_opt(AGENT_CREDENTIAL).await? else { return Ok(None) };
        let advice = "delete it, and register again with `tidegate cluster add`";
        let text = |key| {
            secret_text(&secret, key)
                .ok_or_else(|| Diagnostic::new(format!("the Secret {AGENT_CREDENTIAL} has no {key}; {advice}")))
        };
        check_version(AGENT_CREDENTIAL, &text("version")?)?;
        let access = Access::parse(text("kubeconfig")?.as_bytes())
            .map_err(|error| Diagnostic::new(format!("the Secret {AGENT_CREDENTIAL} is damaged; {advice}: {error}")))?;
        Ok(Some(Self { access, renewal_token: text("renewalToken")?, bootstrap_hash: text("bootstrapHash")? }))
    }

    /// What to tell the hub once this is stored.
    pub fn receipt(&self) -> Receipt {
        let account_uid = claims::account_uid(&self.access.token).unwrap_or_default();
        Receipt::new(account_uid, claims::lasting_secret(&self.renewal_token).as_deref())
    }

    pub async fn save(&self, secrets: &Api<Secret>) -> kube::Result<()> {
        let data = [
            ("kubeconfig", self.access.to_yaml()),
            ("renewalToken", self.renewal_token.clone()),
            ("bootstrapHash", self.bootstrap_hash.clone()),
        ];
        secrets
            .patch(AGENT_CREDENTIAL, &write::apply_params(), &Patch::Apply(versioned_secret(AGENT_CREDENTIAL, data)))
            .await
            .map(drop)
    }
}

/// A Secret with `data` and the key `version`.
pub fn versioned_secret<const N: usize>(name: &str, data: [(&str, String); N]) -> Secret {
    let data = data.into_iter().chain([("version", FORMAT_VERSION.into())]);
    Secret {
        metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
        data: Some(data.map(|(key, text)| (key.into(), ByteString(text.into_bytes()))).collect()),
        ..Secret::default()
    }
}

pub fn check_version(secret: &str, version: &str) -> Result<(), Diagnostic> {
    if version != FORMAT_VERSION {
        return Err(Diagnostic::new(format!("the Secret {secret} is from a newer release; upgrade the agent")));
    }
    Ok(())
}

pub fn secret_text(secret: &Secret, key: &str) -> Option<String> {
    String::from_utf8(secret.data.as_ref()?.get(key)?.0.clone()).ok()
}
