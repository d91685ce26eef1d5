//! Requests across a handover, as an SVG image: one panel for each trace, and one bar for each slice of time.

use crate::load::{Fate, Trace};

const FROM_MS: i32 = -120;
const TO_MS: i32 = 1200;
const SLICE_MS: i32 = 20;
const LEFT: i32 = 50;
const BAR: i32 = 10;
const PANEL: i32 = 110;
const PER_REQUEST: i32 = 10;
/// Colour-blind readers can tell these colours apart.
const FATES: [(Fate, &str, &str); 3] = [
    (Fate::OldLeader, "#9db4c8", "answered by the old leader"),
    (Fate::NewLeader, "#0072b2", "answered by the new leader"),
    (Fate::Refused, "#d55e00", "refused"),
];

fn x(milliseconds: i32) -> i32 {
    LEFT + (milliseconds - FROM_MS) * BAR / SLICE_MS
}

fn text(x: i32, y: i32, style: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{y}"{style}>{words}</text>"#)
}

fn rectangle(x: i32, y: i32, width: i32, height: i32, colour: &str) -> String {
    format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>"#)
}

pub fn render(traces: &[(String, Trace)]) -> String {
    let (mut shapes, mut base) = (Vec::new(), 30);
    for (left, (_, colour, meaning)) in (LEFT..).step_by(220).zip(FATES) {
        shapes.extend([rectangle(left, 12, 12, 12, colour), text(left + 18, 23, "", meaning)]);
    }
    for (name, trace) in traces {
        base += PANEL;
        shapes.extend(panel(name, trace, base));
    }
    let centred = r#" text-anchor="middle""#;
    for tick in (0..TO_MS).step_by(200) {
        shapes.extend([rectangle(x(tick), base, 1, 5, "#444"), text(x(tick), base + 20, centred, &tick.to_string())]);
    }
    let caption =
        format!("Milliseconds after the handover is asked for. A bar counts the requests that ended in {SLICE_MS} ms.");
    shapes.push(text(x((FROM_MS + TO_MS) / 2), base + 42, centred, &caption));

    let (width, height) = (x(TO_MS) + 20, base + 56);
    let style = r##"font-family="sans-serif" font-size="13" fill="#222""##;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" {style}>\n{}\n{}\n</svg>\n",
        rectangle(0, 0, width, height, "#fff"),
        shapes.join("\n"),
    )
}

fn panel(name: &str, trace: &Trace, base: i32) -> Vec<String> {
    let refused = trace.iter().filter(|(_, fate)| *fate == Fate::Refused).count();
    let (moved, _) = trace.iter().find(|(_, fate)| *fate == Fate::NewLeader).unwrap();
    let title = format!("{name}: moved after {:.0} ms, {refused} refused", moved * 1e3);
    let mut shapes = vec![text(LEFT, base - PANEL + 24, r#" font-weight="bold""#, &title)];
    for count in [0, 5] {
        let level = base - count * PER_REQUEST;
        shapes.push(rectangle(LEFT, level, x(TO_MS) - LEFT, 1, "#bbb"));
        shapes.push(text(LEFT - 8, level + 4, r#" text-anchor="end""#, &count.to_string()));
    }
    for from in (FROM_MS..TO_MS).step_by(SLICE_MS as usize) {
        let (slice, mut top) = (f64::from(from)..f64::from(from + SLICE_MS), base);
        for (fate, colour, _) in FATES {
            let count = trace.iter().filter(|(at, it)| *it == fate && slice.contains(&(at * 1e3))).count();
            let height = count as i32 * PER_REQUEST;
            top -= height;
            shapes.extend((count > 0).then(|| rectangle(x(from), top, BAR - 1, height, colour)));
        }
    }
    shapes
}
