//! A snapshot of the names that users write against, taken from the program, the chart and the Makefile.
//!
//! A name may be added, changed or removed, but not unnoticed. `make surface` rewrites the snapshot, and the changelog
//! must then give the upgrade step for each name that has changed or gone.

mod manual;
mod program;
mod resource;
mod source;
mod values;

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::util::yaml;

const SNAPSHOT: &str = "src/tests/surface/snapshot.txt";

/// One line for each name, which starts with the kind of thing that it names.
type Surface = Vec<String>;

fn read(file: &str) -> String {
    fs::read_to_string(file).unwrap()
}

fn chart_values(root: &Value, path: &str, schema: &Value, surface: &mut Surface) {
    let schema = schema["$ref"].as_str().map_or(schema, |target| root.pointer(&target[1..]).unwrap());
    let choices = schema["enum"].as_array().into_iter().flatten();
    surface.extend(choices.map(|choice| format!("chart value {path} = {choice}")));
    let named = schema["properties"].as_object().into_iter().flatten().map(|(name, inner)| (name.as_str(), inner));
    let unnamed = ["additionalProperties", "items"].into_iter().map(|key| ("*", &schema[key]));
    for (name, inner) in named.chain(unnamed.filter(|(_, inner)| inner.is_object())) {
        let path = format!("{path}.{name}");
        surface.push(format!("chart value {path}"));
        chart_values(root, &path, inner, surface);
    }
}

/// The Makefile's targets and variables that the users' pages show. The others are for developers.
fn make() -> Surface {
    let pages = ["README.md", "docs/installing.md", "docs/upgrading.md"].map(read).concat();
    let mut surface = Surface::new();
    for line in read("Makefile").lines() {
        let target = line.split_once(':').filter(|_| line.contains(" ## ")).map(|(name, _)| format!("make {name}"));
        surface.extend(target.filter(|command| pages.contains(command)));
        let variable = line.split_once(" ?=").filter(|(name, _)| pages.contains(&format!("{name}=")));
        surface.extend(variable.map(|(name, _)| format!("make variable {name}")));
    }
    surface
}

fn today() -> BTreeSet<String> {
    let mut surface = [resource::surface(), program::surface(), source::surface(), make()].concat();

    let schema: Value = serde_json::from_str(&read("charts/zoocrat/values.schema.json")).unwrap();
    chart_values(&schema, "", &schema, &mut surface);

    let alerts: Value = yaml::from_str(&read("charts/zoocrat/files/alerts.yaml")).unwrap();
    let rules = alerts["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap());
    surface.extend(rules.map(|rule| format!("alert {}", rule["alert"].as_str().unwrap())));
    surface.into_iter().collect()
}

#[tokio::test]
async fn no_name_is_added_changed_or_removed_unnoticed() {
    let today = today();
    if std::env::var_os("REWRITE_SURFACE").is_some() {
        fs::write(SNAPSHOT, String::from_iter(today.iter().map(|line| format!("{line}\n")))).unwrap();
    }
    let snapshot = BTreeSet::from_iter(read(SNAPSHOT).lines().map(str::to_owned));
    let sign = |line| if today.contains(line) { '+' } else { '-' };
    let changes = String::from_iter(snapshot.symmetric_difference(&today).map(|it| format!("{} {it}\n", sign(it))));
    assert!(
        changes.is_empty(),
        "the names differ from {SNAPSHOT}:\n{changes}If that is meant, run `make surface`, and tell users in CHANGELOG.md."
    );
}
