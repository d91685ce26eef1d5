//! Text from outside, made fit for status, logs and terminals.

/// Escapes what a terminal would act on, and cuts the result to `limit` characters, the last of them an ellipsis.
pub fn printable(text: &str, limit: usize) -> String {
    let mut shown = Vec::new();
    for c in text.chars().take(limit + 1) {
        let reorders =
            matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    if shown.len() > limit {
        shown.truncate(limit.saturating_sub(1));
        shown.push('…');
    }
    shown.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_controls_and_keeps_other_text() {
        assert_eq!(printable("vm \"三\"\x1b[2J\n\u{202E}", 99), "vm \"三\"\\u{1b}[2J\\n\\u{202e}");
    }

    #[test]
    fn cuts_only_what_is_too_long() {
        assert_eq!(printable("领导者", 3), "领导者");
        assert_eq!(printable("领导者们", 3), "领导…");
        assert_eq!(printable("a\0", 3), "a\\…");
    }
}
