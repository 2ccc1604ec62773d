//! One test's corner of a lab.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_api::{ModifiedStatus, labels};
use tidegate_e2e::{Cluster, Lab, Process, Repository, eventually, program, run, tool};
use tidegate_model::base::names;
use tidegate_model::base::object::{items, text};

pub const CHART: &str = "apiVersion: v2\nname: app\nversion: 1.0.0";
pub const EVERYWHERE: &str = "targets: [{clusterSelector: {}}]";

static SHARED: LazyLock<(Lab, Process)> = LazyLock::new(|| {
    let lab = Lab::start(&["a", "b", "c"]).unwrap();
    // A test writes the credential helper into the lab's folder.
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), lab.folder().display());
    let controller = lab.controller_with(&["--allow-credential-helper=helped/lab"], &[("PATH", &path)]).unwrap();
    (lab, controller)
});

pub fn shared_lab() -> &'static Lab {
    &SHARED.0
}

/// `name` is that of the hub namespace, of the GitRepo, and of the namespace that `push_bundle` deploys to.
pub struct World<'a> {
    pub lab: &'a Lab,
    pub name: &'static str,
    pub repo: Repository,
    pub agents: BTreeMap<&'static str, Process>,
}

impl World<'static> {
    /// Joins each cluster, given as its member's name and then its labels.
    pub fn new(name: &'static str, clusters: &[&'static str]) -> Result<Self> {
        World::in_lab(shared_lab(), name, clusters)
    }
}

impl<'a> World<'a> {
    pub fn in_lab(lab: &'a Lab, name: &'static str, clusters: &[&'static str]) -> Result<Self> {
        lab.hub.create_namespace(name)?;
        let mut world = Self { lab, name, repo: lab.git.create(name)?, agents: BTreeMap::new() };
        for cluster in clusters {
            let words: Vec<_> = cluster.split(' ').collect();
            lab.add_cluster(name, words[0], &words[1..])?;
            world.start_agent(words[0])?;
        }
        // A cluster that has not checked in is offline, and would lose its turn in a rollout.
        world.agents.keys().try_for_each(|cluster| world.until("clusters", cluster, "Ready", "").map(drop))?;
        Ok(world)
    }

    pub fn member(&self, name: &str) -> &'a Cluster {
        self.lab.members.iter().find(|member| member.name == name).unwrap()
    }

    pub fn bootstrap(&self, cluster: &str) -> PathBuf {
        self.lab.folder().join(format!("{}-{cluster}.bootstrap", self.name))
    }

    pub fn start_agent(&mut self, cluster: &'static str) -> Result<()> {
        self.agents.remove(cluster);
        let home = format!("--system-namespace={}-agent", self.name);
        self.agents.insert(cluster, self.lab.agent(self.member(cluster), &self.bootstrap(cluster), &[&home])?);
        Ok(())
    }

    /// Applies an object of Fleet's API, given by its fields below `metadata`.
    pub fn put(&self, kind: &str, name: &str, fields: &str) -> Result<()> {
        let head = format!("apiVersion: fleet.cattle.io/v1alpha1, kind: {kind}");
        let plural = kind.to_lowercase().replace("policy", "policie") + "s";
        let manifest = format!("---\n{{{head}, metadata: {{name: {name}, namespace: {}}}, {fields}}}", self.name);
        self.lab.hub.apply_at(&self.path(&plural, name), &manifest)
    }

    fn path(&self, plural: &str, name: &str) -> String {
        format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{}/{plural}/{name}", self.name)
    }

    pub fn gitrepo(&self, spec: &str) -> Result<()> {
        self.put("GitRepo", self.name, &format!("spec: {{repo: '{}', pollingInterval: 1s, {spec}}}", self.repo.url))
    }

    pub fn kubectl(&self, arguments: &str) -> Result<String> {
        self.lab.hub.kubectl(&format!("-n {} {arguments}", self.name))
    }

    /// Runs the CLI in the working copy, for this world's namespace. Gives its exit code, output and errors.
    pub fn cli(&self, arguments: &str) -> Result<(i32, String, String)> {
        let mut command = self.lab.hub.command("timeout".into());
        command.arg("90").arg(program("tidegate")?);
        let output =
            command.current_dir(&self.repo.folder).args(["-n", self.name]).args(arguments.split(' ')).output()?;
        Ok((output.status.code().unwrap_or(-1), String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?))
    }

