//! `patches`: JSON patches on the rendered objects of any style of bundle.

use serde_json::{Value, json};
use tidegate_api::{ObjectPatch, Options, PatchOperation, ResourceKey};

use crate::base::object;
use crate::diagnostic::Diagnostic;
use crate::manifest::document::Manifest;

fn patch_error(index: usize, message: &str) -> Diagnostic {
    Diagnostic::new(format!("patches[{index}]{message}")).about("/patches")
}

fn compile(patch: &ObjectPatch, index: usize) -> Result<Vec<json_patch::PatchOperation>, Diagnostic> {
    let operation = |(at, PatchOperation { op, path, from, value }): (usize, &PatchOperation)| {
        let op = if op.is_empty() { "replace" } else { op };
        let compiled = serde_json::from_value(json!({"op": op, "path": path, "from": from, "value": value})).ok();
        let lacks_source = from.is_empty() && matches!(op, "move" | "copy");
        compiled.filter(|_| !path.is_empty() && !lacks_source).ok_or_else(|| {
            let advice =
                "op is add, remove, replace, move, copy or test, and path and from are pointers like /spec/replicas";
            patch_error(index, &format!(".operations[{at}] is invalid; {advice}"))
        })
    };
    patch.operations.iter().enumerate().map(operation).collect()
}

pub fn check(patches: &[ObjectPatch]) -> Result<(), Diagnostic> {
    patches.iter().enumerate().try_for_each(|(index, patch)| compile(patch, index).map(drop))
}

/// Patches objects before their namespaces are filled in, so that a patch cannot get round `namespace`.
pub fn apply(objects: &mut [Value], patches: &[ObjectPatch], options: &Options) -> Result<(), Diagnostic> {
    for (index, patch) in patches.iter().enumerate() {
        let operations = compile(patch, index)?;
        let mut matched = false;
        for object in objects.iter_mut().filter(|object| is_target(&patch.target, &object::key(object), options)) {
            let key = object::key(object);
            let mut patched = Manifest { value: object.take(), file: String::new(), line: 0 };
            let result = json_patch::patch(&mut patched.value, &operations)
                .map_err(|error| Diagnostic::new(error.to_string()))
                .and_then(|()| patched.check());
            *object = patched.value;
            matched = true;
            result.map_err(|error| patch_error(index, &format!(" cannot be applied to {key}: {error}")))?;
        }
        if !matched {
            return Err(patch_error(index, &format!(" matches no object; check its target, {}", json!(patch.target))));
        }
    }
    Ok(())
}

fn is_target(target: &ResourceKey, key: &ResourceKey, options: &Options) -> bool {
    let namespace = if key.namespace.is_empty() || !options.namespace.is_empty() {
        options.target_namespace()
    } else {
        &key.namespace
    };
    let criteria = [
        (&target.api_version, key.api_version.as_str()),
        (&target.kind, &key.kind),
        (&target.name, &key.name),
        (&target.namespace, namespace),
    ];
    criteria.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
}
