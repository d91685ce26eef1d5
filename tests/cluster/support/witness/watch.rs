//! The witness's watches.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use kube::{Api, runtime::watcher};

use super::record::{Observations, Watched};

/// Watches one kind. A broken watch resumes where it ended. Only if the server cannot resume it is there a second list,
/// which the record takes for a gap.
pub async fn follow<K: Watched>(api: Api<K>, record: Arc<Mutex<Observations>>) {
    let mut events = watcher::watcher(api, Default::default()).boxed();
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => record.lock().unwrap().see(event),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
