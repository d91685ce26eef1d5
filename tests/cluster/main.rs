//! zoocrat against real Kubernetes and real ZooKeeper. Run them with `make cluster-test`.
//!
//! Each test is a `scenario`: a namespace of its own, whose pods and Services a witness watches throughout.
//! Those whose names start with `slow_` are left to `make test-faults`, and those in `apps` to `make test-apps`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a test fails")]

mod support;

mod cli;
mod election;
mod exec;
mod faults;
mod install;
mod observe;
mod routing;
