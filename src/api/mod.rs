//! The `LeaderElection` resource, its validation, and the keys that zoocrat writes on other objects.

pub mod answer;
mod bulletin;
mod candidates;
mod crd;
mod end_reason;
mod ids;
pub mod keys;
mod labels;
mod notice;
mod path;
mod pause;
mod probe;
mod reason;
mod schema;
mod selector;
mod spec;
mod status;
pub mod template;
pub mod text;
mod when_disconnected;
pub mod yaml;

pub use bulletin::{Bulletin, Links};
pub use candidates::Preference;
pub use crd::crd;
pub use end_reason::{Cause, EndReason};
pub use ids::{Token, Uid, Version};
pub use labels::Labels;
pub use notice::{Event, Notice, NoticeLeader};
pub use path::ZkPath;
pub use pause::Pause;
pub use probe::{Grpc, Handler, HttpGet, Probe, Scheme};
pub use reason::Reason;
pub use selector::LabelSelector;
pub use spec::*;
pub use status::*;
pub use when_disconnected::WhenDisconnected;
