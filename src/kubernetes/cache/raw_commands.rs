//! What a container's command line says about the zoocrat that it runs.

use crate::api::GatePorts;

#[derive(Debug, Default, PartialEq)]
pub struct Invocation {
    pub is_sidecar: bool,
    pub gates: Box<[u16]>,
}

impl Invocation {
    /// `arguments` are the container's command and args. They are split again, since a shell may run zoocrat.
    pub fn of<'a>(arguments: impl Iterator<Item = &'a str>) -> Self {
        let words = Vec::from_iter(
            arguments.flat_map(|it| it.split([' ', '\t', '\n', '=', '"', '\''])).filter(|it| !it.is_empty()),
        );
        let is_subcommand = |index: &usize| {
            matches!(words[*index], "exec" | "sidecar")
                && index.checked_sub(1).is_none_or(|it| words[it].ends_with("zoocrat"))
                && words.get(index + 1).is_none_or(|next| !next.ends_with("zoocrat"))
        };
        let Some(start) = (0..words.len()).find(is_subcommand) else { return Self::default() };
        let is_sidecar = words[start] == "sidecar";
        let flags = Vec::from_iter(words[start..].iter().take_while(|word| is_sidecar || **word != "--"));
        let gates = flags.windows(2).filter(|pair| *pair[0] == "--gate").filter_map(|pair| pair[1].parse().ok());
        Self { is_sidecar, gates: gates.map(|gate: GatePorts| gate.listen).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sidecar_and_the_gates_are_found_however_the_command_is_written() {
        for (arguments, is_sidecar, gates) in [
            (
                &["/opt/zoocrat/zoocrat", "sidecar", "--probe=a -- b", "--gate=1:2", "--gate", "3:4"][..],
                true,
                &[1, 3][..],
            ),
            (&["sidecar", "--gate", "1:2"], true, &[1]),
            (&["sh", "-c", "set -e\nexec zoocrat sidecar --gate '1:2'"], true, &[1]),
            (&["exec", "/bin/zoocrat", "sidecar"], true, &[]),
            (&["zoocrat", "exec", "--gate=1:2", "--", "zoocrat", "sidecar", "--gate=3:4"], false, &[1]),
            (&["start.sh", "sidecar", "--gate=1:2"], false, &[]),
        ] {
            assert_eq!(
                Invocation::of(arguments.iter().copied()),
                Invocation { is_sidecar, gates: gates.into() },
                "{arguments:?}"
            );
        }
    }
}
