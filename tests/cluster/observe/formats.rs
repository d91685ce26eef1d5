//! The manual's table of applications, against nodes built to the formats in their sources.

use zookeeper_client::{Acls, CreateMode};

use crate::support::{fixtures::*, *};

/// A string or a nested message in a protocol buffer.
fn field(number: u8, value: &[u8]) -> Vec<u8> {
    let mut bytes = vec![number << 3 | 2];
    prost::encode_length_delimiter(value.len(), &mut bytes).unwrap();
    [&bytes, value].concat()
}

/// For each row of the table: the start of its seats' names, unless it has a single node, and the payload for web-1.
fn formats(host: &str, ip: &str) -> Vec<(&'static str, Option<String>, Vec<u8>)> {
    let curators = |lock: &str| Some(format!("_c_{}-{lock}-", uuid::Uuid::new_v4()));
    let server_name = [&field(1, host.as_bytes())[..], b"\x10\x80\x7d\x18\x80\xd0\xea\xb6\xb7\x33"].concat();
    let master = field(1, &server_name);
    // The length of this name is the tag of the host.
    let nameservice = field(1, &[b'n'; 26]);
    let address = socket_address(ip, 5050);
    let text = |text: String| text.into_bytes();
    vec![
        (
            "HDFS",
            None,
            [&nameservice[..], &field(2, b"nn1"), &field(3, host.as_bytes()), b"\x20\xd4\x3e\x28\xd3\x3e"].concat(),
        ),
        ("YARN", None, [field(1, b"cluster1"), field(2, b"web-1")].concat()),
        (
            "HBase",
            None,
            [b"\xff\0\0\0\x14master:16000\x9c\x1e\n\xd2\x8b\xe4\xf6\xa3PBUF", &master[..], b"\x10\0\x18\x8a\x7d"]
                .concat(),
        ),
        ("Solr", None, text(format!(r#"{{"id":"-72057594037927937-{host}:8983_solr-n_0000000003"}}"#))),
        (
            "Pinot",
            None,
            text(format!(
                "{{\n  \"id\" : \"{host}_9000\",\n  \"simpleFields\" : {{\n    \"LIVE_INSTANCE\" : \"1@web-1\"\n  }}\n}}"
            )),
        ),
        ("Pulsar", None, text(format!(r#"{{"brokerId":"{host}:8080","serviceUrl":"http://{host}:8080"}}"#))),
        (
            "Kafka",
            None,
            br#"{"version":2,"brokerid":1,"timestamp":"1767225600000","kraftControllerEpoch":-1}"#.to_vec(),
        ),
        (
            "Mesos",
            Some("json.info_".to_owned()),
            text(format!(r#"{{"hostname":"master","ip":117568522,"pid":"master@{address}","port":5050}}"#)),
        ),
        ("Druid", curators("latch"), text(format!("http://{host}:8081"))),
        ("NiFi", curators("lock"), text(format!("{host}:11443"))),
    ]
}

/// The settings in the application's row: each piece of code there that is a field of the spec.
fn settings_in_the_manual(application: &str) -> Value {
    let manual = std::fs::read_to_string("docs/observe.md").unwrap();
    let row = manual.lines().find(|line| line.trim_start_matches(['|', ' ', '[']).starts_with(application));
    let code = row.unwrap_or_else(|| panic!("{application} has no row")).split('`').skip(1).step_by(2);
    let mut settings = json!({});
    for code in code {
        match code.split_once(": ") {
            Some(("idPattern" | "participantId", _)) => settings = with(settings, serde_yaml::from_str(code).unwrap()),
            None if code.starts_with('/') && settings["path"].is_null() => settings["path"] = json!(code),
            _ => {}
        }
    }
    settings
}

#[tokio::test]
async fn each_row_of_the_manual_finds_the_leader_with_the_right_to_read_alone() {
    scenario("formats", async |w| {
        let zookeeper = w.zookeeper().await;
        let _operator = w.operator_on(json!({"connectString": zookeeper.address})).await;
        w.ready_pods(2).await;
        let (ip, root) = (w.pod_ip("web-1").await, w.znodes_on(&zookeeper.address, "").await);
        let (client, open) = (&root.client, CreateMode::Persistent.with_acls(Acls::anyone_all()));
        // The long domain takes two bytes for its length in a protocol buffer.
        let domains = [("short", "cluster.local".to_owned()), ("long", ["label"; 20].join("."))];
        let (mut elections, mut folders) = (Vec::new(), std::collections::BTreeSet::from(["/".to_owned()]));
        for (kind, domain) in domains {
            for (application, prefix, payload) in formats(&format!("web-1.web.{}.svc.{domain}", w.namespace), &ip) {
                let mut spec = settings_in_the_manual(application);
                spec["path"] = json!(format!("/{kind}{}", text(&spec["path"])));
                let path = format!("{}{}", root.path, text(&spec["path"]));
                let (node, mode) = match &prefix {
                    Some(prefix) => (format!("{path}/{prefix}"), CreateMode::EphemeralSequential),
                    None => (path.clone(), CreateMode::Ephemeral),
                };
                let parent = node.rsplit_once('/').unwrap().0;
                client.mkdir(parent, &open).await.unwrap();
                if application == "Mesos" {
                    client.mkdir(&format!("{path}/log_replicas"), &open).await.unwrap();
                }
                client.create(&node, &payload, &mode.with_acls(Acls::anyone_read())).await.unwrap();
                folders.insert(parent.to_owned());
                let name = format!("{}-{kind}", application.to_lowercase());
                elections.push(election(&name, with(spec, json!({"mode": "Observe", "service": null}))));
            }
        }
        for folder in folders {
            client.set_acl(&folder, &Acls::anyone_read(), None).await.unwrap();
        }
        let nodes = zookeeper.figure("zk_znode_count").await.unwrap();

        for election in &elections {
            w.apply(election).await;
        }
        for name in elections.iter().map(|election| text(&election["metadata"]["name"])) {
            eventually(&format!("web-1 leads {name}"), async || {
                want!(w.labelled_leader(&name).await?.pod, "web-1");
                Ok(())
            })
            .await;
        }
        assert_eq!(zookeeper.figure("zk_znode_count").await.unwrap(), nodes);
    })
    .await;
}
