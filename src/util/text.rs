//! Text from outside: reading it, and making it fit for status, logs and terminals.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

const MAX_FILE: usize = 1 << 20;

/// Reads a settings or credentials file, without its byte-order mark.
pub fn read_file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}

/// Escapes what a terminal would act on, and cuts the result to `limit` characters, the last of them an ellipsis.
pub fn printable(text: &str, limit: usize) -> String {
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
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
