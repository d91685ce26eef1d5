//! What every request to the API server shares: a time limit, and errors in words.

use std::time::Duration;

use kube::client::AuthError;

/// How many objects one page of a list has. A page is held whole, as text and parsed, so its size sets the peak of
/// memory.
pub const PAGE: u32 = 100;

/// The time limit on one write, or on one page of a live list.
pub const TIMEOUT: Duration = Duration::from_secs(5);

/// Gives a request a time limit. The `kube` client sets none on a read, so every request goes through this function.
pub async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    tokio::time::timeout(limit, call).await.map_err(|_| ApiError::Timeout(limit))?.map_err(ApiError::Client)
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server did not answer within {0:?}")]
    Timeout(Duration),
    #[error("{}", describe(.0))]
    Client(kube::Error),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Client(kube::Error::Api(status)) => Some(status.code),
            _ => None,
        }
    }
}

/// Returns the API server's own message, or else the root cause. The `kube` client's text for either is mostly
/// wrapping.
fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.trim().to_owned();
    }
    if let kube::Error::ReadEvents(_) = error {
        return "the connection to the API server broke or fell silent".to_owned();
    }
    let mut cause: &dyn std::error::Error = error;
    while let Some(source) = cause.source() {
        if let Some(AuthError::Oidc(why)) = source.downcast_ref() {
            return format!(
                "the kubeconfig's OIDC token cannot be used ({why}); run any kubectl command to renew it, or log in again"
            );
        }
        cause = source;
    }
    format!("the request to the API server failed: {cause}")
}
