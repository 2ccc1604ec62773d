//! The agent's credential as it is stored on the member.

use anyhow::{Context, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ObjectMeta, Patch};
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::write;

const SECRET: &str = "tidegate-agent";
const FORMAT_VERSION: &str = "1";

#[derive(Clone)]
pub struct Credential {
    /// With the short-lived working token.
    pub access: Access,
    /// Long-lived, and good for nothing but requesting the two tokens.
    pub renewal_token: String,
    /// The SHA-256 of the bootstrap token that was traded for this credential.
    pub bootstrap_hash: String,
}

impl Credential {
    pub async fn load(secrets: &Api<Secret>) -> anyhow::Result<Option<Self>> {
        let Some(secret) = secrets.get_opt(SECRET).await? else { return Ok(None) };
        let data = secret.data.unwrap_or_default();
        let mend = "delete it, and register again with `tidegate cluster add`";
        let text = |key: &str| {
            let text = data.get(key).and_then(|bytes| String::from_utf8(bytes.0.clone()).ok());
            text.with_context(|| format!("the Secret {SECRET} has no {key}; {mend}"))
        };
        ensure!(text("version")? == FORMAT_VERSION, "the Secret {SECRET} is from a newer release; upgrade the agent");
        let access = Access::parse(text("kubeconfig")?.as_bytes())
            .with_context(|| format!("the Secret {SECRET} is damaged; {mend}"))?;
        Ok(Some(Self { access, renewal_token: text("renewalToken")?, bootstrap_hash: text("bootstrapHash")? }))
    }

    pub async fn save(&self, secrets: &Api<Secret>) -> kube::Result<()> {
        let data = [
            ("version", FORMAT_VERSION.into()),
            ("kubeconfig", self.access.to_yaml()),
            ("renewalToken", self.renewal_token.clone()),
            ("bootstrapHash", self.bootstrap_hash.clone()),
        ];
        let secret = Secret {
            metadata: ObjectMeta { name: Some(SECRET.into()), ..ObjectMeta::default() },
            data: Some(data.into_iter().map(|(key, text)| (key.into(), ByteString(text.into_bytes()))).collect()),
            ..Secret::default()
        };
        secrets.patch(SECRET, &write::apply_params(), &Patch::Apply(secret)).await.map(drop)
    }
}
