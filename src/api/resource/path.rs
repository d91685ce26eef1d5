//! ZooKeeper paths.

use std::{fmt, str::FromStr};

/// An absolute path that a ZooKeeper server accepts. The default is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ZkPath(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("a path must start with \"/\"")]
    Relative,
    #[error("a path must not end with \"/\" or contain \"//\"")]
    EmptySegment,
    #[error("a path must not have a \".\" or \"..\" segment")]
    DotSegment,
    #[error("ZooKeeper does not allow the character U+{:04X} in a path", u32::from(*.0))]
    Character(char),
}

impl FromStr for ZkPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        for segment in text.strip_prefix('/').ok_or(PathError::Relative)?.split('/') {
            match segment {
                "" => return Err(PathError::EmptySegment),
                "." | ".." => return Err(PathError::DotSegment),
                _ => {}
            }
        }
        // The server checks UTF-16 units and bans surrogates, so nothing above U+FFFF passes.
        match text.chars().find(|c| c.is_control() || matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{FFF0}'..)) {
            Some(banned) => Err(PathError::Character(banned)),
            None => Ok(Self(text.to_owned())),
        }
    }
}

impl ZkPath {
    /// Reads a prefix as people write one: slashes around it are optional, and an empty one is the root.
    pub fn prefix(text: &str) -> Result<Self, PathError> {
        match text.trim().trim_matches('/') {
            "" => Ok(Self::default()),
            inner => format!("/{inner}").parse(),
        }
    }

    pub fn join(&self, below: &Self) -> Self {
        Self([self.0.as_str(), &below.0].concat())
    }

    pub fn child(&self, name: &str) -> String {
        format!("{}/{name}", self.0)
    }

    /// Whether `other` is this path or lies below it.
    pub fn encloses(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The paths from the topmost below the root down to this one.
    pub fn lineage(&self) -> Vec<&str> {
        self.0.match_indices('/').skip(1).map(|(at, _)| &self.0[..at]).chain([self.0.as_str()]).collect()
    }

    pub fn as_str(&self) -> &str {
        if self.0.is_empty() { "/" } else { &self.0 }
    }
}

impl fmt::Display for ZkPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_servers_rules() {
        for good in ["/a", "/nifi/leaders/Primary Node", "/服务/领导", "/a/.b/c..", "/%2F"] {
            assert_eq!(good.parse::<ZkPath>().unwrap().as_str(), good);
        }
        for (bad, error) in [
            ("a", PathError::Relative),
            ("/", PathError::EmptySegment),
            ("/a/", PathError::EmptySegment),
            ("/a//b", PathError::EmptySegment),
            ("/a/..", PathError::DotSegment),
            ("/a\n", PathError::Character('\n')),
            ("/🦁", PathError::Character('🦁')),
        ] {
            assert_eq!(bad.parse::<ZkPath>(), Err(error), "{bad:?}");
        }
    }

    #[test]
    fn encloses_whole_segments_only() {
        let path = |text: &str| ZkPath::prefix(text).unwrap();
        assert!(path("a").encloses(&path("a")));
        assert!(path("a").encloses(&path("a/b")));
        assert!(path("").encloses(&path("a")));
        assert!(!path("a").encloses(&path("ab")));
    }
}
