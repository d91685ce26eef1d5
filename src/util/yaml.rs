//! The YAML of the settings and of the CLI's output. `serde_yaml` is no longer maintained, and this keeps it replaceable.

use serde::{Serialize, de::DeserializeOwned};

pub use serde_yaml::Error;

pub fn to_string(value: &impl Serialize) -> Result<String, Error> {
    serde_yaml::to_string(value)
}

pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    // A typed map lets a duplicate key overwrite the first. An untyped one refuses it.
    serde_yaml::from_str::<serde_yaml::Value>(text)?;
    serde_yaml::from_str(text)
}
