//! `tidegate push`: publishes a folder as an OCI artifact, which a GitRepo can name in place of a git repository.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;
use tidegate_fetch::artifacts::{self, Remote};
use tidegate_fetch::charts::{Access, Advice, DOCKER_CONFIG_KEY, Helpers};

use crate::cli::output::{self, ReportFormat};
use crate::cli::workdir::read_file;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to publish it
    #[arg(value_name = "oci://HOST/PATH:TAG")]
    url: String,
    /// The folder. What git ignores is left out
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The user name [default: that of `docker login`]
    #[arg(long, value_name = "NAME", requires = "password_file")]
    username: Option<String>,
    /// A file with the password, such as /dev/stdin
    #[arg(long, value_name = "FILE", requires = "username")]
    password_file: Option<PathBuf>,
    /// Docker's config.json [default: that in $DOCKER_CONFIG or ~/.docker]
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
    /// A file with PEM certificates to trust
    #[arg(long, value_name = "FILE")]
    cacerts_file: Option<PathBuf>,
    /// Talk to the registry without TLS
    #[arg(long)]
    plain_http: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    ensure!(artifacts::is_artifact(&arguments.url), "write the URL as oci://HOST/PATH:TAG");
    let remote = Remote::new(&arguments.url, "")?;
    ensure!(arguments.path.is_dir(), "{} is not a folder", arguments.path.display());
    let packed = artifacts::pack(&arguments.path.canonicalize()?)?;
    if !packed.ignored.is_empty() {
        output::note(format_args!("note: left out, as git ignores them: {}", output::some_of(&packed.ignored)));
    }
    if !packed.uncommitted.is_empty() {
        let paths = output::some_of(&packed.uncommitted);
        output::note(format_args!("note: not as committed, so wait for the digest and not for the commit: {paths}"));
    }
    let digest = artifacts::push(&remote, &arguments.access()?, &packed)?;
    Ok(output::result(&match arguments.output {
        ReportFormat::Text => format!("{}\n", remote.with_digest(&digest)),
        ReportFormat::Json => output::json(&json!({
            "reference": remote.with_digest(&digest),
            "digest": digest,
            "files": packed.files,
            "ignored": packed.ignored,
            "uncommitted": packed.uncommitted,
        })),
    })?)
}

impl Arguments {
    fn access(&self) -> anyhow::Result<Access> {
        let read = |path: &Option<PathBuf>| path.as_deref().map(read_file).transpose();
        let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
        let default = folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))).map(|it| it.join("config.json"));
        let config = self.registry_config.clone().or(default.filter(|file| self.username.is_none() && file.exists()));
        let entries = [
            ("username", self.username.clone().map(String::into_bytes)),
            ("password", read(&self.password_file)?),
            (DOCKER_CONFIG_KEY, read(&config)?),
            ("cacerts", read(&self.cacerts_file)?),
            ("basicHTTP", self.plain_http.then(|| b"true".to_vec())),
        ];
        let entries: BTreeMap<_, _> =
            entries.into_iter().filter_map(|(key, bytes)| Some((key.into(), bytes?))).collect();
        let advice = Advice {
            for_login: Some("run `docker login`, or pass --username and --password-file"),
            for_authority: "pass --cacerts-file",
            for_plain_http: "pass --plain-http",
        };
        let access = Access::for_servers(&entries, [self.url.trim()], false, advice);
        let in_config = |mut error: tidegate_model::Diagnostic| {
            if let Some(config) = config.filter(|_| error.file == DOCKER_CONFIG_KEY) {
                error.file = config.display().to_string();
            }
            error
        };
        Ok(access.map_err(in_config)?.with_helpers(Helpers::Any))
    }
}
