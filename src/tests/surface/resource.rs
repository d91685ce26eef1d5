//! The resource's fields, the keys on other objects, the reasons, and the body of a listener event.

use serde_json::{Value, json};
use strum::{VariantArray, VariantNames};

use super::Surface;
use crate::api::{
    self, EndReason, Event, Notice, NoticeLeader, Participant, Token, TurnResult, Uid,
    keys::{OwnService, PodKey},
};

/// All reasons, apart from those of problems and of ended terms.
pub const REASONS: [&[&str]; 8] = [
    api::HealthReason::VARIANTS,
    api::LeaderState::VARIANTS,
    api::SessionState::VARIANTS,
    api::PauseState::VARIANTS,
    api::Objection::VARIANTS,
    api::EventReason::VARIANTS,
    api::NoticeReason::VARIANTS,
    api::Vacancy::VARIANTS,
];

/// A field's line has its type and says whether it is optional, so that a change of either shows.
fn fields(path: &str, schema: &Value, surface: &mut Surface) {
    let choices = schema["enum"].as_array().into_iter().flatten();
    surface.extend(choices.map(|choice| format!("field {path} = {choice}")));
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let kind = inner["type"].as_str().unwrap_or("integer or string");
        surface.push(format!("field {path}.{name}: {kind}{}", if required { "" } else { ", optional" }));
        fields(&format!("{path}.{name}"), inner, surface);
    }
    if let Some(items) = schema.get("items") {
        fields(&format!("{path}[]"), items, surface);
    }
}

fn body_fields(path: &str, body: &Value, surface: &mut Surface) {
    for (name, inner) in body.get(0).unwrap_or(body).as_object().into_iter().flatten() {
        surface.push(format!("listener field {path}.{name}"));
        body_fields(&format!("{path}.{name}"), inner, surface);
    }
}

pub fn notice(event: Event) -> Notice {
    let (text, pod) = (String::new, || Some(String::new()));
    Notice {
        election_uid: Default::default(),
        grant: Some(crate::api::Grant { nonce: String::new(), until: 0, seconds: 0 }),
        stop: Some(crate::api::StopTimes { delay_milliseconds: 0, limit_milliseconds: 0 }),
        may_finish: true,
        member: None,
        event,
        reason: text(),
        election: text(),
        namespace: text(),
        pod_uid: Uid::default(),
        term: Some(Token(1)),
        connection: text(),
        leader: Some(NoticeLeader { id: text(), pod: pod(), ip: Some([127, 0, 0, 1].into()) }),
        participants: vec![Participant { id: text(), pod: pod(), is_leader: true }],
    }
}

pub fn surface() -> Surface {
    let (mut surface, crd) = (Surface::new(), &api::crd()["spec"]);
    for version in crd["versions"].as_array().unwrap() {
        let names = &crd["names"];
        surface.push(format!("resource {} {} {} {}", crd["group"], version["name"], names["kind"], names["plural"]));
        let columns = version["additionalPrinterColumns"].as_array().unwrap();
        surface.extend(columns.iter().map(|column| format!("column {}", column["name"])));
        fields("", &version["schema"]["openAPIV3Schema"], &mut surface);
    }
    surface.extend(crd["names"]["shortNames"].as_array().unwrap().iter().map(|name| format!("short name {name}")));

    let kind = |key: PodKey| if key.is_label() { "label" } else { "annotation" };
    surface.extend(PodKey::ALL.map(|key| format!("pod {} {}", kind(key), key.of("NAME"))));
    surface.extend(OwnService::ALL.map(|kind| format!("service {}", kind.name("NAME"))));

    surface
        .extend(REASONS.concat().iter().chain(api::ProblemReason::VARIANTS).map(|reason| format!("reason {reason}")));
    // An end reason is listed as the status stores it, which may differ from the name of its variant.
    let stored = |name: &&str| json!(serde_json::from_value::<EndReason>(json!(name)).unwrap());
    surface.extend(EndReason::VARIANTS.iter().map(|name| format!("end reason {}", stored(name))));
    surface.extend(TurnResult::VARIANTS.iter().map(|result| format!("turn result {}", json!(result))));

    surface.extend(Event::VARIANTS.iter().map(|event| format!("listener event {}", json!(event))));
    body_fields("", &json!(notice(Event::IsLeader)), &mut surface);
    surface
}
