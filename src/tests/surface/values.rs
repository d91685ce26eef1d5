//! Turns the chart's `values.yaml` into tables.
//!
//! A line that starts with `## ` is a heading. Any other comment describes the key below it, the keys that follow that key with
//! no gap, and all their parts that have no comment of their own.

use serde_json::Value;

use crate::util::yaml;

struct Row {
    /// Each key is a list of names.
    keys: Vec<Vec<String>>,
    meaning: String,
}

enum Part {
    Heading(String),
    Row(Row),
}

fn parse(text: &str) -> Vec<Part> {
    let (mut parts, mut path, mut comment, mut has_gap) = (Vec::new(), Vec::new(), Vec::new(), true);
    for line in text.lines() {
        if let Some(heading) = line.strip_prefix("## ") {
            parts.push(Part::Heading(heading.to_owned()));
        } else if let Some(words) = line.trim().strip_prefix("# ") {
            comment.push(words);
        } else if let Some((indented, value)) = line.split_once(':') {
            path.truncate((indented.len() - indented.trim().len()) / 2);
            path.push(indented.trim().to_owned());
            match parts.last_mut() {
                _ if !comment.is_empty() => {
                    parts.push(Part::Row(Row { keys: vec![path.clone()], meaning: comment.join(" ") }))
                }
                Some(Part::Row(row)) if row.keys.iter().any(|key| path.starts_with(key)) => {}
                Some(Part::Row(row)) if !has_gap && !value.is_empty() && row.keys[0].len() == path.len() => {
                    row.keys.push(path.clone());
                }
                _ => assert!(value.is_empty(), "the value {} has no comment", path.join(".")),
            }
            comment.clear();
        }
        has_gap = line.is_empty();
    }
    parts
}

/// An empty value is shown as nothing. `name` tells the keys of one row apart.
fn show(value: &Value, name: Option<&String>) -> Option<String> {
    let name = name.map(|name| format!("{name}: ")).unwrap_or_default();
    let text = value.to_string().replace('"', "").replace(':', ": ").replace(',', ", ");
    (!["", "null", "[]", "{}"].contains(&text.as_str())).then(|| format!("`{name}{text}`"))
}

pub fn tables(text: &str) -> String {
    let values: Value = yaml::from_str(text).unwrap();
    let render = |part: Part| match part {
        Part::Heading(heading) => format!("\n## {heading}\n\n| Value | Default | Meaning |\n|---|---|---|\n"),
        Part::Row(Row { keys, meaning }) => {
            let names = Vec::from_iter(keys.iter().map(|key| format!("`{}`", key.join("."))));
            let defaults = keys.iter().filter_map(|key| {
                show(values.pointer(&format!("/{}", key.join("/"))).unwrap(), key.last().filter(|_| keys.len() > 1))
            });
            format!("| {} | {} | {meaning} |\n", names.join(", "), Vec::from_iter(defaults).join(", "))
        }
    };
    String::from_iter(parse(text).into_iter().map(render)).trim_start().to_owned()
}
