//! Commands under `zoocrat exec`.

mod commands;
mod grant_faults;
