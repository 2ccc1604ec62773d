//! One Kubernetes control plane: an API server, a controller manager and a stand-in for the kubelet.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use kube::Client;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tidegate_runtime::connect::{Connection, found};

use crate::processes::{Process, Processes, free_port};
use crate::{RUNTIME, kubelet, run, tool};

/// The controllers that workloads and deletion need. The others would only take CPU.
const CONTROLLERS: &str = "clusterrole-aggregation,daemonset,deployment,garbagecollector,job,namespace,replicaset,\
    serviceaccount,serviceaccount-token,statefulset,persistentvolume-protection-controller,pvc-protection,ttl-after-finished";

pub struct Cluster {
    pub name: String,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    pub client: Client,
    kubelet: tokio::task::AbortHandle,
    pub(crate) port: u16,
    processes: Mutex<[Process; 2]>,
}

impl Cluster {
    pub(crate) fn start(processes: &Processes, etcd_url: &str, name: &str, flags: &[&str]) -> anyhow::Result<Self> {
        let folder = processes.folder.join(name);
        fs::create_dir(&folder)?;
        let file = |name: &str| folder.join(name).display().to_string();
        let port = free_port()?;
        let token = hex::encode(rand::random::<[u8; 16]>());
        fs::write(file("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        let key = file("accounts.key");
        let certificate = file("apiserver.crt");
        let pair = rcgen::KeyPair::generate()?;
        fs::write(&key, pair.serialize_pem())?;
        fs::write(file("accounts.pub"), pair.public_key_pem())?;
        let mut api_server = processes.spawn(
            &format!("{name}-apiserver"),
            Command::new(server(name, "kube-apiserver")?)
                .args([
                    "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1",
                    "--endpoint-reconciler-type=none",
                    "--enable-aggregator-routing=true",
                    "--service-cluster-ip-range=127.200.0.0/16",
                    "--authorization-mode=RBAC",
                    "--allow-privileged",
                    "--service-account-issuer=https://localhost",
                    &format!("--secure-port={port}"),
                    &format!("--etcd-servers={etcd_url}"),
                    &format!("--etcd-prefix=/{name}"),
                    &format!("--cert-dir={}", folder.display()),
                    &format!("--token-auth-file={}", file("tokens.csv")),
                    &format!("--service-account-key-file={}", file("accounts.pub")),
                    &format!("--service-account-signing-key-file={key}"),
                ])
                .args(flags),
        )?;
        let kubeconfig = processes.folder.join(format!("{name}.kubeconfig"));
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": format!("https://127.0.0.1:{port}"), "certificate-authority": certificate}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        fs::write(&kubeconfig, config.to_string())?;
        let client = api_server.until(|| {
            RUNTIME.block_on(async {
                let client = Connection { kubeconfig: Some(kubeconfig.clone()), context: None }.client().await?;
                client.request_text(http::Request::get("/readyz").body(Vec::new())?).await?;
                Ok(client)
            })
        })?;
        let manager = processes.spawn(
            &format!("{name}-controller-manager"),
            Command::new(server(name, "kube-controller-manager")?).args([
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=200",
                "--kube-api-burst=400",
                &format!("--controllers={CONTROLLERS}"),
                &format!("--kubeconfig={}", kubeconfig.display()),
                &format!("--service-account-private-key-file={key}"),
                &format!("--root-ca-file={certificate}"),
                &format!("--flex-volume-plugin-dir={}", file("plugins")),
            ]),
        )?;
        let kubelet = RUNTIME.spawn(kubelet::run(client.clone())).abort_handle();
        Ok(Self { name: name.into(), kubeconfig, client, kubelet, port, processes: Mutex::new([manager, api_server]) })
    }

    pub fn config(&self) -> anyhow::Result<kube::Config> {
        Ok(Connection { kubeconfig: Some(self.kubeconfig.clone()), context: None }.load_config()?)
    }

    /// The process of the API server.
    pub fn server_id(&self) -> u32 {
        self.processes.lock()[1].id()
    }

    pub fn stop(&self) {
        self.processes.lock().iter_mut().for_each(Process::kill);
    }

    pub fn start_again(&self) -> anyhow::Result<()> {
        let [manager, api_server] = &mut *self.processes.lock();
        api_server.restart()?;
        api_server.until(|| self.text("/readyz"))?;
        manager.restart()
    }

    fn text(&self, path: &str) -> anyhow::Result<String> {
        Ok(RUNTIME.block_on(self.client.request_text(http::Request::get(path).body(Vec::new())?))?)
    }

    /// How many requests the API server has counted whose labels include all of these, such as `verb="GET"`.
    pub fn requests(&self, labels: &[&str]) -> anyhow::Result<u64> {
        self.count(|line| labels.iter().all(|label| line.contains(label)))
    }

    /// The same for the requests that write, dry runs too, whether or not they succeeded.
    pub fn writes(&self, label: &str) -> anyhow::Result<u64> {
        self.count(|line| line.contains(label) && is_write(line))
    }

    /// Only those that succeeded.
    pub fn accepted_writes(&self, label: &str) -> anyhow::Result<u64> {
        self.count(|line| line.contains(label) && is_write(line) && line.contains("code=\"2"))
    }

    fn count(&self, is_meant: impl Fn(&str) -> bool) -> anyhow::Result<u64> {
        let metrics = self.text("/metrics")?;
        let lines = metrics.lines().filter(|line| line.starts_with("apiserver_request_total{"));
        let counted = lines.filter(|line| is_meant(line));
        Ok(counted.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum::<f64>() as u64)
    }

    /// `program`, set to talk to this cluster.
    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        ["HELM_", "GIT_"].iter().for_each(|prefix| crate::forget_variables(&mut command, prefix));
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.kubeconfig.with_extension("cache"));
        command
    }

