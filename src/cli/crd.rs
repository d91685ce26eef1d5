//! `zoocrat crd`

use std::io::{self, Write};

use crate::{api, util::yaml};

pub fn print() -> anyhow::Result<()> {
    Ok(io::stdout().write_all(yaml::to_string(&api::crd())?.as_bytes())?)
}
