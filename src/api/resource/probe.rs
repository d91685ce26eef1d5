//! The probe, and the ways of asking a pod. The doc comments here are what `kubectl explain` shows.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{number, pod_port, root, url_path_rules};

pub const ONE_HANDLER: &str = "[has(self.httpGet), has(self.tcpSocket), has(self.grpc)].exists_one(given, given)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": ONE_HANDLER, "message": "a probe has exactly one of httpGet, tcpSocket and grpc"},
]))]
pub struct Probe {
    #[serde(flatten)]
    pub handler: Arc<Handler>,

    /// The time between the starts of two probes.
    #[serde(default = "number::<500>")]
    #[schemars(range(min = 50, max = 3_600_000))]
    pub period_milliseconds: i32,

    /// How long one probe may take.
    #[serde(default = "number::<500>")]
    #[schemars(range(min = 10, max = 3_600_000))]
    pub timeout_milliseconds: i32,

    /// How many probes in a row the leader must fail.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1, max = 1000))]
    pub failure_threshold: i32,

    /// How long a new leader is left alone before its first probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 3_600_000))]
    pub initial_delay_milliseconds: Option<i32>,

    /// Says that only a leader can pass the probe, so that followers are not probed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leader_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Handler {
    /// Passes with a status from 200 to 399.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_get: Option<HttpGet>,

    /// Passes if the connection is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tcp_socket: Option<TcpSocket>,

    /// Passes if the gRPC health service, without TLS, answers SERVING.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grpc: Option<Grpc>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpGet {
    /// The path to GET.
    #[serde(default = "root")]
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = url_path_rules()))]
    pub path: String,

    /// The pod's port, by number or name.
    #[schemars(schema_with = "pod_port")]
    pub port: IntOrString,

    /// The default is HTTP. With HTTPS, any certificate is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheme: Option<Scheme>,

    /// Headers to send, each with a `name` and a `value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub http_headers: Vec<HttpHeader>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HttpHeader {
    /// The header's name.
    #[schemars(length(max = 256), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[-A-Za-z0-9_]+$')",
        "message": "a header's name has only letters, digits, '-' and '_', and no ':'",
    }]))]
    pub name: String,

    /// The header's value. White space around it is dropped.
    #[schemars(length(max = 4096), extend("x-kubernetes-validations" = [{
        "rule": r"self.matches(r'^\s*[^\x00-\x08\x0A-\x1F\x7F]*\s*$')",
        "message": "a header's value is one line, with no control characters",
    }]))]
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TcpSocket {
    /// The pod's port, by number or name.
    #[schemars(schema_with = "pod_port")]
    pub port: IntOrString,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grpc {
    /// The pod's port, by number or name.
    #[schemars(schema_with = "pod_port")]
    pub port: IntOrString,

    /// The service to ask about. The default is the whole server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub service: Option<String>,
}

impl Probe {
    pub fn period(&self) -> Duration {
        milliseconds(self.period_milliseconds)
    }

    pub fn initial_delay(&self) -> Duration {
        milliseconds(self.initial_delay_milliseconds.unwrap_or_default())
    }

    pub fn timeout(&self) -> Duration {
        milliseconds(self.timeout_milliseconds)
    }

    /// The longest that a pod can fail before it has reached `failureThreshold`.
    pub fn time_to_fail(&self) -> Duration {
        self.period().max(self.timeout()).saturating_mul(self.failure_threshold.unsigned_abs())
    }
}

impl Handler {
    pub fn port(&self) -> Option<&IntOrString> {
        (self.http_get.as_ref().map(|get| &get.port))
            .or(self.tcp_socket.as_ref().map(|socket| &socket.port))
            .or(self.grpc.as_ref().map(|grpc| &grpc.port))
    }
}

pub fn milliseconds(count: i32) -> Duration {
    Duration::from_millis(count.unsigned_abs().into())
}
