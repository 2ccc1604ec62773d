//! A hub and its members, and Tidegate's programs started against them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{anyhow, ensure};
use parking_lot::Mutex;
use serde_json::Value;
use tidegate_model::base::names::SYSTEM_NAMESPACE;
use tidegate_model::base::object::items;

use crate::etcd::Etcd;
use crate::processes::{Process, Processes, free_port};
use crate::{Cluster, GitServer, eventually, program, run, tool};

const CONTROLLER_CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/tidegate");

pub struct Lab {
    pub hub: Cluster,
    pub members: Vec<Cluster>,
    pub git: GitServer,
    hub_etcd: Mutex<Etcd>,
    _members_etcd: Etcd,
    // Last, so that it is dropped last.
    pub(crate) processes: Processes,
}

impl Lab {
    /// Starts a hub with Tidegate's CRDs, and a member of each name. Nothing of Tidegate runs yet.
    pub fn start(members: &[&str]) -> anyhow::Result<Self> {
        Self::with_flags(members, &[])
    }

    /// The same, with more flags for each API server.
    pub fn with_flags(members: &[&str], flags: &[&str]) -> anyhow::Result<Self> {
        let lab = Self::bare(members, flags)?;
        lab.install_crds(&lab.tidegate("crds")?)?;
        lab.grant_the_controller().map(|()| lab)
    }

    pub fn install_crds(&self, manifests: &str) -> anyhow::Result<()> {
        self.hub.apply(manifests)?;
        eventually(|| {
            let all = self.hub.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")?;
            let is_established = |it: &Value| it["type"] == "Established" && it["status"] == "True";
            for crd in items(&all, "/items") {
                ensure!(items(crd, "/status/conditions").iter().any(is_established), "{}", crd["status"]);
            }
            Ok(())
        })
    }

    /// Only Kubernetes and git.
    pub fn bare(members: &[&str], flags: &[&str]) -> anyhow::Result<Self> {
        let processes = Processes::new()?;
        let [hub_etcd, members_etcd] = std::thread::scope(|scope| {
            let starting = ["hub-etcd", "members-etcd"]
                .map(|name| (name, &processes))
                .map(|(name, processes)| scope.spawn(move || Etcd::start(processes, name)));
            starting.map(|thread| thread.join().map_err(|_| anyhow!("starting etcd panicked"))?)
        });
        let hub_etcd = hub_etcd?;
        let members_etcd = members_etcd?;
        let mut clusters = std::thread::scope(|scope| {
            let processes = &processes;
            let url = |name| if name == "hub" { &hub_etcd.url } else { &members_etcd.url };
            let starting: Vec<_> = ["hub"]
                .iter()
                .chain(members)
                .map(|name| scope.spawn(move || Cluster::start(processes, url(*name), name, flags)))
                .collect();
            starting
                .into_iter()
                .map(|thread| thread.join().map_err(|_| anyhow!("starting a cluster panicked"))?)
                .collect::<anyhow::Result<Vec<_>>>()
        })?;
        Ok(Self {
            hub: clusters.remove(0),
            members: clusters,
            git: GitServer::start(&processes)?,
            hub_etcd: Mutex::new(hub_etcd),
            _members_etcd: members_etcd,
            processes,
        })
    }

