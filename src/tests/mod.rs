//! Tests that span modules. They are compiled into the program's own tests, so that the crate exports nothing.

mod properties;
mod sim;
mod surface;

/// The seeds of a property test. `FUZZ=100` runs a hundred times as many.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("FUZZ").map_or(1, |factor| factor.parse().unwrap())
}

/// The sample, with a few bytes or stretches changed, repeated or removed.
pub fn mutated(sample: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let stretch = start..bytes.len().min(start + rng.usize(..6));
        let new = match rng.u8(..4) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => vec![rng.choice(*b" \r\n\t:-_/.019[]%+").unwrap()],
            _ => bytes[stretch.clone()].repeat(rng.usize(2..12)),
        };
        bytes.splice(stretch, new);
    }
    bytes
}
