//! Seeded property tests of every parser. Like the simulator, they are compiled into the program's own tests.

mod foreign;

use fastrand::Rng;

use crate::{
    api::{Mode, Uid, ZkPath, template},
    election::seat::{self, Recipe, Seat, Tag},
    util::text::printable,
    zookeeper::ConnectString,
};

/// What the parsers give a meaning to, and what they should not trip over.
const PIECES: [&str; 34] = [
    "/",
    "/",
    "/",
    ".",
    "..",
    ":",
    ",",
    " ",
    "[",
    "]",
    "::1",
    "@",
    "{",
    "}",
    "{name}",
    "{ip}",
    "zk://",
    "_c_",
    "-",
    "latch-",
    "lock-",
    "0000000007",
    "2181",
    "65536",
    "a",
    "zk-0",
    "zookeeper",
    "\n",
    "\0",
    "\u{1b}",
    "领",
    "🦁",
    "\u{202E}",
    "\u{FFF0}",
];

fn for_all(mut property: impl FnMut(&mut Rng)) {
    super::seeds(20_000).for_each(|seed| property(&mut Rng::with_seed(seed)));
}

fn noise(rng: &mut Rng) -> String {
    (0..rng.usize(0..8)).map(|_| rng.choice(PIECES).unwrap()).collect()
}

#[test]
fn a_connect_string_that_parses_parses_the_same_in_its_clean_form() {
    let mut accepted = 0;
    for_all(|rng| {
        let text = noise(rng);
        let Ok(parsed) = text.parse::<ConnectString>() else { return };
        accepted += 1;
        assert_eq!(format!("{}{}", parsed.servers, parsed.chroot).parse().as_ref(), Ok(&parsed), "{text:?}");
        assert!(parsed.servers.chars().all(|c| c.is_ascii_graphic() && c != '/'), "{text:?}");
    });
    assert!(accepted > 500);
}

#[test]
fn untidiness_does_not_change_a_connect_string() {
    for_all(|rng| {
        let servers: Vec<(&str, u16)> = (0..rng.usize(1..5))
            .map(|_| (rng.choice(["zk-0.zk", "10.0.0.1", "[fd00::1]"]).unwrap(), rng.choice([2181, 1, 65535]).unwrap()))
            .collect();
        let mut maybe = |text: &'static str| if rng.bool() { text } else { "" };
        let mut untidy = [maybe(" "), maybe("zk://")].concat();
        for (index, (host, port)) in servers.iter().enumerate() {
            let port = if *port == 2181 { maybe(":2181").to_owned() } else { format!(":{port}") };
            untidy += &[if index > 0 { "," } else { "" }, maybe(" "), host, &port, maybe(" ")].concat();
        }
        untidy += &[maybe(","), "/apps/x", maybe("/"), maybe("\r\n")].concat();
        let parsed: ConnectString = untidy.parse().unwrap_or_else(|error| panic!("{untidy:?}: {error}"));
        let clean: Vec<String> = servers.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        assert_eq!((parsed.servers, parsed.chroot.as_str()), (clean.join(","), "/apps/x"), "{untidy:?}");
    });
}

/// ZooKeeper's rules, stated on UTF-16 units as the server states them.
fn server_accepts(path: &str) -> bool {
    let banned = |unit: u16| matches!(unit, 0..=0x1F | 0x7F..=0x9F | 0xD800..=0xF8FF | 0xFFF0..);
    let closed = format!("{path}/");
    path.starts_with('/')
        && !["//", "/./", "/../"].iter().any(|bad| closed.contains(bad))
        && !path.encode_utf16().any(banned)
}

#[test]
fn a_path_parses_just_when_the_server_takes_it_and_never_leaves_its_prefix() {
    let (tenant, neighbour) = (ZkPath::prefix("teams/a").unwrap(), ZkPath::prefix("teams/aa").unwrap());
    for_all(|rng| {
        let text = format!("{}{}", rng.choice(["/", ""]).unwrap(), noise(rng));
        let parsed = text.parse::<ZkPath>();
        assert_eq!(parsed.is_ok(), server_accepts(&text), "{text:?}");
        if let Ok(full) = parsed.map(|path| tenant.join(&path)) {
            assert!(server_accepts(full.as_str()) && tenant.encloses(&full) && !neighbour.encloses(&full), "{text:?}");
        }
    });
}

#[test]
fn our_seats_are_known_by_name_and_sort_by_sequence_whatever_else_is_there() {
    for_all(|rng| {
        let seat = |name: String| Seat { name, ..Seat::default() };
        let mode = rng.choice([Mode::Latch, Mode::Selector]).unwrap();
        let [election, other, first, second] = [(); 4].map(|()| Tag::of(&Uid(rng.u64(..).to_string().into())));
        let (earlier, gap) = (rng.i32(0..1 << 30), rng.i32(1..1 << 30));
        let ours = |pod, sequence: i32| seat(format!("{}{sequence:010}", seat::seat_prefix(mode, election, pod)));
        let mut children = vec![
            ours(first, earlier),
            ours(second, earlier + gap),
            seat(noise(rng)),
            seat(format!("_c_{}", noise(rng).repeat(9))),
        ];
        assert_eq!((children[0].recipe(), children[0].occupant(other)), (Some(Recipe::of(mode)), None));
        assert!(
            children.iter().all(|seat| seat
                .recipe()
                .is_none_or(|recipe| recipe == Recipe::SingleNode || seat.sequence().is_some()))
        );
        assert_eq!(children[0].sequence(), Some(earlier));
        rng.shuffle(&mut children);
        let occupants: Vec<Tag> =
            seat::ordered(Recipe::of(mode), &children).iter().filter_map(|seat| seat.occupant(election)).collect();
        assert_eq!(occupants, [first, second], "{children:?}");
    });
}

#[test]
fn a_template_renders_just_when_its_only_braces_are_placeholders() {
    for_all(|rng| {
        let (text, value) = (noise(rng), noise(rng));
        let literal = text.split("{name}").flat_map(|part| part.split("{ip}")).all(|part| !part.contains(['{', '}']));
        let expected = literal.then(|| text.replace("{ip}", "1.2.3.4").replace("{name}", &value));
        let member = template::Member { name: &value, namespace: "shop", ip: "1.2.3.4", node: "" };
        assert_eq!(template::participant_id(&text, member).ok(), expected, "{text:?}");
    });
}

#[test]
fn printable_text_is_bounded_harmless_and_stays_as_it_is() {
    for_all(|rng| {
        let (text, limit) = (noise(rng), rng.usize(1..30));
        let shown = printable(&text, limit);
        assert!(
            shown.chars().count() <= limit && !shown.contains(|c: char| c.is_control() || c == '\u{202E}'),
            "{text:?}"
        );
        assert_eq!(printable(&shown, limit), shown);
    });
}
