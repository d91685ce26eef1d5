//! Commands under `zoocrat exec`.

mod celery;
mod commands;
mod grant_faults;
mod jobs;
mod releases;
mod stopping;
