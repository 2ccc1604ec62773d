//! A hub and its members on one etcd, and Tidegate's programs started against them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{anyhow, ensure};

use crate::processes::{Process, Processes, free_port};
use crate::{Cluster, GitServer, program, run, tool};

pub struct Lab {
    pub hub: Cluster,
    pub members: Vec<Cluster>,
    pub git: GitServer,
    _etcd: Process,
    // Last, so that it is dropped last.
    pub(crate) processes: Processes,
}

impl Lab {
    /// Starts a hub with Tidegate's CRDs, and a member of each name. Nothing of Tidegate runs yet.
    pub fn start(members: &[&str]) -> anyhow::Result<Self> {
        let processes = Processes::new()?;
        let (etcd, url) = etcd(&processes)?;
        let mut clusters = std::thread::scope(|scope| {
            let (processes, url) = (&processes, &url);
            let starting: Vec<_> = ["hub"]
                .iter()
                .chain(members)
                .map(|name| scope.spawn(move || Cluster::start(processes, url, name)))
                .collect();
            starting
                .into_iter()
                .map(|thread| thread.join().map_err(|_| anyhow!("starting a cluster panicked"))?)
                .collect::<anyhow::Result<Vec<_>>>()
        })?;
        let lab = Self {
            hub: clusters.remove(0),
            members: clusters,
            git: GitServer::start(&processes)?,
            _etcd: etcd,
            processes,
        };
        lab.hub.apply(&lab.tidegate("crds")?)?;
        lab.hub.kubectl("wait --for=condition=Established crd --all --timeout=60s")?;
        Ok(lab)
    }

    /// Where the kubeconfigs and logs are.
    pub fn folder(&self) -> &Path {
        &self.processes.folder
    }

    /// Runs the CLI against the hub, with arguments that are split at spaces.
    pub fn tidegate(&self, arguments: &str) -> anyhow::Result<String> {
        run(self.hub.command(program("tidegate")?).args(arguments.split(' ')), "")
    }

    pub fn controller(&self) -> anyhow::Result<Process> {
        self.controller_with(&[], &[])
    }

    pub fn controller_with(&self, arguments: &[&str], environment: &[(&str, &str)]) -> anyhow::Result<Process> {
        let mut command = self.hub.command(program("tidegate-controller")?);
        self.processes.spawn("controller", command.args(arguments).envs(environment.iter().copied()))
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

fn etcd(processes: &Processes) -> anyhow::Result<(Process, String)> {
    let port = free_port()?;
    let (url, peer) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{}", free_port()?));
    let mut command = Command::new(tool("etcd")?);
    command.arg("--data-dir").arg(processes.folder.join("etcd")).args([
        "--unsafe-no-fsync".into(),
        format!("--listen-client-urls={url}"),
        format!("--advertise-client-urls={url}"),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
    ]);
    let mut etcd = processes.spawn("etcd", &mut command)?;
    etcd.until(|| {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
        stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut answer)?;
        ensure!(answer.contains(r#""health":"true""#), "etcd is not healthy");
        Ok(())
    })?;
    Ok((etcd, url))
}