    /// The controller runs under the account and the rights that its chart gives it. The chart's role for viewers comes too.
    fn grant_the_controller(&self) -> anyhow::Result<()> {
        let mut render = self.hub.command(tool("helm")?);
        render.args([
            "template",
            "tidegate",
            CONTROLLER_CHART,
            "-n",
            SYSTEM_NAMESPACE,
            "--show-only=templates/rbac.yaml",
            "--show-only=templates/viewer.yaml",
        ]);
        self.hub.create_namespace(SYSTEM_NAMESPACE)?;
        self.hub.kubectl(&format!("-n {SYSTEM_NAMESPACE} create serviceaccount tidegate-controller"))?;
        self.hub.apply(&run(&mut render, "")?)?;
        let token =
            self.hub.kubectl(&format!("-n {SYSTEM_NAMESPACE} create token tidegate-controller --duration=720h"))?;
        let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(&self.hub.kubeconfig)?)?;
        kubeconfig["users"][0]["user"]["token"] = token.trim().into();
        Ok(std::fs::write(self.controller_kubeconfig(), kubeconfig.to_string())?)
    }

    pub fn controller_kubeconfig(&self) -> PathBuf {
        self.folder().join("controller.kubeconfig")
    }

    /// All that the hub's etcd holds.
    pub fn dump_hub(&self) -> anyhow::Result<Vec<u8>> {
        self.hub_etcd.lock().dump()
    }

    pub fn back_up_hub(&self) -> anyhow::Result<()> {
        self.hub_etcd.lock().back_up()
    }

    /// Takes the hub back to its last backup, under whatever runs against it.
    pub fn restore_hub(&self) -> anyhow::Result<()> {
        self.hub.stop();
        self.hub_etcd.lock().restore()?;
        self.hub.start_again()
    }

    /// Where the kubeconfigs and logs are.
    pub fn folder(&self) -> &Path {
        &self.processes.folder
    }

    /// Runs the CLI against the hub, with arguments that are split at spaces.
    pub fn tidegate(&self, arguments: &str) -> anyhow::Result<String> {
        run(self.hub.command(program("tidegate")?).args(arguments.split(' ')), "")
    }

    /// Starts any program, whose output goes to `<name>.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> anyhow::Result<Process> {
        self.processes.spawn(name, command)
    }

    /// Starts a Prometheus with these settings. Gives its port too.
    pub fn prometheus(&self, name: &str, settings: &Value) -> anyhow::Result<(Process, u16)> {
        let config = self.folder().join(format!("{name}.json"));
        let port = free_port()?;
        std::fs::write(&config, settings.to_string())?;
        let mut command = Command::new(std::env::var("LAB_PROMETHEUS")?);
        command.current_dir(self.folder()).arg(format!("--storage.tsdb.path={name}")).arg("--config.file").arg(config);
        Ok((self.spawn(name, command.arg(format!("--web.listen-address=127.0.0.1:{port}")))?, port))
    }

    /// Starts an Alertmanager that passes nothing on.
    pub fn alertmanager(&self, port: u16) -> anyhow::Result<Process> {
        let (program, config) =
            (PathBuf::from(std::env::var("LAB_ALERTMANAGER")?), self.folder().join("alertmanager.yml"));
        std::fs::write(&config, "{route: {receiver: none}, receivers: [{name: none}]}")?;
        let mut command = Command::new(&program);
        // The one that `make` has unpacked finds its templates from there.
        command.current_dir(program.with_file_name("..")).arg("--config.file").arg(config);
        command.arg("--storage.path").arg(self.folder().join("alerts"));
        command.args(["--cluster.listen-address=", &format!("--web.listen-address=127.0.0.1:{port}")]);
        let mut process = self.spawn("alertmanager", &mut command)?;
        process.until(|| crate::http_get(port, "localhost", "/-/ready")).map(|_| process)
    }

    pub fn controller(&self) -> anyhow::Result<Process> {
        self.controller_with(&[], &[])
    }

    pub fn controller_with(&self, arguments: &[&str], environment: &[(&str, &str)]) -> anyhow::Result<Process> {
        let mut command = self.hub.command(program("tidegate-controller")?);
        command.env("KUBECONFIG", self.controller_kubeconfig()).args(arguments).envs(environment.iter().copied());
        self.processes.spawn("controller", &mut command)
    }

    /// Runs `tidegate cluster add`, and gives the file that holds the bootstrap kubeconfig.
    pub fn add_cluster(&self, namespace: &str, name: &str, labels: &[&str]) -> anyhow::Result<PathBuf> {
        let labels: String = labels.iter().map(|label| format!(" --label {label}")).collect();
        let file = self.folder().join(format!("{namespace}-{name}.bootstrap"));
        std::fs::write(&file, self.tidegate(&format!("cluster add {name} -n {namespace}{labels}"))?)?;
        Ok(file)
    }

    /// Starts an agent against `member`. Its log is named after the bootstrap file.
    pub fn agent(&self, member: &Cluster, bootstrap: &Path, arguments: &[&str]) -> anyhow::Result<Process> {
        let mut command = member.command(program("tidegate-agent")?);
        command.arg("--bootstrap-kubeconfig").arg(bootstrap).args(arguments);
        self.processes.spawn(&format!("agent-{}", bootstrap.file_stem().unwrap_or_default().display()), &mut command)
    }
}
