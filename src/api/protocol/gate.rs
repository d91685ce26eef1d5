//! The value of the flag `--gate`. The operator finds a pod's gates by reading that flag in the pod's spec.

use std::{fmt, num::NonZeroU16, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GatePorts {
    pub listen: u16,
    pub server: u16,
}

impl FromStr for GatePorts {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = |text: &str| text.trim().parse().ok().map(NonZeroU16::get);
        match text.split_once(':').and_then(|(listen, server)| port(listen).zip(port(server))) {
            Some((listen, server)) if listen == server => Err("the gate needs a port of its own, as in 16379:6379"),
            Some((listen, server)) => Ok(Self { listen, server }),
            None => Err("write LISTEN_PORT:SERVER_PORT, each from 1 to 65535, as in 16379:6379"),
        }
    }
}

impl fmt::Display for GatePorts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.listen, self.server)
    }
}
