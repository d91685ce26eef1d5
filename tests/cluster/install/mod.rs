//! The chart, the manifests, upgrades and settings.

mod bundled;
mod chart;
pub mod examples;
mod format_1;
mod format_2;
mod manual;
mod monitoring;
mod newer_zookeeper;
mod security;
mod tenants;
mod upgrades;
mod validation;