    /// Runs kubectl with arguments that are split at spaces.
    pub fn kubectl(&self, arguments: &str) -> anyhow::Result<String> {
        run(self.command(tool("kubectl")?).args(arguments.split(' ')), "")
    }

    pub fn apply(&self, manifests: &str) -> anyhow::Result<String> {
        run(self.command(tool("kubectl")?).args(["apply", "--server-side", "--force-conflicts", "-f", "-"]), manifests)
    }

    /// The same for one object whose path is known. Much cheaper, as kubectl first reads the server's schemas.
    pub fn apply_at(&self, path: &str, manifest: &str) -> anyhow::Result<()> {
        self.patch(
            &format!("{path}?fieldManager=kubectl&force=true&fieldValidation=Strict"),
            "apply-patch+yaml",
            manifest,
        )
    }

    pub fn merge_at(&self, path: &str, patch: &Value) -> anyhow::Result<()> {
        self.patch(path, "merge-patch+json", &patch.to_string())
    }

    /// Deletes an object, or all those of a collection.
    pub fn delete_at(&self, path: &str) -> anyhow::Result<()> {
        Ok(RUNTIME.block_on(self.client.request_text(http::Request::delete(path).body(Vec::new())?)).map(drop)?)
    }

    fn patch(&self, path: &str, format: &str, body: &str) -> anyhow::Result<()> {
        let request = http::Request::patch(path).header("Content-Type", format!("application/{format}"));
        Ok(RUNTIME.block_on(self.client.request_text(request.body(body.into())?)).map(drop)?)
    }

    pub fn create_namespace(&self, name: &str) -> anyhow::Result<()> {
        let body = json!({"metadata": {"name": name}}).to_string();
        let request = http::Request::post("/api/v1/namespaces").header("Content-Type", "application/json");
        Ok(RUNTIME.block_on(self.client.request_text(request.body(body.into())?)).map(drop)?)
    }

    /// The answer to a GET, or null for a 404. Much cheaper than kubectl, for polling.
    pub fn get(&self, path: &str) -> anyhow::Result<Value> {
        let request = http::Request::get(path).body(Vec::new())?;
        Ok(found(RUNTIME.block_on(self.client.request(request)))
            .with_context(|| format!("GET {path}"))?
            .unwrap_or_default())
    }
}

/// A program of the control plane. `make test-versions` gives the hub and the members versions of their own.
fn server(cluster: &str, program: &str) -> anyhow::Result<PathBuf> {
    let variable = if cluster == "hub" { "LAB_HUB_BIN" } else { "LAB_MEMBER_BIN" };
    std::env::var_os(variable).map_or_else(|| tool(program), |folder| Ok(PathBuf::from(folder).join(program)))
}

fn is_write(metric: &str) -> bool {
    ["POST", "PUT", "PATCH", "APPLY", "DELETE"].iter().any(|verb| metric.contains(&format!("verb=\"{verb}\"")))
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.kubelet.abort();
    }
}
