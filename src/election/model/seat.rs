//! Seats, named and ordered as Curator does.

use k8s_openapi::jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::{
    api::{Mode, Uid},
    util::text::printable,
};

/// A child of the election's path. Curator filters none out, so every child but another election's path counts as a seat.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seat {
    pub name: String,
    pub payload: Vec<u8>,
    /// The payload is long and the seat is far back, so the payload was not kept.
    pub lacks_payload: bool,
    /// The seat lives as long as this replica's present session.
    pub held: bool,
    pub is_ephemeral: bool,
    pub czxid: i64,
    /// When the payload was written, by ZooKeeper's clock.
    pub written: Timestamp,
}

/// Half of the UUID in a seat's name: a hash of the election's UID, or of the pod's.
///
/// This is a stored format. A replica finds the seats of the replica before it, of any version, by these hashes alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag(u64);

impl Tag {
    pub fn of(uid: &Uid) -> Self {
        Self::of_bytes(uid.0.as_bytes())
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).iter().take(8).fold(0, |tag, byte| tag << 8 | u64::from(*byte)))
    }
}

impl std::fmt::Display for Tag {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// The kind of contender that a seat's name shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recipe {
    /// kazoo's Election and Lock.
    Kazoo,
    /// go-zookeeper's Lock.
    Go,
    Latch,
    /// Curator's LeaderSelector and InterProcessMutex.
    Lock,
    /// No queue: whoever created the one node leads.
    SingleNode,
    /// Any other queue of ephemeral, numbered children. No name shows this: only mode Observe takes them for seats.
    Other,
}

impl Recipe {
    pub fn of(mode: Mode) -> Self {
        if mode == Mode::Selector { Self::Lock } else { Self::Latch }
    }

    fn lock_name(self) -> &'static str {
        if self == Self::Latch { "latch-" } else { "lock-" }
    }
}

/// The name of a pod's seat, up to the sequence number that the server appends.
pub fn seat_prefix(mode: Mode, election: Tag, pod: Tag) -> String {
    format!("_c_{}-{}", uuid::Uuid::from_u64_pair(election.0, pod.0), Recipe::of(mode).lock_name())
}

/// The tags of the election and of the pod, if the name begins as the operator's seats do.
pub fn tags_in(name: &str) -> Option<(Tag, Tag)> {
    let (election, pod) = uuid::Uuid::try_parse(name.strip_prefix("_c_")?.get(..36)?).ok()?.as_u64_pair();
    Some((Tag(election), Tag(pod)))
}

impl Seat {
    /// The tag of the pod that sits here, if the seat is this election's.
    pub fn occupant(&self, election: Tag) -> Option<Tag> {
        tags_in(&self.name).filter(|(first, _)| *first == election).map(|(_, pod)| pod)
    }

    /// The recipe that makes such names. `None` for a child that is no contender's.
    pub fn recipe(&self) -> Option<Recipe> {
        if is_single_node(&self.name) {
            return Some(Recipe::SingleNode);
        }
        let (stem, _) = self.split()?;
        // Go's UUID has no dashes.
        let go =
            stem.strip_prefix("_c_").and_then(|stem| stem.strip_suffix("-lock-")).is_some_and(|uuid| uuid.len() == 32);
        let endings = [
            ("__lock__", Recipe::Kazoo),
            ("latch-", Recipe::Latch),
            ("lock-", if go { Recipe::Go } else { Recipe::Lock }),
        ];
        endings.into_iter().find_map(|(ending, recipe)| stem.ends_with(ending).then_some(recipe))
    }

    pub fn sequence(&self) -> Option<i32> {
        self.split().map(|(_, sequence)| sequence)
    }

    /// A sequence number has ten digits, and a sign once it has overflowed.
    fn split(&self) -> Option<(&str, i32)> {
        let (stem, digits) = self.name.split_at_checked(self.name.len().checked_sub(10)?)?;
        let number: i64 = digits.parse().ok()?;
        match stem.strip_suffix('-').filter(|stem| stem.ends_with(['-', '_'])) {
            Some(stem) => Some((stem, (-number).try_into().ok()?)),
            None => Some((stem, number.try_into().ok()?)),
        }
    }

    /// Stands for an election that is one ephemeral node. Its name is no child's, and changes with the node's holder.
    pub fn single_node(self) -> Self {
        Self { name: format!("/{}-{:016x}", self.czxid, Tag::of_bytes(&self.payload).0), ..self }
    }
}

/// Whether a seat with this name stands for an election that is one ephemeral node.
pub fn is_single_node(name: &str) -> bool {
    name.starts_with('/')
}

/// An id as people see it. Bytes that are no text are escaped as a pattern would name them.
pub fn show_id(id: &[u8], limit: usize) -> String {
    match str::from_utf8(id) {
        Ok(text) => printable(text, limit),
        // A long payload may have been cut within a character.
        Err(error) if error.valid_up_to() > 4 * limit => printable(&String::from_utf8_lossy(id), limit),
        Err(_) => printable(&id.escape_ascii().to_string(), limit),
    }
}

/// Curator compares, as text, what follows the last lock name, or else the whole name. Ties keep the server's order.
pub fn ordered(recipe: Recipe, children: &[Seat]) -> Vec<&Seat> {
    let mut seats: Vec<&Seat> = children.iter().collect();
    seats.sort_by_cached_key(|&seat| {
        seat.name.rsplit_once(recipe.lock_name()).map_or(seat.name.as_str(), |(_, key)| key)
    });
    seats
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seat(name: &str) -> Seat {
        Seat { name: name.to_owned(), ..Seat::default() }
    }

    #[test]
    fn the_stored_form_of_a_seats_name_is_fixed() {
        // SHA-256 of "abc" begins ba7816bf8f01cfea, and of the empty string e3b0c44298fc1c14.
        let (election, pod) = (Tag::of(&Uid("abc".into())), Tag::of(&Uid::default()));
        let prefix = seat_prefix(Mode::Latch, election, pod);
        assert_eq!(prefix, "_c_ba7816bf-8f01-cfea-e3b0-c44298fc1c14-latch-");
        let ours = seat(&format!("{prefix}0000000007"));
        assert_eq!(ours.occupant(election), Some(pod));
        assert_eq!(ours.occupant(pod), None);
        assert_eq!(seat("_c_领导领导领导领导领导领导领导").occupant(election), None);
    }

    #[test]
    fn order_is_curators_also_for_children_that_are_no_seats() {
        let names = ["config", "_c_a-latch-0000000002", "_c_b-lock-0000000000", "_c_latch-z-latch-0000000001", ".meta"];
        let children = names.map(seat);
        let sorted: Vec<&str> = ordered(Recipe::Latch, &children).iter().map(|seat| seat.name.as_str()).collect();
        assert_eq!(sorted, [names[4], names[3], names[1], names[2], names[0]]);
    }
}
