//! The CustomResourceDefinition.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::spec::LeaderElection;

/// The derived definition, plus what a derive cannot say.
pub fn crd() -> Value {
    let mut crd = json!(LeaderElection::crd());
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    polish(schema);
    schema["x-kubernetes-validations"] = json!([
        {
            "rule": "size(self.metadata.name) <= 53",
            "message": "the name must have at most 53 characters, so that the names derived from it fit",
        },
        {
            "rule": "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
            "message": "the name must start with a letter and have only lower-case letters, digits and '-', since a Service is named after it",
        },
    ]);
    // Without a status, Helm and Flux take an election that no operator has seen for ready.
    schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    crd
}

/// Unwraps the lines of doc comments, and drops `nullable`, so that the API server treats a null as unset.
fn polish(schema: &mut Value) {
    let Value::Object(fields) = schema else { return };
    fields.remove("nullable");
    if let Some(Value::Array(choices)) = fields.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = fields.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    fields.values_mut().for_each(polish);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(path: &str, schema: &Value) {
        let bounded = match schema["type"].as_str() {
            Some("string") => schema["maxLength"].is_number() || schema["enum"].is_array(),
            Some("array") => schema["maxItems"].is_number(),
            Some("object") => schema["properties"].is_object() || schema["maxProperties"].is_number(),
            Some(_) => true,
            None => schema["maxLength"].is_number(),
        };
        assert!(bounded, "{path} has no bound");
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            assert!(field["description"].is_string(), "{path}.{name} has no description");
            check(&format!("{path}.{name}"), field);
        }
        for inner in ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)) {
            check(&format!("{path}[]"), inner);
        }
    }

    #[test]
    fn every_field_is_bounded_and_described() {
        check("", &crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    }
}
