//! The manual's tables of reasons list those that the program has, and no others.

use std::collections::BTreeSet;

use strum::VariantNames;

use super::{read, resource::REASONS};
use crate::api::{EndReason, ProblemReason};

/// The words in backquotes, in the first column of each table whose first heading is `heading`.
fn first_column(page: &str, heading: &str) -> BTreeSet<String> {
    let text = read(page);
    let tables = text.split("\n\n").filter(|block| block.starts_with(&format!("| {heading} |")));
    let cells = tables.flat_map(|table| table.lines().skip(2)).filter_map(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

fn names(variants: &[&str]) -> BTreeSet<String> {
    variants.iter().map(|name| (*name).to_owned()).collect()
}

#[test]
fn the_table_of_reasons_is_whole() {
    assert_eq!(first_column("docs/reasons.md", "Reason"), names(&REASONS.concat()));
}

#[test]
fn the_troubleshooting_page_has_every_problem() {
    assert_eq!(first_column("docs/guides/troubleshooting.md", "Problem"), names(ProblemReason::VARIANTS));
}

/// The page says of each problem which alert it raises, so the page and the rules must agree.
#[test]
fn each_problem_raises_the_alerts_that_the_troubleshooting_page_names() {
    let alerts: serde_json::Value = serde_yaml::from_str(&read("charts/zoocrat/files/alerts.yaml")).unwrap();
    let rules = alerts["groups"][0]["rules"].as_array().unwrap();
    let page = read("docs/guides/troubleshooting.md");
    for problem in ProblemReason::VARIANTS {
        let has_it = |row: &&str| row.split('|').nth(1).is_some_and(|cell| cell.contains(&format!("`{problem}`")));
        let cells = Vec::from_iter(page.lines().find(has_it).unwrap().split('|').map(str::trim));
        let is_named_in = |alert: &str| {
            let rule = rules.iter().find(|rule| rule["alert"] == alert).unwrap();
            rule["expr"].as_str().unwrap().split(['|', '"']).any(|word| word == *problem)
        };
        let own = cells[4].split('`').nth(1);
        // That alert is about the ensemble, which all its elections share.
        assert!(own.is_none_or(|alert| alert == "ZoocratDisconnected" || is_named_in(alert)), "{problem}");
        assert_eq!(is_named_in("ZoocratElectionStalled"), cells[3] == "Yes", "{problem}");
        // The last alert names the problems that it leaves out.
        let is_always_covered = cells[3] == "Yes" || (own.is_some() && !cells[4].contains("if "));
        assert_eq!(is_named_in("ZoocratElectionDegraded"), is_always_covered, "{problem}");
    }
}

#[test]
fn no_two_places_share_the_name_of_a_reason() {
    let all = [&REASONS.concat(), ProblemReason::VARIANTS].concat();
    assert_eq!(names(&all).len(), all.len());
}

#[test]
fn the_table_of_why_a_term_ends_is_whole() {
    assert_eq!(first_column("docs/reasons.md", "Ended by"), names(EndReason::VARIANTS));
}
