//! The dashboard with many viewers. Each signs in, and makes the requests that its page would.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::json;
use tidegate_api::Bundle;
use tidegate_e2e::Lab;
use tidegate_e2e::dashboard::{Dashboard, Visitor};
use tidegate_model::base::names::{self, DEFAULT_WORKSPACE};

use crate::contender::Contender;
use crate::input::{self, BUNDLES, Size, Summaries};
use crate::meter::{self, line};
use crate::simulated::Agents;

const VIEWERS: usize = 50;
const CHANGES: usize = 10;
const VIEWER_ROLE: &str = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewers}, \
                           rules: [{apiGroups: [fleet.cattle.io, tidegate.io], resources: ['*'], verbs: [get, list]}]}";
const LOOK: Duration = Duration::from_millis(100);

struct Page {
    name: &'static str,
    /// The first shows a failure.
    routes: &'static [&'static str],
    /// What stands in its answer once for each deployment that is NotReady.
    failure: &'static str,
}

static PAGES: [Page; 3] = [
    Page {
        name: "overview",
        routes: &["bundles", "session", "gitrepos", "helmops", "clusters", "clustergroups", "commits"],
        failure: r#""notReady":1"#,
    },
    Page { name: "map", routes: &["map", "session"], failure: "RN" },
    Page { name: "failures", routes: &["failures", "session"], failure: r#""cluster":"# },
];

/// An open page, with the ETag and the body of each of its answers.
struct Tab {
    visitor: Visitor,
    page: &'static Page,
    answers: Vec<(String, String)>,
}

impl Tab {
    /// Gives how many failures it then shows.
    fn load(&mut self) -> anyhow::Result<usize> {
        let visitor = &self.visitor;
        let fetch = |route: &str, (etag, body): &mut (String, String)| {
            let mut response = visitor.get(&format!("/api/v1/{route}"), etag)?;
            if response.status() != 304 {
                ensure!(response.status() == 200, "{route}: {}", response.status());
                *etag = response.headers()["etag"].to_str()?.into();
                *body = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let each = self.page.routes.iter().zip(&mut self.answers);
            let all: Vec<_> = each.map(|(route, answer)| scope.spawn(|| fetch(route, answer))).collect();
            all.into_iter().try_for_each(|thread| thread.join().ok().context("a request has panicked")?)
        })?;
        Ok(self.answers[0].1.matches(self.page.failure).count())
    }

    /// Loads again after each event, and tells when it first shows each further failure.
    fn follow(mut self, seen: &mpsc::Sender<(&'static str, Instant)>) -> anyhow::Result<()> {
        let stream = self.visitor.get("/api/v1/events", "")?.into_body().into_reader();
        let mut shown = 0;
        for line in BufReader::new(stream).lines() {
            if line?.starts_with("data:") && self.load()? > shown {
                shown += 1;
                seen.send((self.page.name, Instant::now()))?;
            }
        }
        Ok(())
    }
}

pub fn run(size: Size) -> anyhow::Result<()> {
    meter::heading(format_args!("The dashboard: {size}, with {VIEWERS} viewers"));
    let hub = Contender::Tidegate.start(&[])?;
    let lab = &hub.lab;
    let _agents = Agents::start(&hub.join(0..size.clusters)?, false, size.objects())?;
    let bundles = Summaries::of::<Bundle>(&lab.hub);
    input::put_bundles(&lab.hub, BUNDLES, |index| input::bundle(index, 1, false))?;
    meter::until(LOOK, || Ok(bundles.ready(size.clusters) == BUNDLES))?;
    meter::until_quiet(&lab.hub)?;
    lab.hub.apply(VIEWER_ROLE)?;
    lab.hub.kubectl("create clusterrolebinding viewers --clusterrole=viewers --group=viewers")?;

    let dashboard = Dashboard::start(lab, &[])?;
    line("Its start", format_args!("{:.1?}", meter::until(LOOK, || Ok(dashboard.is_ready()))?));
    let (sender, seen) = mpsc::channel();
    let mut first_views = BTreeMap::<_, Vec<_>>::new();
    for (index, page) in PAGES.iter().cycle().take(VIEWERS).enumerate() {
        let visitor = dashboard.sign_in(dashboard.claims(&format!("viewer-{index}@example.com"), "viewers"))?;
        let mut tab = Tab { visitor, page, answers: vec![Default::default(); page.routes.len()] };
        let start = Instant::now();
        ensure!(tab.load()? == 0, "the {} shows a failure before there is one", page.name);
        first_views.entry(page.name).or_default().push(start.elapsed());
        let sender = sender.clone();
        std::thread::spawn(move || tab.follow(&sender));
    }
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for index in 0..CHANGES {
        // Changes fall at any point of the dashboard's rhythm.
        std::thread::sleep(Duration::from_secs(2).mul_f64(1. + rand::random::<f64>()));
        let start = Instant::now();
        fail(lab, index)?;
        for _ in 0..VIEWERS {
            let (page, at) = seen.recv_timeout(Duration::from_secs(60)).context("a viewer has missed a change")?;
            changes.entry(page).or_default().push(at - start);
        }
    }
    for (title, all) in [("First view of", first_views), ("From an agent's report to", changes)] {
        all.into_iter().for_each(|(page, times)| meter::percentiles(&format!("{title} the {page}"), times));
    }
    line("Its peak memory", format_args!("{:.0} MiB", meter::mebibytes(dashboard.process.id(), "VmHWM")?));
    Ok(())
}

/// Reports a bundle as not Ready on the second cluster, as its agent would.
fn fail(lab: &Lab, bundle: usize) -> anyhow::Result<()> {
    let namespace = names::cluster_namespace(DEFAULT_WORKSPACE, &input::cluster_name(1));
    let name = input::bundle_name(bundle);
    let path = format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{namespace}/bundledeployments/{name}/status");
    lab.hub.merge_at(&path, &json!({"status": {"ready": false}}))
}
