//! Our offline readers against kubectl, which is their reference. No cluster is involved.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tidegate_api::Options;
use tidegate_e2e::{run, tool};
use tidegate_model::base::yaml;

fn kubectl_patch(object: &str, type_: &str, patch: &str) -> Result<Value> {
    let mut kubectl = Command::new(tool("kubectl")?);
    kubectl
        .env("KUBECONFIG", "/dev/null")
        .args(["patch", "--local", "-f", "-", "-o", "json", "--type", type_, "-p", patch]);
    Ok(serde_json::from_str(&run(&mut kubectl, object)?)?)
}

#[test]
fn yaml_is_read_and_written_as_kubectl_does() -> Result<()> {
    let scalars = "y Y n yes Yes YES yEs No on ON oN off true tRue ~ null Null nULL 0 -0 +1 007 0644 0o644 0O7 089 -0x1F 0X1f 0b101 -0b11 \
        1_000 _1 1_ 0x_1 1__0 .5 -.5 5. .5_0 ._5 1.10 1e3 1E+3 1e-3 1.5e300 1e999 e3 1e .e3 0.1.2 +inf .infinity 1:30 190:20:30 2001-01-01 \
        2001-12-14t21:59:43.10-05:00 9223372036854775807 -9223372036854775808 0x 0o8 +-1 0x-1 = << a#b 'yes' \"1\" \"\\x41\\u00e4\\t\" 1,5";
    let mut values: Vec<String> = scalars.split_whitespace().map(String::from).collect();
    values.extend(
        [
            "!!str 12",
            "!!int '12'",
            "!!float 1",
            "!!bool 'yes'",
            "!!null ''",
            "!!binary aGk=",
            "!custom 12",
            "&a {x: 1}",
            "*a",
            "{x: 2, <<: *a}",
            "{<<: [*a, {x: 3, z: 3}]}",
            "{a: 1, a: 2}",
            "{80: a, on: b, 0644: c, 1.5: d}",
            "{a, b: }",
            "|\n    two\n    lines",
            ">-\n    folded\n    text",
            "|+\n    kept\n",
            "plain\n    continued",
            "a # comment",
        ]
        .into_iter()
        .map(String::from),
    );
    let fields: String = values.iter().enumerate().map(|(index, value)| format!("  k{index}: {value}\n")).collect();
    let document = format!("apiVersion: example.com/v1\nkind: Any\nmetadata: {{name: a}}\nspec:\n{fields}");
    let (ours, theirs) = (yaml::read(document.as_bytes())?.remove(0).value, kubectl_patch(&document, "json", "[]")?);
    for (index, value) in values.iter().enumerate() {
        assert_eq!(ours["spec"][format!("k{index}")], theirs["spec"][format!("k{index}")], "{value}");
    }

    let strings = json!({"apiVersion": "example.com/v1", "kind": "Any", "metadata": {"name": "a"}, "spec": values});
    assert_eq!(kubectl_patch(&yaml::write(&strings)?, "json", "[]")?, strings);
    Ok(())
}

#[test]
fn strategic_merge_patches_give_what_kubectl_gives() -> Result<()> {
    let base = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, finalizers: [a/a, b/b], labels: {a: b, c: d}}
spec:
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
  template:
    spec:
      tolerations: [{key: a}]
      volumes: [{name: v, emptyDir: {}}]
      hostAliases: [{ip: 127.0.0.2, hostnames: [a]}]
      containers:
      - {name: a, args: [x], env: [{name: A, value: a}, {name: B}], ports: [{containerPort: 80, name: a}], volumeMounts: [{mountPath: /a, name: v}]}
      - {name: b}
      - {name: c}";
    let pod = |fields: &str| format!("{{spec: {{template: {{spec: {{{fields}}}}}}}}}");
    for patch in [
        "{metadata: {labels: {a: null, e: f}, finalizers: [c/c, a/a]}}".to_owned(),
        "{metadata: {labels: {$patch: replace, e: f}, $deleteFromPrimitiveList/finalizers: [a/a]}}".to_owned(),
        "{spec: {strategy: {$retainKeys: [type], type: Recreate}}}".to_owned(),
        "{spec: {strategy: {$patch: delete}}}".to_owned(),
        pod("containers: [{name: new}]"),
        pod("containers: [{name: c, image: x}, {name: new}, {name: a, image: z}]"),
        pod("containers: [{name: b, image: x}, {name: new}]"),
        pod("containers: [{name: b, $patch: delete}]"),
        pod("containers: [{$patch: replace}, {name: only}]"),
        pod("$setElementOrder/containers: [{name: c}, {name: a}, {name: b}]"),
        pod(
            "containers: [{name: a, args: [z], env: [{name: B, value: b}, {name: C}], ports: [{containerPort: 81}], volumeMounts: [{mountPath: /b}]}]",
        ),
        pod("tolerations: [{key: b}], hostAliases: [{ip: 127.0.0.3}], initContainers: [{name: i}]"),
        pod("volumes: [{name: v, $retainKeys: [name, secret], secret: {secretName: s}}]"),
    ] {
        let files = [("a.yaml", base), ("overlays/x/a_patch.yaml", &patch)]
            .map(|(name, text)| (name.into(), text.into()))
            .into();
        let options: Options = serde_json::from_value(json!({"yaml": {"overlays": ["x"]}}))?;
        let as_json = yaml::read(patch.as_bytes())?[0].value.to_string();
        assert_eq!(
            tidegate_render::render(&files, &options, Default::default())?.objects,
            [kubectl_patch(base, "strategic", &as_json)?],
            "{patch}"
        );
    }
    Ok(())
}
