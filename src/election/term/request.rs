//! What has become of the step-down request on the election.

use std::sync::Arc;

use crate::{api::RefusedRequest, election::model::Pod};

/// The pod in a variant is the successor, if the request names one.
pub enum Request<'a> {
    /// There is no request, the request names a term that is past, or it cannot be judged without the queue.
    Idle,
    /// The request waits for a sign of life from ZooKeeper, and for the members' answers. Without those, the leader
    /// might go and nobody follow.
    Unconfirmed(Option<&'a Arc<Pod>>),
    /// End the claimed term.
    Granted(Option<&'a Arc<Pod>>),
    Refused(RefusedRequest),
}
