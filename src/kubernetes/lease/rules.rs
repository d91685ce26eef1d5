//! The rules by which replicas take turns with the Lease. Pure, and free of wall clocks: a replica measures only how
//! long the Lease has gone unchanged before its own eyes.

use std::time::{Duration, Instant};

use crate::api::Version;

/// How long the Lease must go unchanged before another replica takes it. Seats must outlive this with room to spare.
pub const DURATION: Duration = Duration::from_secs(5);
/// The same for a standby that sees a leader on the holder's node fail its probe: that node is probably lost.
pub const HURRIED: Duration = Duration::from_secs(3);
/// How long a replica writes after it *sent* a renewal that succeeded. The rest of either time is for writes to land.
pub const VALIDITY: Duration = Duration::from_millis(2500);
/// A standby begins to look for such a leader once a renewal is this late.
pub const SUSPICIOUS: Duration = Duration::from_millis(1250);
pub const RENEW_EVERY: Duration = Duration::from_secs(1);
pub const POLL_EVERY: Duration = Duration::from_millis(500);
/// Between two reads that are further apart, the Lease may have changed and been restored from a backup.
const LONGEST_BLINK: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub holder: Option<String>,
    pub duration: Duration,
    pub version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Still ours, so nobody has held it in between: the tenure goes on, however long ago the last renewal was.
    Renew,
    /// Free or expired, or gone back to an earlier version, as when etcd is restored. Any earlier tenure is over.
    Take,
    /// Someone else's. Any earlier tenure is over.
    Wait,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    identity: String,
    /// The latest record, and when it was first seen.
    seen: Option<(Record, Instant)>,
    /// The first and the last of an unbroken series of reads that have found it.
    watched: Option<(Instant, Instant)>,
}

impl Candidate {
    pub fn new(identity: &str) -> Self {
        Self { identity: identity.to_owned(), seen: None, watched: None }
    }

    /// What to do about a read that has just returned. The write must be conditional on what was read.
    pub fn observe(&mut self, record: Option<Record>, now: Instant, hurries: bool) -> Move {
        // What was learnt in a tenure, the cache above all, is wrong once versions have gone back.
        let goes_on =
            record.as_ref().is_some_and(|new| self.seen.as_ref().is_none_or(|(old, _)| old.version <= new.version));
        let is_same = self.seen.as_ref().map(|(seen, _)| seen) == record.as_ref();
        let unbroken = self.watched.filter(|(_, last)| is_same && now < *last + LONGEST_BLINK);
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
        let Some((seen, since)) = &self.seen else { return Move::Take };
        let wait = if hurries { HURRIED } else { seen.duration };
        match &seen.holder {
            Some(holder) if *holder == self.identity && goes_on => Move::Renew,
            Some(holder) if *holder != self.identity && now < *since + wait => Move::Wait,
            _ => Move::Take,
        }
    }

    /// If a write on top of the latest read succeeds, nobody else has renewed the Lease since this. `None` if there was
    /// no Lease.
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

    fn held(holder: &str, version: u128) -> Option<Record> {
        Some(Record { holder: Some(holder.into()), duration: DURATION, version: Version(version) })
    }

    #[test]
    fn waits_a_whole_duration_from_the_last_change_that_it_saw() {
        let (mut candidate, start) = (Candidate::new("me"), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(candidate.observe(held("other", 1), at(0), false), Move::Wait);
        assert_eq!(candidate.observe(held("other", 2), at(4), false), Move::Wait);
        assert_eq!(candidate.observe(held("other", 2), at(8), false), Move::Wait);
        assert_eq!(candidate.observe(held("other", 2), at(9), false), Move::Take);
        assert_eq!(candidate.observe(held("me", 3), at(99), false), Move::Renew);
    }

    #[test]
    fn in_a_hurry_it_still_waits_until_the_holder_has_stopped_writing() {
        let (mut candidate, start) = (Candidate::new("me"), Instant::now());
        candidate.observe(held("other", 1), start, true);
        assert_eq!(candidate.observe(held("other", 1), start + VALIDITY, true), Move::Wait);
        assert_eq!(candidate.observe(held("other", 1), start + HURRIED, false), Move::Wait);
        assert_eq!(candidate.observe(held("other", 1), start + HURRIED, true), Move::Take);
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
        assert_eq!(candidate.observe(held("me", 600), now, false), Move::Renew);
        assert_eq!(candidate.observe(held("me", 7), now, false), Move::Take);
        assert_eq!(candidate.observe(held("me", 8), now, false), Move::Renew);
    }

    #[test]
    fn takes_a_released_or_new_lease_at_once() {
        let released = Record { holder: None, duration: DURATION, version: Version(1) };
        assert_eq!(Candidate::new("me").observe(Some(released), Instant::now(), false), Move::Take);
        assert_eq!(Candidate::new("me").observe(None, Instant::now(), false), Move::Take);
    }

    #[test]
    fn a_deleted_lease_is_still_its_holders_for_one_duration() {
        let (mut candidate, start) = (Candidate::new("me"), Instant::now());
        candidate.observe(held("other", 1), start, false);
        assert_eq!(candidate.observe(None, start + DURATION, false), Move::Wait);
        assert_eq!(candidate.observe(None, start + 2 * DURATION, false), Move::Take);
    }
}
