//! The nodes that an election's pods run on.

use std::collections::BTreeMap;

use super::problem::Problem;
use crate::util::Labels;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    /// The node's labels that some election selects by.
    pub labels: Labels,
    pub cordoned: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    /// Empty for an election that does not ask about nodes.
    pub by_name: BTreeMap<Box<str>, Node>,
    /// The first list is still being read.
    pub are_awaited: bool,
    /// Why the nodes cannot be read.
    pub problem: Option<Problem>,
}
