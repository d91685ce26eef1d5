//! The manual's tables of fields, chart values and reasons are generated from the comments at their sources.

use std::{collections::BTreeSet, fmt::Display, fs};

use serde_json::{Value, json};
use strum::{EnumMessage, IntoEnumIterator, VariantNames};

use super::{read, resource::REASONS, values};
use crate::api::{self, EndReason, ProblemReason};

/// The parts of these fields are as in Kubernetes, or as in the probe.
const FOLDED: [&str; 6] =
    ["podSelector", "nodeSelector", "httpHeaders", "check.httpGet", "check.tcpSocket", "check.grpc"];

/// Compares the text between the page's two marks with this table. `make surface` puts the table there.
fn assert_generated(page: &str, name: &str, table: &str) {
    let (text, mark) = (read(page), format!("<!-- generated: {name} -->\n"));
    let (before, rest) = text.split_once(&mark).unwrap();
    let wanted = format!("{before}{mark}\n{table}\n{}", &rest[rest.find("<!-- end -->").unwrap()..]);
    if std::env::var_os("REWRITE_SURFACE").is_some() {
        fs::write(page, &wanted).unwrap();
    }
    assert!(read(page) == wanted, "the table {name:?} in {page} is out of date; run `make surface`");
}

/// The values that the API server accepts, where a user could well try others.
fn bounds(schema: &Value) -> String {
    let number = |key: &str| schema[key].as_f64();
    match (number("minimum"), number("maximum"), number("maxLength"), number("maxItems")) {
        (Some(least), Some(most), ..) if most < 65_535.0 => format!(" From {least} to {most}."),
        (Some(least @ 2.0..), ..) => format!(" At least {least}."),
        (_, _, Some(most), _) if schema["type"] == "string" => format!(" At most {most} characters."),
        (.., Some(most)) => format!(" At most {most}."),
        _ => String::new(),
    }
}

fn spec_rows(prefix: &str, schema: &Value, table: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let default = match &field["default"] {
            _ if schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))) => {
                "required".to_owned()
            }
            Value::Null => String::new(),
            Value::String(text) => format!("`{text}`"),
            other => format!("`{other}`"),
        };
        if !path.contains("check.") || !FOLDED.iter().any(|folded| path.ends_with(folded)) {
            *table +=
                &format!("| `{path}` | {default} | {}{} |\n", field["description"].as_str().unwrap(), bounds(field));
        }
        if !FOLDED.iter().any(|folded| path.ends_with(folded)) {
            spec_rows(&format!("{path}."), field, table);
            spec_rows(&format!("{path}[]."), &field["items"], table);
        }
    }
}

#[test]
fn the_tables_of_fields_are_those_of_the_crd() {
    let crd = api::crd();
    let fields = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let mut spec = "| Field | Default | Meaning |\n|---|---|---|\n".to_owned();
    spec_rows("", &fields["spec"], &mut spec);
    assert_generated("docs/resource.md", "spec", &spec);

    let status = fields["status"]["properties"].as_object().unwrap().iter();
    let rows = status.map(|(name, field)| format!("| `{name}` | {} |\n", field["description"].as_str().unwrap()));
    assert_generated(
        "docs/resource.md",
        "status",
        &format!("| Field | Meaning |\n|---|---|\n{}", String::from_iter(rows)),
    );
}

#[test]
fn the_tables_of_values_are_those_of_the_chart() {
    assert_generated("docs/values.md", "values", &values::tables(&read("charts/zoocrat/values.yaml")));
}

/// `place` is a further cell with its bar, or nothing.
fn reason_rows<R: IntoEnumIterator + EnumMessage + Display>(place: &str) -> String {
    let meaning = |reason: &R| reason.get_documentation().unwrap().trim().replace('\n', " ");
    R::iter().map(|reason| format!("| `{reason}` | {place}{} |\n", meaning(&reason))).collect()
}

#[test]
fn the_tables_of_reasons_are_those_of_the_program() {
    for (name, rows) in [
        ("problems", reason_rows::<ProblemReason>("")),
        ("ends", reason_rows::<EndReason>("")),
        ("objections", reason_rows::<api::Objection>("")),
        ("leader", reason_rows::<api::LeaderState>("")),
    ] {
        assert_generated("docs/reasons.md", name, &format!("| Reason | Meaning |\n|---|---|\n{rows}"));
    }
    let others = [
        reason_rows::<api::HealthReason>("Conditions | "),
        reason_rows::<api::SessionState>("`Connected` | "),
        reason_rows::<api::PauseState>("`Paused` | "),
        reason_rows::<api::EventReason>("Events | "),
        reason_rows::<api::NoticeReason>("Listeners | "),
        reason_rows::<api::Vacancy>("Log | "),
    ];
    let table = format!("| Reason | Where | Meaning |\n|---|---|---|\n{}", others.concat());
    assert_generated("docs/reasons.md", "others", &table);
}

/// `ZoocratElectionDegraded` fires for each problem that its expression does not name.
#[test]
fn every_problem_raises_an_alert() {
    let alerts: Value = serde_yaml::from_str(&read("charts/zoocrat/files/alerts.yaml")).unwrap();
    let rules = alerts["groups"][0]["rules"].as_array().unwrap();
    // The alert for `Disconnected` is about the ensemble, which all its elections share.
    for problem in ProblemReason::VARIANTS.iter().filter(|problem| **problem != "Disconnected") {
        let names_it = |rule: &&Value| rule["expr"].as_str().unwrap().split(['|', '"']).any(|word| word == *problem);
        let naming = Vec::from_iter(rules.iter().filter(names_it).map(|rule| rule["alert"].as_str().unwrap()));
        assert_ne!(naming, ["ZoocratElectionDegraded"], "{problem}");
        let is_reported_twice =
            naming.contains(&"ZoocratElectionStalled") && !naming.contains(&"ZoocratElectionDegraded");
        assert!(!is_reported_twice, "{problem}");
    }
}

#[test]
fn no_two_places_share_the_name_of_a_reason() {
    let all = [&REASONS.concat(), ProblemReason::VARIANTS].concat();
    assert_eq!(BTreeSet::from_iter(&all).len(), all.len());
}
