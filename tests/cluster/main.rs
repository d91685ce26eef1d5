//! zoocrat against real Kubernetes and real ZooKeeper. Run them with `make cluster-test`.
//!
//! Each test is a `scenario`: a namespace of its own, whose pods and Services a witness watches throughout.
//! Those whose names start with `slow_` are left to `make test-faults`, and those in `apps` to `make test-apps`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a test fails")]

mod support;

mod agents;
mod apps;
mod bundled;
mod capacity;
mod checks;
mod cli;
mod commands;
mod contained;
mod curator;
mod examples;
mod explanations;
mod followers;
mod giving_way;
mod grant_faults;
mod install;
mod kubeconfig;
mod latch;
mod listeners;
mod manual;
mod monitoring;
mod observe;
mod observed_formats;
mod observed_ids;
mod observed_traffic;
mod old_leaders;
mod outages;
mod patroni;
mod pauses;
mod preferences;
mod private;
mod probe_kinds;
mod probes;
mod readiness;
mod real_clients;
mod redis;
mod removal;
mod replicas;
mod resets;
mod rollouts;
mod schedules;
mod security;
mod selector;
mod service_kinds;
mod service_tools;
mod services;
mod shared_paths;
mod step_down;
mod tenants;
mod tokens;
mod truthful;
mod upgrades;
mod validation;
mod zookeeper_faults;
