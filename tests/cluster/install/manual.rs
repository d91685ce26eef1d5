//! The YAML in the manual and in the examples is accepted by what it is meant for.

use std::{fs, path::PathBuf};

use crate::support::{fixtures::*, *};

/// The blocks that are for neither the API server nor the chart, by their page and first key.
const OTHERS: [(&str, &str); 7] = [
    ("installing.md", "configMapGenerator"),
    ("installing.md", "resources"),
    ("listeners.md", "containers"),
    ("monitoring.md", "components"),
    ("platforms.md", "labels"),
    ("services.md", "nameReference"),
    ("services.md", "transformers"),
];

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|it| it == extension)).collect()
}

/// A page's blocks of YAML: the fenced blocks, and the blocks that a command reads from a here-document.
fn blocks(text: &str) -> Vec<&str> {
    let between = |(start, end)| text.split(start).skip(1).map(move |rest: &str| rest.split(end).next().unwrap());
    [("```yaml\n", "```"), ("-f - <<END\n", "\nEND\n")].into_iter().flat_map(between).collect()
}

async fn accept(w: &World, manifest: &str) -> Result<String, String> {
    w.try_kubectl(&["apply", "--dry-run=server", "--validate=strict", "-f", "-"], manifest).await
}

async fn accept_values(w: &World, values: &str) -> Result<String, String> {
    let render = ["template", "manual", "charts/zoocrat", "-n", &w.namespace, "--set=crds.enabled=false", "--values=-"];
    let objects = try_run("helm", &[&render[..], &["--kube-version=1.34.0"]].concat(), values).await?;
    // The lab has no Prometheus Operator, and not the namespaces that values name.
    let is_ours = |object: &&str| {
        let object: Value = serde_yaml::from_str(object).unwrap();
        !text(&object["apiVersion"]).starts_with("monitoring.") && object["metadata"]["namespace"] == w.namespace
    };
    accept(w, &Vec::from_iter(objects.split("\n---").filter(is_ours)).join("\n---")).await
}

#[tokio::test]
async fn the_api_server_accepts_the_yaml_of_the_manual_and_the_examples() {
    scenario("manual", async |w| {
        let mut checked = 0;
        for page in [vec!["README.md".into()], files("docs", "md"), files("docs/guides", "md")].concat() {
            for block in blocks(&fs::read_to_string(&page).unwrap()) {
                let yaml: Value = serde_yaml::from_str(block).unwrap_or_else(|error| panic!("{page:?}: {error}"));
                let verdict = match block.trim_start().split(':').next().unwrap() {
                    key if OTHERS.iter().any(|(file, first)| page.ends_with(file) && key == *first) => continue,
                    "apiVersion" => accept(w, &yaml.to_string()).await,
                    "spec" => accept(w, &election("web", yaml["spec"].clone()).to_string()).await,
                    _ => accept_values(w, &yaml.to_string()).await,
                };
                verdict.unwrap_or_else(|error| panic!("{page:?}:\n{block}\n{error}"));
                checked += 1;
            }
        }
        assert!(checked >= 13, "{checked}");
        for example in files("manifests/examples", "yaml") {
            let verdict = accept(w, &fs::read_to_string(&example).unwrap()).await;
            verdict.unwrap_or_else(|error| panic!("{example:?}: {error}"));
        }

        assert!(accept(w, &election("web", json!({"prob": {}})).to_string()).await.is_err());
        assert!(accept_values(w, "zookeper: {}").await.is_err());
    })
    .await;
}
