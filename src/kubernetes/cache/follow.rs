//! Lists a kind of object, and then watches it.
//!
//! The client's own watcher is not used: it does not say when a watch that failed is running again.

use std::{collections::BTreeSet, fmt::Debug, pin::pin, time::Duration};

use futures::TryStreamExt;
use kube::{
    Api, Resource,
    api::{ListParams, WatchEvent, WatchParams},
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, warn};

use super::store::Key;
use crate::kubernetes::request::{Error, PAGE, TIMEOUT, within};

/// The server ends each watch after this long. Only then does it look at the operator's rights again.
const WATCH_SECONDS: u32 = 30;
pub const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Default, PartialEq)]
pub struct Watch {
    /// Its first list is in the cache.
    pub listed: bool,
    /// Why it is not running now.
    pub error: Option<String>,
    pub refused: bool,
}

impl Watch {
    pub fn is_up(&self) -> bool {
        self.listed && self.error.is_none()
    }
}

/// Where the objects go.
pub trait Sink {
    type Raw: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static;
    /// A label selector for those that matter, if not all do.
    const LABELS: Option<&str> = None;

    fn keys(&self) -> BTreeSet<Key>;
    fn put(&self, raw: Self::Raw);
    fn delete(&self, raw: Self::Raw);
    /// A list has ended without an object that was known when it began.
    fn forget(&self, key: &Key);
    fn report(&self, change: impl FnOnce(&mut Watch));
    /// Waits until a list may ask for its next page.
    fn next_page(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

pub fn key_of(object: &impl Resource) -> Key {
    let metadata = object.meta();
    Key::new(metadata.namespace.as_deref().unwrap_or_default(), metadata.name.as_deref().unwrap_or_default())
}

/// Never returns.
pub async fn follow<S: Sink>(api: Api<S::Raw>, sink: S) {
    // From where to go on watching. Without it, a list comes first.
    let (mut version, mut last_error) = (None, None);
    loop {
        let began = Instant::now();
        let result = watch(&api, &sink, &mut version).await;
        let error = result.as_ref().err().map(|error| format!("cannot watch {}: {error}", S::Raw::plural(&())));
        match &error {
            Some(error) if last_error.is_none() => warn!("{error}"),
            Some(error) => debug!("{error}"),
            None => {}
        }
        sink.report(|watch| {
            watch.refused = result.as_ref().is_err_and(|error| error.code() == Some(403));
            watch.error.clone_from(&error);
        });
        last_error = error;
        sleep_until(began + RETRY).await;
    }
}

/// Returns when the server ends the watch.
async fn watch<S: Sink>(api: &Api<S::Raw>, sink: &S, version: &mut Option<String>) -> Result<(), Error> {
    let from = match version {
        Some(version) => version.clone(),
        None => version.insert(list(api, sink).await?).clone(),
    };
    let params = WatchParams { label_selector: S::LABELS.map(str::to_owned), ..WatchParams::default() };
    let params = params.timeout(WATCH_SECONDS);
    let mut events = pin!(within(TIMEOUT, api.watch(&params, &from)).await?);
    sink.report(|watch| (watch.error, watch.refused) = (None, false));
    while let Some(event) = within(Duration::from_secs(WATCH_SECONDS.into()) + TIMEOUT, events.try_next()).await? {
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
                // With this code the watch has only fallen too far behind, which is routine.
                return if status.code == 410 { Ok(()) } else { Err(Error::Client(kube::Error::Api(status))) };
            }
        }
    }
    Ok(())
}

/// Gives the version that all its pages show.
async fn list<S: Sink>(api: &Api<S::Raw>, sink: &S) -> Result<String, Error> {
    // No event tells of the objects that have vanished meanwhile.
    let mut unlisted = sink.keys();
    let mut params = ListParams { label_selector: S::LABELS.map(str::to_owned), ..ListParams::default() }.limit(PAGE);
    loop {
        let page = within(LIST_TIMEOUT, api.list(&params)).await?;
        for raw in page.items {
            unlisted.remove(&key_of(&raw));
            sink.put(raw);
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            unlisted.iter().for_each(|key| sink.forget(key));
            sink.report(|watch| watch.listed = true);
            return Ok(page.metadata.resource_version.unwrap_or_default());
        }
        sink.next_page().await;
    }
}
