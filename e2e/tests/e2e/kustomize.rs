//! Kustomizations, alone and on top of a chart, and patches for every style.

use anyhow::Result;

use crate::world::*;

#[test]
fn bases_and_charts_may_be_anywhere_in_the_repository() -> Result<()> {
    let world = World::new("layered", &["a zone=north", "b zone=south"])?;
    let patches = |name| {
        format!(
            "patches: [{{target: {{kind: ConfigMap, name: {name}}}, operations: [{{path: /data/value, value: '${{ .ClusterLabels.zone }}'}}]}}]"
        )
    };
    let commit = world.push(&[
        ("lib/base/Kustomization", "resources: [a.yaml]\nconfigMapGenerator: [{name: made, envs: [.env], options: {disableNameSuffixHash: true}}]"),
        ("lib/base/a.yaml", &config_map("v", "1")),
        ("lib/base/.env", "value=env"),
        ("lib/chart/Chart.yaml", CHART),
        ("lib/chart/templates/a.yaml", &config_map("v", "1")),
        ("apps/plain/fleet.yaml", &format!("{}\ntargetCustomizations: [{{clusterName: b, kustomize: {{dir: south}}}}]", patches("plain-v"))),
        ("apps/plain/kustomization.yml", "{resources: [../../lib/base], namePrefix: plain-}"),
        ("apps/plain/south/kustomization.yaml", "{resources: [../../../lib/base, more.yaml], namePrefix: plain-}"),
        ("apps/plain/south/more.yaml", &config_map("more", "1")),
        ("apps/both/fleet.yaml", &format!("helm: {{chart: ../../lib/chart}}\n{}", patches("both-v"))),
        ("apps/both/kustomization.yaml", "{resources: [extra.yaml], namePrefix: both-}"),
        ("apps/both/extra.yaml", &config_map("extra", "1")),
        ("apps/raw/fleet.yaml", &patches("raw-v")),
        ("apps/raw/a.yaml", &config_map("raw-v", "1")),
    ])?;
    world.gitrepo(&format!("{EVERYWHERE}, paths: ['apps/*'], targetNamespace: layered"))?;
    world.until_commit(&commit, "Ready", "")?;
    for (name, want) in [
        ("plain-v", "northsouth"),
        ("both-v", "northsouth"),
        ("raw-v", "northsouth"),
        ("plain-made", "envenv"),
        ("plain-more", "-1"),
        ("both-extra", "11"),
    ] {
        assert_eq!(world.values(name)?, want, "{name}");
    }

    let untouched = world.deployment("a", "layered-apps-plain")?;
    world.settle(world.push(&[("apps/plain/south/more.yaml", &config_map("more", "2"))])?)?;
    assert_eq!((world.values("plain-more")?, world.deployment("a", "layered-apps-plain")?), ("-2".into(), untouched));

    let commit = world.push(&[("apps/raw/fleet.yaml", &patches("misspelt"))])?;
    world.until_commit(&commit, "ErrApplied", "patches[0] matches no object").map(drop)
}
