//! The value of the annotation that pauses an election.

use std::{fmt, str::FromStr};

use k8s_openapi::jiff::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pause {
    #[default]
    Off,
    OpenEnded,
    Until(Timestamp),
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a pause is true, or a time with its zone, such as 2030-01-31T18:00:00Z")]
pub struct NotAPause;

impl Pause {
    pub fn holds_at(self, now: Timestamp) -> bool {
        self == Self::OpenEnded || self.end().is_some_and(|end| now < end)
    }

    pub fn end(self) -> Option<Timestamp> {
        match self {
            Self::Until(end) => Some(end),
            Self::Off | Self::OpenEnded => None,
        }
    }
}

impl FromStr for Pause {
    type Err = NotAPause;

    fn from_str(text: &str) -> Result<Self, NotAPause> {
        match text.trim().to_ascii_lowercase().as_str() {
            "true" => Ok(Self::OpenEnded),
            "false" => Ok(Self::Off),
            time => time.parse().map(Self::Until).map_err(|_| NotAPause),
        }
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("not paused"),
            Self::OpenEnded => f.write_str("paused until it is resumed"),
            Self::Until(end) => write!(f, "paused until {end}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_read_as_people_write_it_and_a_time_with_no_zone_is_not_guessed_at() {
        let until = Ok(Pause::Until("2030-01-31T18:00:00Z".parse().unwrap()));
        for text in ["2030-01-31T18:00:00Z", "2030-01-31 19:00:00+01:00\n", "2030-01-31t18:00:00.000z"] {
            assert_eq!(text.parse(), until, "{text}");
        }
        assert_eq!([" True\n", "false"].map(str::parse), [Ok(Pause::OpenEnded), Ok(Pause::Off)]);
        for text in ["", "2h", "yes", "2030-01-31", "2030-01-31T18:00:00"] {
            assert_eq!(text.parse::<Pause>(), Err(NotAPause), "{text}");
        }
    }
}
