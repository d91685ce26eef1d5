//! Replicas, servers and links fail.

mod alerts;
mod broken_links;
mod capacity;
mod isolation;
mod outages;
mod private;
mod replicas;
mod zookeeper;
