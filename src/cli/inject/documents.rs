//! A stream of manifests. A document that is not changed keeps its text, with its comments.

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;

pub struct Document {
    /// The document as it was written. `None` for JSON.
    yaml: Option<String>,
    original: Value,
    value: Value,
}

impl Document {
    /// The document's object, or the items of its list.
    pub fn objects(&mut self) -> Vec<&mut Value> {
        let is_list = self.value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        match is_list && self.value["items"].is_array() {
            true => self.value["items"].as_array_mut().into_iter().flatten().collect(),
            false => vec![&mut self.value],
        }
    }

    fn render(&self) -> anyhow::Result<String> {
        match &self.yaml {
            None => Ok(serde_json::to_string_pretty(&self.value)? + "\n"),
            Some(text) if self.value == self.original => Ok(text.clone()),
            Some(text) => {
                let heading = text.split_inclusive('\n').take_while(|line| line.starts_with('#'));
                Ok(heading.collect::<String>() + &to_yaml(&self.value)?)
            }
        }
    }
}

pub fn parse(input: &str) -> anyhow::Result<Vec<Document>> {
    let input = input.replace("\r\n", "\n");
    let input = input.trim_start_matches('\u{feff}');
    let document = |yaml: Option<String>, value: Value| Document { yaml, original: value.clone(), value };
    let json: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(input).into_iter().collect();
    let mut documents = Vec::new();
    match json {
        Ok(values) => documents.extend(values.into_iter().map(|value| document(None, value))),
        Err(_) => {
            for (line, text) in split(input) {
                let hint = if text.contains("{{") { " (if it is a template, render it first)" } else { "" };
                let value = from_yaml(&text)
                    .with_context(|| format!("cannot read the document that starts at line {line}{hint}"))?;
                documents.push(document(Some(text), value));
            }
        }
    }
    documents.retain(|document| !document.value.is_null());
    ensure!(documents.iter().any(|document| document.value["kind"].is_string()), "the input has no manifest");
    let odd = documents.iter().position(|document| !document.value.is_object());
    odd.map_or(Ok(documents), |index| Err(anyhow!("document {} of the input is not a manifest", index + 1)))
}

pub fn render(documents: &[Document]) -> anyhow::Result<String> {
    let separator = if documents.iter().any(|document| document.yaml.is_some()) { "---\n" } else { "" };
    Ok(documents.iter().map(Document::render).collect::<anyhow::Result<Vec<_>>>()?.join(separator))
}

/// The text of each document, with the number of its first line. YAML allows its markers at the start of a line only
/// between documents. Files that were joined with `cat` can each have a byte-order mark.
fn split(input: &str) -> Vec<(usize, String)> {
    let (mut documents, mut current) = (Vec::new(), (1, String::new()));
    for (number, line) in (1..).zip(input.lines().map(|line| line.trim_start_matches('\u{feff}'))) {
        let after_marker = line.strip_prefix("---").or(line.strip_prefix("..."));
        match after_marker.filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t'])).map(str::trim) {
            Some("") => documents.push(std::mem::replace(&mut current, (number + 1, String::new()))),
            Some(rest) => documents.push(std::mem::replace(&mut current, (number, format!("{rest}\n")))),
            None => current.1.extend([line, "\n"]),
        }
    }
    documents.into_iter().chain([current]).collect()
}

/// Reads YAML as kubectl does: `0644` is octal, `yes` is true, and of two equal keys the later counts.
fn from_yaml(text: &str) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
}

pub fn to_yaml(value: &Value) -> anyhow::Result<String> {
    Ok(serde_saphyr::to_string_with_options(
        value,
        serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX },
    )?)
}
