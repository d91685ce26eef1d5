//! Tests that span modules. They are compiled into the program's own tests, so that the crate exports nothing.

mod properties;
mod sim;
mod surface;
