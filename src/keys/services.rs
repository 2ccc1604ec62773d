//! Decides whether `sops` may be asked to open one entry, and with which credentials.
//!
//! The entry comes from a repository. So its server must be one that the operator has named, and only the fields that
//! are known here are passed on.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_model::Diagnostic;
use tidegate_model::base::secrets::Masker;
use tidegate_model::base::yaml;
use tidegate_model::sops::{KeyEntry, KeyKind};
use url::Url;

/// What the operator, and not a repository, decides about decryption.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "decryption")]
pub struct Settings {
    /// Run the sops program for files that need OpenPGP, Vault or a cloud's key service
    #[arg(long)]
    pub allow_sops_program: bool,
    /// A server that sops may ask for a key, such as vault.example.com:8200. Repeat it for more [default: none]
    #[arg(long, value_name = "HOST[:PORT]", requires = "allow_sops_program", value_parser = server)]
    pub sops_server: Vec<String>,
}

fn server(text: &str) -> Result<String, Diagnostic> {
    let url = Url::parse(&format!("https://{text}")).ok().filter(|_| !text.contains(['/', '@', '*', '?', '#']));
    let server = url.and_then(|url| server_of(&url));
    server.ok_or_else(|| "give a host's name with no scheme, and its port unless that is 443".into())
}

fn server_of(url: &Url) -> Option<String> {
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}

