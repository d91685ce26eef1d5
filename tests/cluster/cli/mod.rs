//! The kubectl plugin.

mod failure_details;
mod kubeconfig;
mod plugin;
