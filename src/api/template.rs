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

pub fn participant_id(template: &str, name: &str, namespace: &str, ip: &str) -> Result<String, UnknownPlaceholder> {
    render(template, &[("{name}", name), ("{namespace}", namespace), ("{ip}", ip)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_in_every_placeholder_once() {
        let id = participant_id("http://{ip}:80/{namespace}/{name}", "{ip}", "shop", "10.0.0.1");
        assert_eq!(id.unwrap(), "http://10.0.0.1:80/shop/{ip}");
    }

    #[test]
    fn names_a_placeholder_that_it_does_not_know() {
        for (template, found) in [("{pod}", "{pod}"), ("a{name", "{name"), ("a}", "}")] {
            assert_eq!(
                participant_id(template, "", "", "").unwrap_err().to_string(),
                format!("{found:?} is not a placeholder; braces may only be used as {{name}}, {{namespace}}, {{ip}}")
            );
        }
    }
}
