//! The flags of the commands that read a repository from this machine: its path, and the credentials for charts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tidegate_api::GitRepoSpec;
use tidegate_fetch::charts::{Access, DOCKER_CONFIG_KEY, Fetcher, Helpers};
use tidegate_model::source::Scan;
use tidegate_model::targeting::everyone;
use tidegate_render::scan::Request;
use tidegate_render::{Settings, scan};

use crate::cli::workdir::{Workdir, read_file};

/// The flags of `fleet apply` that stand in for a GitRepo's chart Secrets.
#[derive(clap::Args)]
#[command(next_help_heading = "Remote charts")]
pub struct ChartAccess {
    /// The user name for chart repositories
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// A file with the password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Docker's config.json, with logins for OCI registries
    #[arg(long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
    /// A file with PEM certificates to trust
    #[arg(long, value_name = "FILE")]
    cacerts_file: Option<PathBuf>,
    /// A file with the SSH key for charts in git
    #[arg(long, value_name = "FILE")]
    ssh_privatekey_file: Option<PathBuf>,
    /// The known_hosts entries for that
    #[arg(long, value_name = "TEXT", env = "FLEET_KNOWN_HOSTS", hide_env_values = true)]
    known_hosts: Option<String>,
    /// A file with credentials for each path, as in secrets-path.yaml
    #[arg(long, value_name = "FILE")]
    helm_credentials_by_path_file: Option<PathBuf>,
    /// The URLs that may be sent the credentials
    #[arg(long, value_name = "REGEX", default_value = "", hide_default_value = true)]
    helm_repo_url_regex: String,
    /// Talk to OCI registries without TLS
    #[arg(long)]
    helm_basic_http: bool,
    /// Do not verify certificates
    #[arg(long)]
    helm_insecure_skip_tls: bool,
}

impl ChartAccess {
    pub fn access(&self) -> anyhow::Result<Access> {
        let read = |path: &Option<PathBuf>| path.as_deref().map(read_file).transpose();
        let secret = [
            ("username", self.username.clone().map(String::into_bytes)),
            ("password", read(&self.password_file)?.map(|bytes| bytes.trim_ascii_end().to_vec())),
            (DOCKER_CONFIG_KEY, read(&self.registry_config)?),
            ("cacerts", read(&self.cacerts_file)?),
            ("ssh-privatekey", read(&self.ssh_privatekey_file)?),
            ("known_hosts", self.known_hosts.clone().map(String::into_bytes)),
            ("basicHTTP", self.helm_basic_http.then(|| b"true".to_vec())),
        ];
        let secret: BTreeMap<String, Vec<u8>> =
            secret.into_iter().filter_map(|(key, bytes)| Some((key.into(), bytes?))).collect();
        let for_paths = read(&self.helm_credentials_by_path_file)?
            .map(|bytes| BTreeMap::from([("secrets-path.yaml".into(), bytes)]));
        let secret = Some(&secret).filter(|secret| !secret.is_empty());
        Ok(Access::from_secrets(secret, for_paths.as_ref(), &self.helm_repo_url_regex, self.helm_insecure_skip_tls)?
            .with_helpers(Helpers::Any))
    }
}

/// A repository to look at with no cluster.
#[derive(clap::Args)]
pub struct Repository {
    /// The folder to search for bundles
    #[arg(default_value = ".")]
    pub path: String,
    /// The GitRepo's name, from which the names of Bundles and releases are made
    #[arg(long, default_value = "repo")]
    pub name: String,
    /// The Kubernetes version that charts see [default: that of the helm program]
    #[arg(long, value_name = "VERSION")]
    pub kube_version: Option<String>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub charts: ChartAccess,
}

impl Repository {
    /// Reads it as a GitRepo would that targets every cluster.
    pub fn scan(&self) -> anyhow::Result<Scan> {
        let workdir = Workdir::new(std::slice::from_ref(&self.path))?;
        Ok(scan::scan(&workdir.tree, &Fetcher::default().reader(self.charts.access()?), &self.request(&workdir)))
    }

    /// The request of a GitRepo that deploys `workdir` to every cluster, and decrypts.
    pub fn request(&self, workdir: &Workdir) -> Request {
        let spec = GitRepoSpec {
            paths: workdir.paths.clone(),
            targets: vec![everyone()],
            decryption: Some(Default::default()),
            ..GitRepoSpec::default()
        };
        Request {
            name: self.name.clone(),
            base: workdir.base.clone(),
            spec,
            allows_remote_bases: self.settings.allow_remote_bases,
            ..Request::default()
        }
    }
}
