//! The words for what a probe or a listener got. The operator puts them in status, and `doctor` picks its advice by them.

pub const SILENCE: &str = "no answer within";
pub const NO_CONNECTION: &str = "cannot connect to port";
pub const NOT_HTTP: &str = "no HTTP reply";
pub const NOT_TLS: &str = "no TLS handshake";
pub const NOT_GRPC: &str = "no gRPC reply";
pub const REDIRECT: &str = "a redirect, which passes and is not followed";
