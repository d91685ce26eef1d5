//! Defaults and rules that several parts of the spec share.

use serde_json::{Value, json};

pub const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

pub fn root() -> String {
    "/".to_owned()
}

pub fn number<const N: i32>() -> i32 {
    N
}

pub fn url_path_rules() -> Value {
    json!([{
        "rule": r"self.matches(r'^/([-A-Za-z0-9._~!$&\x27()*+,;=:@/?]|%[0-9A-Fa-f]{2})*$')",
        "message": "path must start with '/', and spaces and other special characters must be percent-encoded",
    }])
}

/// The pattern judges names. The rule only explains the usual mistakes, a number out of range or in quotes. Before
/// Kubernetes 1.34, `matches` and even `type(self) ==` are priced for a string of any length, and the CRD is refused.
pub fn pod_port(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "x-kubernetes-int-or-string": true,
        "maxLength": 15,
        "pattern": "^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$",
        "x-kubernetes-validations": [{
            "rule": "type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > '9')",
            "message": "a port is a number from 1 to 65535, without quotes, or the name of a container port",
        }],
    })
}
