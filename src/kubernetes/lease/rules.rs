//! The rules by which replicas take turns with the Lease. The rules do no I/O and use no wall clock: a replica measures
//! only how long it has itself seen the Lease go unchanged.

use std::time::{Duration, Instant};

use crate::api::Version;

/// How long the Lease must go unchanged before another replica takes it. Seats must outlive this time with room to
/// spare.
pub const DURATION: Duration = Duration::from_secs(5);
/// The shorter wait of a standby that sees a leader on the holder's node fail its probe. That node is probably lost.
pub const HURRIED: Duration = Duration::from_secs(3);
/// How long a replica writes after it *sent* a renewal that succeeded. The rest of `DURATION` or `HURRIED` is for
/// writes to land.
pub const VALIDITY: Duration = Duration::from_millis(2500);
/// Once the Lease has gone unchanged for this long, a standby begins to probe the leaders on the holder's node.
pub const SUSPICIOUS: Duration = Duration::from_millis(1250);
pub const RENEW_EVERY: Duration = Duration::from_secs(1);
pub const POLL_EVERY: Duration = Duration::from_millis(500);
/// If two reads are further apart than this, the Lease may have changed between them and been restored from a backup.
const LONGEST_READ_GAP: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub struct LeaseRecord {
    pub holder: Option<String>,
    pub duration: Duration,
    pub version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseAction {
    /// This replica still holds the Lease, so no other has held it in between. The tenure goes on, however long ago the
    /// last renewal was.
    Renew,
    /// The Lease is free or expired, or has gone back to an earlier version, as when etcd is restored. Any earlier
    /// tenure is over.
    Take,
    /// Another replica holds the Lease. Any earlier tenure is over.
    Wait,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    identity: String,
    /// The latest record, and when it was first seen.
    seen: Option<(LeaseRecord, Instant)>,
    /// The first and the last of an unbroken series of reads that have found the latest record.
    watched: Option<(Instant, Instant)>,
}

impl Candidate {
    pub fn new(identity: &str) -> Self {
        Self { identity: identity.to_owned(), seen: None, watched: None }
    }

    /// Decides what to do after a read that has just returned. The write must be conditional on the version that was
    /// read.
    pub fn observe(&mut self, record: Option<LeaseRecord>, now: Instant, hurries: bool) -> LeaseAction {
        // What was learnt in a tenure, the cache above all, is wrong once versions have gone back.
        let goes_on =
            record.as_ref().is_some_and(|new| self.seen.as_ref().is_none_or(|(old, _)| old.version <= new.version));
        let is_same = self.seen.as_ref().map(|(seen, _)| seen) == record.as_ref();
        let unbroken = self.watched.filter(|(_, last)| is_same && now < *last + LONGEST_READ_GAP);
        self.watched = record.is_some().then(|| (unbroken.map_or(now, |(first, _)| first), now));
        match (&mut self.seen, record) {
            (Some((seen, _)), Some(record)) if *seen == record => {}
            (seen, Some(record)) => *seen = Some((record, now)),
            // Deleting the Lease does not stop its holder, which may have renewed it just before.
            (Some((seen, since)), None) if seen.version != Version::default() => {
                (seen.version, *since) = (Version::default(), now)
            }
            (_, None) => {}
        }
        let Some((seen, since)) = &self.seen else { return LeaseAction::Take };
        let wait = if hurries { HURRIED } else { seen.duration };
        match &seen.holder {
            Some(holder) if *holder == self.identity && goes_on => LeaseAction::Renew,
            Some(holder) if *holder != self.identity && now < *since + wait => LeaseAction::Wait,
            _ => LeaseAction::Take,
        }
    }

    /// Returns since when the Lease has been seen unchanged, or `None` if there was no Lease. If a write on top of the
    /// latest read succeeds, no other replica has renewed the Lease since that time.
    pub fn unchanged_since(&self) -> Option<Instant> {
        self.watched.map(|(first, _)| first)
    }

    /// Whether the holder has missed a renewal.
    pub fn is_suspicious(&self, now: Instant) -> bool {
        self.seen.as_ref().is_some_and(|(_, since)| now >= *since + SUSPICIOUS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(holder: &str, version: u128) -> Option<LeaseRecord> {
        Some(LeaseRecord { holder: Some(holder.into()), duration: DURATION, version: Version(version) })
    }

    #[test]
    fn waits_a_whole_duration_from_the_last_change_that_it_saw() {
        let (mut candidate, start) = (Candidate::new("me"), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(candidate.observe(held("other", 1), at(0), false), LeaseAction::Wait);
        assert_eq!(candidate.observe(held("other", 2), at(4), false), LeaseAction::Wait);
        assert_eq!(candidate.observe(held("other", 2), at(8), false), LeaseAction::Wait);
        assert_eq!(candidate.observe(held("other", 2), at(9), false), LeaseAction::Take);
        assert_eq!(candidate.observe(held("me", 3), at(99), false), LeaseAction::Renew);
    }

    #[test]
    fn in_a_hurry_it_still_waits_until_the_holder_has_stopped_writing() {
        let (mut candidate, start) = (Candidate::new("me"), Instant::now());
        candidate.observe(held("other", 1), start, true);
        assert_eq!(candidate.observe(held("other", 1), start + VALIDITY, true), LeaseAction::Wait);
        assert_eq!(candidate.observe(held("other", 1), start + HURRIED, false), LeaseAction::Wait);
        assert_eq!(candidate.observe(held("other", 1), start + HURRIED, true), LeaseAction::Take);
    }

    #[test]
    fn the_lease_counts_as_unchanged_only_while_it_was_watched() {
        let (mut candidate, start) = (Candidate::new("me"), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        for (second, version, since) in [(0, 1, 0), (1, 2, 1), (2, 2, 1), (3, 2, 1), (60, 2, 60)] {
            candidate.observe(held("other", version), at(second), false);
            assert_eq!(candidate.unchanged_since(), Some(at(since)));
        }
        candidate.observe(None, at(61), false);
        assert_eq!(candidate.unchanged_since(), None);
    }

    #[test]
    fn a_version_that_goes_back_ends_the_tenure() {
        let (mut candidate, now) = (Candidate::new("me"), Instant::now());
        assert_eq!(candidate.observe(held("me", 600), now, false), LeaseAction::Renew);
        assert_eq!(candidate.observe(held("me", 7), now, false), LeaseAction::Take);
        assert_eq!(candidate.observe(held("me", 8), now, false), LeaseAction::Renew);
    }

    #[test]
    fn takes_a_new_lease_or_one_whose_holder_resigned_at_once() {
        let resigned = LeaseRecord { holder: None, duration: DURATION, version: Version(1) };
        assert_eq!(Candidate::new("me").observe(Some(resigned), Instant::now(), false), LeaseAction::Take);
        assert_eq!(Candidate::new("me").observe(None, Instant::now(), false), LeaseAction::Take);
    }

    #[test]
    fn a_deleted_lease_is_still_its_holders_for_one_duration() {
        let (mut candidate, start) = (Candidate::new("me"), Instant::now());
        candidate.observe(held("other", 1), start, false);
        assert_eq!(candidate.observe(None, start + DURATION, false), LeaseAction::Wait);
        assert_eq!(candidate.observe(None, start + 2 * DURATION, false), LeaseAction::Take);
    }
}
