//! `idPattern`: finds the id in the payload of an observed application's seat.
//!
//! A pattern is one tenant's input to a process that serves all. So it runs on an engine that never backtracks, and takes
//! at most one step for each state of the pattern and each byte of the payload. Both are limited.

use regex_automata::nfa::thompson::{self, WhichCaptures, pikevm::PikeVM};
use regex_syntax::{
    ast::{self, Ast, Flag},
    hir::{Hir, translate::TranslatorBuilder},
};

pub const MAX_PATTERN: usize = 256;
const MAX_STATES: usize = 256;
/// How much of a payload is searched.
const MAX_SEARCHED: usize = 4096;
/// This limit is for all seats together. The first seat always fits.
const MAX_STEPS: usize = MAX_STATES * MAX_SEARCHED;
/// Stops the compiler early. No pattern within the limit on states needs as much.
const MAX_COMPILED_BYTES: usize = 64 * 1024;

#[derive(Debug)]
pub struct IdPattern(PikeVM);

impl IdPattern {
    /// The error says what is wrong with the text.
    pub fn new(text: &str) -> Result<Self, String> {
        if text.chars().count() > MAX_PATTERN {
            return Err(format!("it is longer than {MAX_PATTERN} characters"));
        }
        // YAML ends a block with a line break.
        let text = text.trim_end_matches(['\r', '\n']);
        // In double quotes it turns `\x80` into a character.
        let hint = if text.contains(char::is_control) { "; in YAML, put it in single quotes" } else { "" };
        let pattern = parse(text).map_err(|error| error + hint)?;
        if pattern.properties().explicit_captures_len() == 0 {
            return Err("it has no group; put the part that is the id in parentheses".to_owned());
        }
        let config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::All)
            .nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let compiled = thompson::Compiler::new().configure(config).build_from_hir(&pattern).ok();
        let engine =
            compiled.filter(|nfa| nfa.states().len() <= MAX_STATES).and_then(|nfa| PikeVM::new_from_nfa(nfa).ok());
        engine.map(Self).ok_or_else(|| {
            format!(
                "it compiles to more than {MAX_STATES} states; use + or * in place of large counts such as {{1,253}}"
            )
        })
    }

    /// The first group of the first match in each payload, for as many payloads as the limit on steps allows.
    pub fn extract<'a>(&self, payloads: impl Iterator<Item = &'a [u8]>) -> Vec<Option<&'a [u8]>> {
        let (mut cache, mut groups) = (self.0.create_cache(), self.0.create_captures());
        let (states, mut steps_left) = (self.0.get_nfa().states().len(), MAX_STEPS);
        let search = |payload: &'a [u8]| {
            let searched = &payload[..payload.len().min(MAX_SEARCHED)];
            steps_left = steps_left.checked_sub(states * searched.len().max(1))?;
            self.0.captures(&mut cache, searched, &mut groups);
            Some(groups.get_group(1).map(|span| &searched[span]))
        };
        payloads.map_while(search).collect()
    }
}

/// The pattern is read as if it began with `(?s-u)`: it works on bytes, and a dot matches any byte.
fn parse(text: &str) -> Result<Hir, String> {
    let at = |span: &ast::Span| text[..span.start.offset].chars().count() + 1;
    let tree = ast::parse::Parser::new()
        .parse(text)
        .map_err(|error| format!("{}, at character {}", error.kind(), at(error.span())))?;
    ast::visit(&tree, WithoutUnicode)?;
    let mut translator = TranslatorBuilder::new().unicode(false).utf8(false).dot_matches_new_line(true).build();
    translator.translate(text, &tree).map_err(|error| format!("{}, at character {}", error.kind(), at(error.span())))
}

/// Unicode's classes are slow to build, and no limit on size applies before they are built.
struct WithoutUnicode;

impl ast::Visitor for WithoutUnicode {
    type Output = ();
    type Err = String;

    fn visit_pre(&mut self, node: &Ast) -> Result<(), String> {
        let flags = match node {
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        match flags.and_then(|flags| flags.flag_state(Flag::Unicode)) {
            Some(true) => Err("it sets the flag u, but a pattern works on bytes; remove that flag".to_owned()),
            _ => Ok(()),
        }
    }

    fn finish(self) -> Result<(), String> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_in<'a>(payload: &'a [u8], pattern: &str) -> Option<&'a [u8]> {
        IdPattern::new(pattern).unwrap().extract([payload].into_iter())[0]
    }

    #[test]
    fn the_id_is_the_first_group_of_the_first_match_in_bytes() {
        assert_eq!(id_in(b"\xac\xed\nweb-0 \xac\xed\nweb-1", r"\xac\xed.(\S+)( )"), Some(&b"web-0"[..]));
        assert_eq!(id_in(b"id=web-0", "(?s-u)id=(.+)\r\n"), Some(&b"web-0"[..]));
        assert_eq!(id_in("领导=web-0".as_bytes(), "领导=(.+)"), Some(&b"web-0"[..]));
        assert_eq!(id_in(b"web-0", r"(\d{2})|web"), None);
        assert_eq!(id_in(b"web-0", "id=(.+)"), None);
    }

    #[test]
    fn a_bad_pattern_is_refused_with_its_cause() {
        for (pattern, cause) in [
            ("://([^:/]+", "unclosed group, at character 4"),
            ("://[^:/]+", "it has no group"),
            ("(?<=id=)(.+)", "look-around"),
            (r"(\pL+)", "Unicode not allowed here, at character 2"),
            ("\u{1a}[\u{80}-\u{ff}]?(.+)", "put it in single quotes"),
            (r"(?iu)(\w+)", "it sets the flag u"),
            (r"((?u:\w+))", "it sets the flag u"),
            (r"(\w{1,253})", "more than 256 states"),
            ("((((a{999}){999}){999}){999})", "more than 256 states"),
            (&"(a)".repeat(86), "longer than 256 characters"),
        ] {
            let error = IdPattern::new(pattern).unwrap_err();
            assert!(error.contains(cause), "{pattern}: {error}");
        }
    }

    #[test]
    fn the_work_for_a_whole_queue_is_bounded_and_the_first_seat_is_always_searched() {
        let payload = [vec![b'a'; MAX_SEARCHED], b"web-0".to_vec()].concat();
        let queue = |payload| std::iter::repeat_n(payload, 10_000);
        assert_eq!(IdPattern::new("(a?){60}(web-0)").unwrap().extract(queue(&payload[..])), [None]);
        let usual = IdPattern::new("://([^:/]+)").unwrap().extract(queue(&b"http://10.244.1.7:8081"[..]));
        assert!((1000..10_000).contains(&usual.len()), "{}", usual.len());
    }
}
