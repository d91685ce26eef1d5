//! One session for each ensemble, the proof that the session is alive, and the seats that the session holds.

mod access;
mod capacity;
mod connect_string;
mod credentials;
mod ensemble;
mod errors;
mod handshake;
mod keeper;
mod opener;
mod paths;
mod seats;
mod session;
mod state;
pub mod timing;
mod tokens;

pub use access::Access;
pub use connect_string::ConnectString;
pub use credentials::{AclPolicy, Auth, GeneratedPassword, Tls};
pub use ensemble::{Ensemble, is_reachable};
pub use seats::Seats;
pub use tokens::Tokens;
