//! How the status writes times and lists.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

const MOST_NAMED: usize = 3;

/// Kubernetes keeps a `Time` in whole seconds.
pub fn whole_seconds(at: Timestamp) -> Time {
    Time(Timestamp::from_second(at.as_second()).unwrap_or_default())
}

/// Joins the first few items, and counts the rest.
pub fn some_of(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    let mut items = items.into_iter();
    let mut named = Vec::from_iter(items.by_ref().take(MOST_NAMED).map(|item| item.to_string()));
    named.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    named.join(separator)
}
