//! Lists a kind of object, and then watches it.
//!
//! The watcher of the `kube` crate is not used, because it does not say when a watch that failed is running again.

use std::{collections::BTreeSet, fmt::Debug, pin::pin, time::Duration};

use futures::TryStreamExt;
use kube::{
    Api, Resource,
    api::{ListParams, WatchEvent, WatchParams},
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, warn};

use super::{
    key::{Key, key_of},
    request::{ApiError, PAGE, TIMEOUT, within},
};

pub const LIST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Default, PartialEq)]
pub struct WatchStatus {
    /// Whether the sink has received a complete list.
    pub listed: bool,
    /// Why the watch is not running now.
    pub error: Option<String>,
    /// Whether the error is that the API server forbids the watch.
    pub refused: bool,
}

impl WatchStatus {
    pub fn is_up(&self) -> bool {
        self.listed && self.error.is_none()
    }
}

/// Receives the objects of one watch.
pub trait Sink {
    type Raw: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static;
    /// The API server ends each watch after this long. Only then does it check the client's rights again.
    const WATCH_SECONDS: u32 = 30;
    /// The least time between the starts of two attempts to watch.
    const RETRY: Duration = Duration::from_secs(1);

    /// Returns a label selector, if only some objects of the kind matter.
    fn labels(&self) -> Option<String> {
        None
    }
    /// Announces a list, and returns the keys that the sink knows. A list that fails is followed by another list.
    fn begin_list(&self) -> BTreeSet<Key>;
    /// Waits until the list may ask for its next page.
    fn next_page(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
    /// Removes an object that was known when the list began, and that the list did not contain.
    fn forget(&self, key: &Key);
    /// Announces that the list is complete.
    fn end_list(&self) {}
    fn put(&self, raw: Self::Raw);
    fn delete(&self, raw: Self::Raw);
    fn report(&self, change: impl FnOnce(&mut WatchStatus));
    /// Puts an error into words, for the log and for [`WatchStatus::error`].
    fn describe(&self, error: &ApiError) -> String {
        format!("cannot watch {}: {error}", Self::Raw::plural(&()))
    }
}

/// Feeds the sink until the future is dropped.
pub async fn follow<S: Sink>(api: Api<S::Raw>, sink: S) {
    // The watch resumes from `version`. While there is no version, a list comes first.
    let (mut version, mut last_error) = (None, None);
    loop {
        let began = Instant::now();
        let result = watch(&api, &sink, &mut version).await;
        let error = result.as_ref().err().map(|error| sink.describe(error));
        match &error {
            Some(error) if last_error.is_none() => warn!("{error}"),
            Some(error) => debug!("{error}"),
            None => {}
        }
        sink.report(|status| {
            status.refused = result.as_ref().is_err_and(|error| error.code() == Some(403));
            status.error.clone_from(&error);
        });
        last_error = error;
        sleep_until(began + S::RETRY).await;
    }
}

/// Returns when the API server ends the watch.
async fn watch<S: Sink>(api: &Api<S::Raw>, sink: &S, version: &mut Option<String>) -> Result<(), ApiError> {
    let from = match version {
        Some(version) => version.clone(),
        None => version.insert(list(api, sink).await?).clone(),
    };
    let params = WatchParams { label_selector: sink.labels(), ..WatchParams::default() }.timeout(S::WATCH_SECONDS);
    let mut events = pin!(within(TIMEOUT, api.watch(&params, &from)).await?);
    sink.report(|status| (status.error, status.refused) = (None, false));
    while let Some(event) = within(Duration::from_secs(S::WATCH_SECONDS.into()) + TIMEOUT, events.try_next()).await? {
        match event {
            WatchEvent::Added(raw) | WatchEvent::Modified(raw) => {
                version.clone_from(&raw.meta().resource_version);
                sink.put(raw);
            }
            WatchEvent::Deleted(raw) => {
                version.clone_from(&raw.meta().resource_version);
                sink.delete(raw);
            }
            WatchEvent::Bookmark(bookmark) => *version = Some(bookmark.metadata.resource_version),
            WatchEvent::Error(status) => {
                *version = None;
                // The code 410 means only that the watch has fallen too far behind, which is routine.
                return if status.code == 410 { Ok(()) } else { Err(ApiError::Client(kube::Error::Api(status))) };
            }
        }
    }
    Ok(())
}

/// Returns the resource version that all pages of the list show.
async fn list<S: Sink>(api: &Api<S::Raw>, sink: &S) -> Result<String, ApiError> {
    // No event tells of an object that was deleted while no watch ran.
    let mut unlisted = sink.begin_list();
    let mut params = ListParams { label_selector: sink.labels(), ..ListParams::default() }.limit(PAGE);
    loop {
        let page = within(LIST_TIMEOUT, api.list(&params)).await?;
        for raw in page.items {
            unlisted.remove(&key_of(&raw));
            sink.put(raw);
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            unlisted.iter().for_each(|key| sink.forget(key));
            sink.end_list();
            sink.report(|status| status.listed = true);
            return Ok(page.metadata.resource_version.unwrap_or_default());
        }
        sink.next_page().await;
    }
}
