//! The signals that can stop a command under `zoocrat exec`.

use strum::{Display, EnumString, VariantNames};

/// The numbers are those of Linux. An image's `STOPSIGNAL` may be a name or a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "UPPERCASE")]
pub enum StopSignal {
    Hup = 1,
    Int = 2,
    Quit = 3,
    Usr1 = 10,
    Usr2 = 12,
    #[default]
    Term = 15,
    Winch = 28,
}

impl StopSignal {
    /// Reads `INT`, `SIGINT`, `int` or `2`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().to_uppercase();
        let name = text.strip_prefix("SIG").unwrap_or(&text);
        let mut all = Self::VARIANTS.iter().filter_map(|name| name.parse::<Self>().ok());
        let found = all.find(|signal| signal.to_string() == name || name.parse() == Ok(*signal as u8));
        found.ok_or_else(|| format!("write one of {}", Self::VARIANTS.join(", ")))
    }
}
