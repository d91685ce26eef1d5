//! Renders a large page for many readers at a bounded cost.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use hyper::body::Bytes;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

/// After a rendering, the next one waits this many times as long as it took.
const REST: u32 = 10;
/// While slow readers hold this many renderings in memory, new readers get the latest of those.
const MOST_HELD: usize = 4;

#[derive(Default)]
pub struct Pages(Mutex<Renderings>);

#[derive(Default)]
struct Renderings {
    held: Vec<Weak<[u8]>>,
    /// The latest rendering, and when it began.
    latest: Option<(Arc<[u8]>, Instant)>,
    rested_at: Option<Instant>,
}

impl Pages {
    /// Readers that come during a rest share the rendering after it.
    pub async fn get(&self, render: impl FnOnce() -> Result<String, fmt::Error>) -> Result<Bytes, fmt::Error> {
        let (asked, mut renderings) = (Instant::now(), self.0.lock().await);
        if let Some((page, _)) = renderings.latest.as_ref().filter(|(_, began)| *began >= asked) {
            return Ok(Bytes::from_owner(page.clone()));
        }
        renderings.latest = None;
        renderings.held.retain(|page| page.strong_count() > 0);
        if let Some(page) = renderings.held.get(MOST_HELD - 1).and_then(Weak::upgrade) {
            return Ok(Bytes::from_owner(page));
        }
        sleep_until(renderings.rested_at.unwrap_or(asked)).await;
        let (began, page) = (Instant::now(), Arc::<[u8]>::from(render()?.into_bytes()));
        renderings.held.push(Arc::downgrade(&page));
        (renderings.latest, renderings.rested_at) =
            (Some((page.clone(), began)), Some(Instant::now() + began.elapsed() * REST));
        Ok(Bytes::from_owner(page))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn readers_get_a_fresh_page_unless_slow_readers_hold_too_many() {
        let (pages, mut held) = (Pages::default(), Vec::new());
        for number in 0..6 {
            held.push(pages.get(|| Ok(number.to_string())).await.unwrap());
        }
        assert_eq!(held, ["0", "1", "2", "3", "3", "3"]);
        held.remove(0);
        assert_eq!(pages.get(|| Ok("fresh".to_owned())).await.unwrap(), "fresh");
    }
}
