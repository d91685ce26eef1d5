//! The verdicts that the unit tests expect for odd replies are those of a real kubelet.

use crate::support::*;

#[tokio::test]
async fn slow_the_kubelet_judges_odd_replies_as_the_unit_tests_say() {
    scenario("kubelet", async |w| {
        let cases: Vec<Value> = serde_json::from_str(include_str!("../../../src/calls/replies.json")).unwrap();
        let (replies, listener) = (cases.clone(), w.listening_pods(0).await);
        listener.answer(move |_, path| Reaction::With(text(&replies[path[1..].parse::<usize>().unwrap()]["reply"])));
        let mut pod = listener.pod("web-0").await;
        let probed = |index: usize| {
            let probe = json!({"httpGet": {"port": 9090, "path": format!("/{index}")}, "periodSeconds": 2, "timeoutSeconds": 5});
            json!({"name": format!("case-{index}"), "image": "busybox:1.37", "command": ["sleep", "1000"], "readinessProbe": probe})
        };
        pod["spec"]["containers"].as_array_mut().unwrap().extend((0..cases.len()).map(probed));
        w.apply(&pod).await;
        for index in 0..cases.len() {
            listener.await_count(&format!("/{index}"), 3).await;
        }
        eventually("the kubelet agrees", async || {
            let statuses = w.get("pods/web-0").await["status"]["containerStatuses"].clone();
            let is_ready = |index: usize| {
                statuses.as_array().unwrap().iter().any(|it| it["name"] == format!("case-{index}") && it["ready"] == true)
            };
            let others = cases.iter().enumerate().filter(|(index, case)| case["passes"] != is_ready(*index));
            want!(Vec::from_iter(others.map(|(_, case)| case.to_string())), [""; 0]);
            Ok(())
        })
        .await;
    })
    .await;
}
