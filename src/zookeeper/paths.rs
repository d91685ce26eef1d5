//! The paths of an ensemble's running elections. They are sorted, so that no election has to look at all the others.

use std::collections::BTreeMap;

#[derive(Default)]
pub struct PathsInUse(BTreeMap<Box<str>, Users>);

/// How many elections use a path. Only a written path needs a marker, and has an ACL that the operator made.
#[derive(Default, PartialEq)]
struct Users {
    writers: usize,
    observers: usize,
}

impl Users {
    fn count(&mut self, observes: bool) -> &mut usize {
        if observes { &mut self.observers } else { &mut self.writers }
    }
}

impl PathsInUse {
    pub fn enter(&mut self, path: &str, observes: bool) {
        *self.0.entry(path.into()).or_default().count(observes) += 1;
    }

    pub fn leave(&mut self, path: &str, observes: bool) {
        let Some(users) = self.0.get_mut(path) else { return };
        *users.count(observes) -= 1;
        if *users == Users::default() {
            self.0.remove(path);
        }
    }

    pub fn is_used(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn is_written(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|users| users.writers > 0)
    }

    pub fn is_written_at_or_below(&self, path: &str) -> bool {
        self.is_written(path) || self.below(path).any(|users| users.writers > 0)
    }

    pub fn count_below(&self, path: &str) -> usize {
        self.below(path).count()
    }

    pub fn written(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, users)| users.writers > 0).map(|(path, _)| path.to_string())
    }

    pub fn observed(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter(|(_, users)| users.observers > 0).map(|(path, _)| path.to_string())
    }

    fn below(&self, path: &str) -> impl Iterator<Item = &Users> + use<'_> {
        // "0" is the character after "/".
        self.0.range::<Box<str>, _>(Box::from(format!("{path}/"))..Box::from(format!("{path}0"))).map(|(_, it)| it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_below_another_only_by_whole_segments() {
        let mut paths = PathsInUse::default();
        ["/a", "/a-b", "/a.b/c", "/a0", "/ab/c", "/d/三/e"].iter().for_each(|path| paths.enter(path, false));
        paths.enter("/a/b/c", true);
        assert_eq!(["/a", "/a/b", "/a/b/c", "/ab", "/d"].map(|path| paths.count_below(path)), [1, 1, 0, 1, 1]);
        let written = ["/a", "/a/b", "/a.b", "/d", "/d/三", "/e"].map(|path| paths.is_written_at_or_below(path));
        assert_eq!(written, [true, false, true, true, true, false]);
    }

    #[test]
    fn a_path_is_in_use_until_its_last_election_leaves() {
        let mut paths = PathsInUse::default();
        [false, false, true].into_iter().for_each(|observes| paths.enter("/a", observes));
        assert!(paths.written().eq(["/a"]) && paths.observed().eq(["/a"]));
        let after_each = [false, false, true].map(|observes| {
            paths.leave("/a", observes);
            (paths.is_written("/a"), paths.is_used("/a"))
        });
        assert_eq!(after_each, [(true, true), (false, true), (false, false)]);
    }
}
