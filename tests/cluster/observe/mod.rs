//! Mode Observe: applications that run their own election.

mod apps;
mod basics;
mod formats;
mod ids;
mod patroni;
mod traffic;
