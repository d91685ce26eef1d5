//! The manual's links lead somewhere, and every page has one that leads to it.

#![allow(clippy::unwrap_used, reason = "this is how a test fails")]

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

fn pages() -> Vec<PathBuf> {
    let files = ["docs", "docs/guides"].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let files = files.map(|file| file.unwrap().path()).filter(|file| file.extension().is_some_and(|it| it == "md"));
    files.chain(["README.md".into()]).collect()
}

/// The links that lead to files in the repository.
fn links(text: &str) -> Vec<String> {
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
        _ => None,
    };
    Parser::new_ext(text, Options::ENABLE_TABLES).filter_map(target).filter(|link| !link.contains("://")).collect()
}

/// The anchors that GitHub gives the headings.
fn anchors(text: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading += &words.to_lowercase().replace(' ', "-"),
            Event::End(TagEnd::Heading(_)) => {
                anchors.push(heading.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), ""))
            }
            _ => {}
        }
    }
    anchors
}

/// The file that a link on this page leads to, unless that or the heading does not exist.
fn follow(page: &Path, link: &str) -> Option<PathBuf> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = fs::canonicalize(if file.is_empty() { page.to_owned() } else { page.with_file_name(file) }).ok()?;
    let has_heading = anchor.is_empty() || anchors(&fs::read_to_string(&file).ok()?).iter().any(|it| it == anchor);
    has_heading.then_some(file)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["CHANGELOG.md".into()]) {
        let dead = links(&fs::read_to_string(&page).unwrap()).into_iter().filter(|link| follow(&page, link).is_none());
        broken.extend(dead.map(|link| format!("{}: {link}", page.display())));
    }
    assert_eq!(broken, [""; 0]);
    assert_eq!(follow(Path::new("README.md"), "docs/overview.md#no-such-heading"), None);
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Path::new("README.md");
    let reached =
        BTreeSet::from_iter(links(&fs::read_to_string(readme).unwrap()).iter().flat_map(|it| follow(readme, it)));
    let mut missed = pages();
    missed.retain(|page| page != readme && !reached.contains(&fs::canonicalize(page).unwrap()));
    assert_eq!(missed, Vec::<PathBuf>::new());
}

#[test]
fn every_alert_names_a_section_that_speaks_of_it() {
    let alerts: serde_json::Value =
        serde_yaml::from_slice(&fs::read("charts/zoocrat/files/alerts.yaml").unwrap()).unwrap();
    for rule in alerts["groups"][0]["rules"].as_array().unwrap() {
        let alert = rule["alert"].as_str().unwrap();
        let (page, anchor) =
            rule["annotations"]["runbook"].as_str().and_then(|it| it.split_once('#')).unwrap_or_default();
        let text = fs::read_to_string(page).unwrap_or_default();
        let mut sections = text.split("\n## ").map(|section| format!("## {section}"));
        let section = sections.find(|section| anchors(section).first().is_some_and(|it| it == anchor));
        assert!(section.is_some_and(|section| section.contains(alert)), "{alert}: {page}#{anchor}");
    }
}
