//! Replicas, servers and links fail.

mod alerts;
mod broken_links;
mod capacity;
mod isolation;
mod listeners;
mod outages;
mod private;
mod problems;
mod replicas;
mod silence;
mod three_nodes;
mod work;
mod zookeeper;
