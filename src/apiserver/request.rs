//! What every request to the API server shares: a time limit, and errors in words.

use std::time::Duration;

use kube::client::AuthError;

/// Objects in one page of a list. A page is held whole, as text and parsed, so this sets the peak of memory.
pub const PAGE: u32 = 100;

/// The limit on one write, or one page of a live list.
pub const TIMEOUT: Duration = Duration::from_secs(5);

/// The client sets no limit on a read, so every call goes through here.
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

/// The server's own sentence, or else the root cause. The client's text for either is mostly wrapping.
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
