//! The manual's tables of reasons list those that the program has, and no others.

use std::collections::BTreeSet;

use strum::VariantNames;

use super::read;
use crate::api::{EndReason, Reason};

/// The words in backquotes, in the first column of the table whose first heading is `heading`.
fn first_column(page: &str, heading: &str) -> BTreeSet<String> {
    let text = read(page);
    let rows = text.lines().skip_while(|line| !line.starts_with(&format!("| {heading} |"))).skip(2);
    let cells = rows.map_while(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

fn names(variants: &[&str]) -> BTreeSet<String> {
    variants.iter().map(|name| (*name).to_owned()).collect()
}

#[test]
fn the_table_of_reasons_is_whole() {
    assert_eq!(first_column("docs/reasons.md", "Reason"), names(Reason::VARIANTS));
}

#[test]
fn the_table_of_why_a_term_ends_is_whole() {
    assert_eq!(first_column("docs/reasons.md", "Ended by"), names(EndReason::VARIANTS));
}