pub struct Request {
    pub kind: KeyKind,
    pub entry: Value,
    pub variables: Vec<(&'static str, String)>,
    /// Private keys, as a keyring file has them.
    pub openpgp_keys: Vec<u8>,
}

impl Request {
    /// A server may repeat them in its refusal.
    pub fn without_credentials(&self, message: &str) -> Diagnostic {
        let mut masker = Masker::default();
        self.variables.iter().for_each(|(_, value)| masker.learn_strings(&value.as_str().into()));
        masker.mask(message).into()
    }
}

/// `secret` has the entries of the Secret with the keys.
pub fn request(
    entry: &KeyEntry,
    secret: &BTreeMap<String, Vec<u8>>,
    settings: &Settings,
) -> Result<Request, Diagnostic> {
    if !settings.allow_sops_program {
        return Err(
            "a key other than age needs the sops program, which the operator allows with --allow-sops-program".into()
        );
    }
    let allowed = |address: &str| {
        let url = Url::parse(address).ok().filter(|url| url.username().is_empty() && url.password().is_none());
        let (server, url) =
            url.as_ref().and_then(server_of).zip(url).ok_or("the address of a key service is invalid")?;
        if !settings.sops_server.contains(&server) {
            return Err(Diagnostic::new(format!("the operator has not named {server} with --sops-server")));
        }
        Ok(url.as_str().trim_end_matches('/').to_owned())
    };
    let credentials = |name: &str| {
        let bytes = secret.get(name).ok_or_else(|| format!("the Secret with the keys has no {name}"))?;
        yaml::decode(bytes).map(|text| text.trim().to_owned()).map_err(|error| error.prefixed(name))
    };
    let fields_of = |name: &str, needed: &[&str]| {
        let map = yaml::read(credentials(name)?.as_bytes()).ok().and_then(|mut all| all.pop()).map(|it| it.value);
        let map = map.filter(|map| needed.iter().all(|field| map[field].as_str().is_some_and(|it| !it.is_empty())));
        map.ok_or_else(|| Diagnostic::new(format!("{name} must be YAML or JSON with {}", needed.join(", "))))
    };
    let mut request = Request {
        kind: entry.kind,
        entry: json!({"enc": entry.field("enc"), "created_at": "2000-01-01T00:00:00Z"}),
        variables: Vec::new(),
        openpgp_keys: Vec::new(),
    };
    let mut set = |map: &Value, pairs: &[(&'static str, &str)]| {
        request.variables.extend(pairs.iter().filter_map(|(name, field)| Some((*name, map[field].as_str()?.into()))));
    };
    let passed: &[&str] = match entry.kind {
        KeyKind::OpenPgp => {
            let keys = secret.iter().filter(|(name, _)| name.ends_with(".asc"));
            request.openpgp_keys = keys.flat_map(|(_, armored)| private_keys(armored)).collect();
            if request.openpgp_keys.is_empty() {
                return Err("the Secret with the keys has no private OpenPGP key in an entry that ends in .asc".into());
            }
            &["fp"]
        }
        KeyKind::Vault => {
            request.entry["vault_address"] = allowed(entry.field("vault_address"))?.into();
            set(&json!({"token": credentials("sops.vault-token")?}), &[("VAULT_TOKEN", "token")]);
            &["engine_path", "key_name"]
        }
        KeyKind::AwsKms => {
            let region = entry.field("arn").split(':').nth(3).unwrap_or_default();
            let is_region = region.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
            let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
            allowed(&if is_region { format!("https://kms.{region}.{domain}") } else { String::new() })?;
            set(
                &fields_of("sops.aws-kms", &["aws_access_key_id", "aws_secret_access_key"])?,
                &[
                    ("AWS_ACCESS_KEY_ID", "aws_access_key_id"),
                    ("AWS_SECRET_ACCESS_KEY", "aws_secret_access_key"),
                    ("AWS_SESSION_TOKEN", "aws_session_token"),
                ],
            );
            request.variables.push(("AWS_EC2_METADATA_DISABLED", "true".into()));
            &["arn", "role", "context"]
        }
        KeyKind::GcpKms => {
            allowed("https://cloudkms.googleapis.com")?;
            // Other fields can name a server to ask, or a program to run.
            let key = fields_of("sops.gcp-kms", &["client_email", "private_key"])?;
            let mut account = json!({"type": "service_account"});
            for field in ["client_email", "private_key", "private_key_id", "project_id"] {
                account[field] = key[field].clone();
            }
            request.variables.push(("GOOGLE_CREDENTIALS", account.to_string()));
            &["resource_id"]
        }
        KeyKind::AzureKeyVault => {
            request.entry["vault_url"] = allowed(entry.field("vault_url"))?.into();
            set(
                &fields_of("sops.azure-kv", &["tenantId", "clientId", "clientSecret"])?,
                &[
                    ("AZURE_TENANT_ID", "tenantId"),
                    ("AZURE_CLIENT_ID", "clientId"),
                    ("AZURE_CLIENT_SECRET", "clientSecret"),
                ],
            );
            request.variables.push(("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential".into()));
            &["name", "version"]
        }
        KeyKind::Age | KeyKind::HuaweiKms => {
            return Err(format!("{} keys are not supported", entry.kind.field()).into());
        }
    };
    for field in passed.iter().filter(|field| !entry.fields[field].is_null()) {
        request.entry[field] = entry.fields[field].clone();
    }
    Ok(request)
}

/// The packets in each armored private key. Of a block's lines, headers have a `:` and the checksum starts with `=`.
fn private_keys(armored: &[u8]) -> Vec<u8> {
    let text = yaml::decode(armored).unwrap_or_default();
    let packets = |block: &str| {
        let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with(['=', '-']));
        BASE64_STANDARD.decode(lines.filter(|line| !line.contains(':')).collect::<String>()).unwrap_or_default()
    };
    text.split("-----BEGIN PGP PRIVATE KEY BLOCK-----").skip(1).flat_map(packets).collect()
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    fn ask(kind: KeyKind, fields: &str, servers: &[&str]) -> Result<Request, Diagnostic> {
        let secret = [
            ("sops.vault-token", "s.token\r\n"),
            ("sops.aws-kms", "aws_access_key_id: id\naws_secret_access_key: key"),
            (
                "sops.gcp-kms",
                r#"{"type": "external_account", "client_email": "a", "private_key": "k", "token_uri": "x"}"#,
            ),
            ("sops.azure-kv", "{tenantId: t, clientId: c}"),
        ];
        let sops_server = servers.iter().map(|text| server(text).unwrap()).collect();
        let entry = KeyEntry { kind, fields: parse(&format!("{{{fields}}}")) };
        let secret = secret.map(|(name, text)| (name.into(), text.into())).into();
        request(&entry, &secret, &Settings { allow_sops_program: true, sops_server })
    }

    #[test]
    fn only_a_named_server_is_asked_and_only_with_the_secrets_credentials() {
        let servers =
            ["Vault.test:8200", "kms.eu-west-1.amazonaws.com", "cloudkms.googleapis.com", "a.vault.azure.net"];
        for (kind, fields, want) in [
            (KeyKind::Vault, "vault_address: 'https://vault.test:8200/'", Ok("VAULT_TOKEN")),
            (KeyKind::Vault, "vault_address: 'https://vault.test'", Err("vault.test:443")),
            (KeyKind::Vault, "vault_address: 'https://vault.test:8200@other.test'", Err("invalid")),
            (KeyKind::Vault, "vault_address: 'unix:///run/vault'", Err("invalid")),
            (KeyKind::AwsKms, "arn: 'arn:aws:kms:eu-west-1:1:key/a'", Ok("AWS_ACCESS_KEY_ID")),
            (KeyKind::AwsKms, "arn: 'arn:aws:kms:us-east-1:1:key/a'", Err("--sops-server")),
            (KeyKind::AwsKms, "arn: 'arn:aws:kms:eu-west-1.amazonaws.com/:1:key/a'", Err("invalid")),
            (KeyKind::GcpKms, "resource_id: projects/a", Ok("GOOGLE_CREDENTIALS")),
            (KeyKind::AzureKeyVault, "vault_url: 'https://a.vault.azure.net'", Err("clientSecret")),
            (KeyKind::OpenPgp, "fp: AB", Err(".asc")),
        ] {
            match (ask(kind, fields, &servers), want) {
                (Ok(request), Ok(variable)) => assert_eq!(request.variables[0].0, variable),
                (Err(error), Err(words)) => assert!(error.message.contains(words), "{fields}: {error}"),
                (found, _) => panic!("{fields}: {:?}", found.err()),
            }
        }
    }

    #[test]
    fn no_field_that_could_lead_elsewhere_is_passed_on() {
        let aws = ask(KeyKind::AwsKms, "arn: 'arn:aws:kms:a:1:key/a', aws_profile: admin", &["kms.a.amazonaws.com"]);
        assert!(aws.unwrap().entry["aws_profile"].is_null());
        let (_, account) = &ask(KeyKind::GcpKms, "", &["cloudkms.googleapis.com"]).unwrap().variables[0];
        assert!(account.contains("service_account") && !account.contains("token_uri"), "{account}");
    }
}