    /// Runs the CLI, checks its exit code, and that it says each of `words`. Gives its output.
    #[track_caller]
    pub fn says(&self, arguments: &str, code: i32, words: &[&str]) -> String {
        let (found, out, errors) = self.cli(arguments).unwrap();
        let has_all = words.iter().all(|word| out.contains(word) || errors.contains(word));
        assert!(
            found == code && has_all,
            "`{arguments}` should exit {code} with {words:?}, not {found}:\n{out}{errors}"
        );
        out
    }

    pub fn push(&self, files: &[(&str, &str)]) -> Result<String> {
        files.iter().try_for_each(|(path, content)| self.repo.write(path, content))?;
        self.repo.push("Change")
    }

    /// Pushes a bundle at the root, which deploys to this world's namespace.
    pub fn push_bundle(&self, settings: &str, manifests: &[&str]) -> Result<String> {
        let settings = format!("defaultNamespace: {}\n{settings}", self.name);
        self.push(&[("fleet.yaml", &settings), ("objects.yaml", &format!("---\n{}", manifests.join("\n---\n")))])
    }

    /// Pushes a chart at the root, whose templates are these manifests.
    pub fn push_chart(&self, settings: &str, templates: &[&str]) -> Result<String> {
        let settings = format!("defaultNamespace: {}\n{settings}", self.name);
        self.push(&[
            ("Chart.yaml", CHART),
            ("fleet.yaml", &settings),
            ("templates/all.yaml", &templates.join("\n---\n")),
        ])
    }

    pub fn helm(&self, cluster: &str, arguments: &str) -> Result<String> {
        run(self.member(cluster).command(tool("helm")?).args(["-n", self.name]).args(arguments.split(' ')), "")
    }

    pub fn get(&self, plural: &str, name: &str) -> Result<Value> {
        self.lab.hub.get(&self.path(plural, name))
    }

    pub fn deployment(&self, cluster: &str, bundle: &str) -> Result<Value> {
        let namespace = names::cluster_namespace(self.name, cluster);
        self.lab.hub.get(&format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{namespace}/bundledeployments/{bundle}"))
    }

    /// Waits until an object's status is current and shows `state` with `words` in its message.
    pub fn until(&self, plural: &str, name: &str, state: &str, words: &str) -> Result<Value> {
        eventually(|| {
            let object = self.get(plural, name)?;
            shows(&object, state, words)?;
            Ok(object)
        })
    }

    /// The same for the GitRepo, once it has read `commit`.
    pub fn until_commit(&self, commit: &str, state: &str, words: &str) -> Result<Value> {
        eventually(|| {
            let repo = self.get("gitrepos", self.name)?;
            ensure!(repo["status"]["commit"] == commit, "not at {commit}: {}", repo["status"]);
            shows(&repo, state, words)?;
            Ok(repo)
        })
    }

    /// Pushes a bundle, and waits until it is Ready on every cluster.
    pub fn deploy(&self, settings: &str, manifests: &[&str]) -> Result<String> {
        self.settle(self.push_bundle(settings, manifests)?)
    }

    /// Waits until a commit is Ready on every cluster.
    pub fn settle(&self, commit: String) -> Result<String> {
        if self.get("gitrepos", self.name)?.is_null() {
            self.gitrepo(EVERYWHERE)?;
        }
        self.until_commit(&commit, "Ready", "")?;
        Ok(commit)
    }

    /// An object in this world's namespace on a member, given as `configmaps/a` or `deployments/web`; or null.
    pub fn live(&self, cluster: &str, object: &str) -> Result<Value> {
        let api = match object.split('/').next() {
            Some("deployments") => "apis/apps/v1",
            Some("jobs") => "apis/batch/v1",
            _ => "api/v1",
        };
        self.member(cluster).get(&format!("/{api}/namespaces/{}/{object}", self.name))
    }

    /// Its UID on the member `a`, or nothing.
    pub fn uid(&self, object: &str) -> Result<String> {
        Ok(text(&self.live("a", object)?, "/metadata/uid").into())
    }

    /// Runs kubectl in this world's namespace on a member.
    pub fn on(&self, cluster: &str, arguments: &str) -> Result<String> {
        self.member(cluster).kubectl(&format!("-n {} {arguments}", self.name))
    }

    /// Waits until the root bundle on `a` reports drift of an object of this name, with `words` in the report.
    pub fn until_drift(&self, name: &str, words: &str) -> Result<()> {
        eventually(|| {
            let status = self.deployment("a", self.name)?["status"].clone();
            let all: Vec<ModifiedStatus> = serde_json::from_value(status["modifiedStatus"].clone()).unwrap_or_default();
            ensure!(
                all.iter().any(|one| one.key.name == name && one.to_string().contains(words)),
                "no {name} with {words}: {status}"
            );
            Ok(())
        })
    }

    /// The `value` of a ConfigMap from [`config_map`], or `-` if it is absent.
    pub fn value(&self, cluster: &str, name: &str) -> Result<String> {
        Ok(self.live(cluster, &format!("configmaps/{name}"))?["data"]["value"].as_str().unwrap_or("-").into())
    }

    /// That value on each cluster, joined.
    pub fn values(&self, name: &str) -> Result<String> {
        self.agents.keys().map(|cluster| self.value(cluster, name)).collect()
    }

    pub fn until_values(&self, name: &str, want: &str) -> Result<()> {
        eventually(|| {
            let values = self.values(name)?;
            ensure!(values == want, "{name} is {values}, not {want}");
            Ok(())
        })
    }
}

impl Drop for World<'_> {
    /// What is left behind would be polled by the controller, and listed by each command, until the last test ends.
    fn drop(&mut self) {
        for (cluster, agent) in std::mem::take(&mut self.agents) {
            println!("agent {cluster}:\n{}", agent.log());
        }
        let hub = &self.lab.hub;
        let path = |group, namespace: &str, plural| format!("/apis/{group}/v1alpha1/namespaces/{namespace}/{plural}");
        let own = |group, plural| path(group, self.name, plural);
        let names_in = |path: &str| -> Vec<String> {
            let list = hub.get(path).unwrap_or_default();
            items(&list, "/items").iter().map(|object| text(object, "/metadata/name").into()).collect()
        };
        let mut collections =
            Vec::from(["gitrepos", "helmops", "bundles"].map(|plural| own("fleet.cattle.io", plural)));
        for cluster in names_in(&own("fleet.cattle.io", "clusters")) {
            let namespace = names::cluster_namespace(self.name, &cluster);
            collections.push(path("fleet.cattle.io", &namespace, "bundledeployments"));
        }
        // No controller has this shard, so none puts the finalizers back or acts on the deletion.
        let release = json!({"metadata": {"labels": {labels::SHARD: "ended"}, "finalizers": null}});
        for collection in &collections {
            names_in(collection).iter().for_each(|name| _ = hub.merge_at(&format!("{collection}/{name}"), &release));
        }
        collections.extend(["notifiers", "assignments", "sourcerevisions"].map(|plural| own("tidegate.io", plural)));
        collections.iter().for_each(|collection| _ = hub.delete_at(collection));
    }
}

pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    items(object, "/status/conditions").iter().find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

pub fn message<'a>(object: &'a Value, type_: &str) -> &'a str {
    text(condition(object, type_), "/message")
}

fn shows(object: &Value, state: &str, words: &str) -> Result<()> {
    let status = &object["status"];
    ensure!(status["observedGeneration"] == object["metadata"]["generation"], "the status is stale: {status}");
    ensure!(
        status["display"]["state"] == state && message(object, "Ready").contains(words),
        "not {state} with {words:?}: {status}"
    );
    assert_eq!(condition(object, "Ready")["status"] == "True", state == "Ready");
    Ok(())
}

pub fn until_null(get: impl Fn() -> Result<Value>) -> Result<()> {
    eventually(|| {
        get().and_then(|object| if object.is_null() { Ok(()) } else { Err(anyhow::anyhow!("still there: {object}")) })
    })
}

pub fn config_map(name: &str, value: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: '{value}'}}}}")
}

/// A Deployment `web`. With `missing` in its image, its pods never start.
pub fn web(image: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{replicas: 2, selector: {{matchLabels: {{app: web}}}},
          template: {{metadata: {{labels: {{app: web}}, creationTimestamp: null}}, spec: {{containers: [
            {{name: web, image: '{image}', ports: [{{containerPort: 80}}], resources: {{requests: {{cpu: 1000m}}}}, env: []}}]}}}}}}}}"
    )
}

/// With `failing` for its image it fails, and with `missing` it never ends.
pub fn job(name: &str, image: &str, more: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name} }}, spec: {{backoffLimit: 0,
          template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: {image} }}]}} }}, {more} }} }}"
    )
}

pub fn crd(group: &str) -> String {
    format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: sites.{group}}},
          spec: {{group: {group}, scope: Namespaced, names: {{kind: Site, plural: sites}}, versions: [{{name: v1, served: true, storage: true,
            schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}]}}}}"
    )
}
