//! The last steps of a render, which are the same for every style of bundle.

use serde_json::Value;
use tidegate_api::{ObjectPatch, Options};

use super::{argo, order, patches};
use crate::base::object;
use crate::diagnostic::Diagnostic;
use crate::sops;

/// Applies one cluster's patches, and then [`settle_order`]. A hook for `helm test` stays only in a chart.
pub fn finish(
    objects: &mut Vec<Value>,
    patches: &[ObjectPatch],
    options: &Options,
    is_chart: bool,
) -> Result<(), Diagnostic> {
    patches::apply(objects, patches, options)?;
    for object in objects.iter_mut() {
        let settled = sops::objects::check_decrypted(object).and_then(|()| settle_order(object, options, is_chart));
        settled.map_err(|error| error.prefixed(object::key(object)))?;
    }
    let is_skipped = |object: &Value| options.argo_annotations == Some(true) && argo::is_skipped(object);
    objects.retain(|object| !is_skipped(object) && (is_chart || !order::is_test(object)));
    Ok(())
}

/// Translates Argo CD's annotations if the options ask for that, and checks the object's wave and hook.
pub fn settle_order(object: &mut Value, options: &Options, is_chart: bool) -> Result<(), Diagnostic> {
    if options.argo_annotations == Some(true) {
        argo::translate(object, is_chart)?;
    }
    // Helm 2 installed such a CRD before all else, which is when every CRD is applied here.
    if !is_chart
        && let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations")
        && annotations.get(order::HOOK).is_some_and(|events| events == "crd-install")
    {
        annotations.remove(order::HOOK);
    }
    order::check(object, is_chart)
}
