//! What users write against may never go. Each release's additions are listed in a file beside this one, and the lists
//! are compared with what the program, the chart and the Makefile have today.
//!
//! Like the simulator, this is compiled into the program's own tests.

mod manual;
mod program;
mod resource;

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::util::yaml;

/// One line for each thing: its kind, and its name.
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

fn today() -> BTreeSet<String> {
    let mut surface = [resource::surface(), program::surface()].concat();

    let schema: Value = serde_json::from_str(&read("charts/zoocrat/values.schema.json")).unwrap();
    chart_values(&schema, "", &schema, &mut surface);

    let alerts: Value = yaml::from_str(&read("charts/zoocrat/files/alerts.yaml")).unwrap();
    let rules = alerts["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap());
    surface.extend(rules.map(|rule| format!("alert {}", rule["alert"].as_str().unwrap())));

    for line in read("Makefile").lines() {
        surface.extend(line.split_once(':').filter(|_| line.contains(" ## ")).map(|(name, _)| format!("make {name}")));
        surface.extend(line.split_once(" ?=").map(|(name, _)| format!("make variable {name}")));
    }
    surface.into_iter().collect()
}

fn listed() -> BTreeSet<String> {
    let files = fs::read_dir("src/tests/surface").unwrap().map(|file| file.unwrap().path());
    let lists = files.filter(|file| file.extension().is_some_and(|extension| extension == "txt"));
    lists.flat_map(|file| Vec::from_iter(read(file.to_str().unwrap()).lines().map(str::to_owned))).collect()
}

#[tokio::test]
async fn nothing_that_was_released_has_gone() {
    let gone = Vec::from_iter(&listed() - &today());
    assert!(gone.is_empty(), "users may depend on these, so they must stay:\n{}", gone.join("\n"));
}

#[tokio::test]
async fn nothing_is_added_unawares() {
    let (new, version) = (Vec::from_iter(&today() - &listed()), env!("CARGO_PKG_VERSION"));
    assert!(
        new.is_empty(),
        "if these are to stay for good, add them to src/tests/surface/{version}.txt:\n{}",
        new.join("\n")
    );
}
