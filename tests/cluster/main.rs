//! zoocrat against real Kubernetes and real ZooKeeper. Run them with `make cluster-test`.
//!
//! Each test is a `scenario`: a namespace of its own, whose pods and Services a witness watches throughout.
//! `make test-faults` runs the tests whose names start with `slow_`, and `make test-apps` runs the tests in `apps`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is how a test fails")]

mod support;

mod cli;
mod election;
mod exec;
mod faults;
mod install;
mod observe;
mod routing;
mod trust;
