//! `{placeholder}` templates, as `participantId` and an ensemble's `namespace` use them.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{found:?} is not a placeholder; braces may only be used as {known}")]
pub struct UnknownPlaceholder {
    found: String,
    known: String,
}

/// Fills in a template in one pass, so that a value is never read as a placeholder.
pub fn render(template: &str, values: &[(&str, &str)]) -> Result<String, UnknownPlaceholder> {
    let mut rendered = String::new();
    let mut rest = template;
    while let Some(start) = rest.find(['{', '}']) {
        let (text, tail) = rest.split_at(start);
        let (placeholder, tail) = tail.split_at(tail.find('}').map_or(tail.len(), |end| end + 1));
        let Some((_, value)) = values.iter().find(|(name, _)| *name == placeholder) else {
            let known: Vec<&str> = values.iter().map(|(name, _)| *name).collect();
            return Err(UnknownPlaceholder { found: placeholder.to_owned(), known: known.join(", ") });
        };
        rendered.extend([text, value]);
        rest = tail;
    }
    Ok(rendered + rest)
}

/// What an id can say about a pod.
#[derive(Clone, Copy, Default)]
pub struct Member<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub ip: &'a str,
    pub node: &'a str,
}

pub fn participant_id(template: &str, member: Member<'_>) -> Result<String, UnknownPlaceholder> {
    let Member { name, namespace, ip, node } = member;
    // The whole name keeps apart the ids of pods that have no ordinal.
    let ordinal = split_ordinal(name).map_or(name, |(_, ordinal)| ordinal);
    render(
        template,
        &[("{name}", name), ("{namespace}", namespace), ("{ip}", ip), ("{ordinal}", ordinal), ("{node}", node)],
    )
}

/// A name such as `web-2`, as its stem and its number.
pub fn split_ordinal(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_in_every_placeholder_once() {
        let member = Member { name: "{ip}", namespace: "shop", ip: "10.0.0.1", node: "node-a" };
        let id = participant_id("http://{ip}:80/{namespace}/{name}@{node}", member);
        assert_eq!(id.unwrap(), "http://10.0.0.1:80/shop/{ip}@node-a");
    }

    #[test]
    fn the_ordinal_is_the_number_that_ends_the_name_or_else_the_name() {
        let ordinal = |name| participant_id("{ordinal}", Member { name, ..Member::default() }).unwrap();
        assert_eq!(["kafka-2-10", "web-5d8f-x2x7z", "web"].map(ordinal), ["10", "web-5d8f-x2x7z", "web"]);
    }

    #[test]
    fn names_a_placeholder_that_it_does_not_know() {
        for (template, found) in [("{pod}", "{pod}"), ("a{name", "{name"), ("a}", "}")] {
            let known = "{name}, {namespace}, {ip}, {ordinal}, {node}";
            assert_eq!(
                participant_id(template, Member::default()).unwrap_err().to_string(),
                format!("{found:?} is not a placeholder; braces may only be used as {known}")
            );
        }
    }
}
