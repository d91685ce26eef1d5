//! Connect strings, as people write them. The chart has the same rules, so that it can refuse a bad connect string
//! before it installs anything.

use std::{net::Ipv6Addr, str::FromStr};

use crate::api::ZkPath;

const DEFAULT_PORT: u16 = 2181;

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct ConnectString {
    /// The servers as `host:port`, separated by commas.
    pub servers: String,
    /// The chroot is not given to the client, but put before every path. So it is created when it is missing, and the
    /// status shows it.
    pub chroot: ZkPath,
}

impl FromStr for ConnectString {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('@') {
            return Err("a connect string must not hold credentials".to_owned());
        }
        let mut schemes = text.split(is_separator).filter_map(|word| Some(word.split_once("://")?.0));
        if let Some(scheme) = schemes.find(|scheme| *scheme != "zk") {
            return Err(format!("{scheme:?} is not a scheme for ZooKeeper; write HOST:PORT[,HOST:PORT...][/CHROOT]"));
        }
        let text = text.replace("zk://", "");
        let (servers, chroot) = text.split_once('/').unwrap_or((&text, ""));
        if chroot.contains(',') || (chroot.contains(';') && chroot.contains(':')) {
            return Err("a chroot comes once, after the last server".to_owned());
        }
        let names = chroot.trim().trim_matches('/');
        if names != names.trim() {
            return Err("the chroot has a space next to a slash at its start or its end".to_owned());
        }
        let servers = servers.split(is_separator).filter(|server| !server.is_empty());
        let servers = servers.map(server).collect::<Result<Vec<_>, _>>()?;
        if servers.is_empty() {
            return Err("the connect string names no server; write HOST:PORT[,HOST:PORT...]".to_owned());
        }
        Ok(Self {
            servers: servers.join(","),
            chroot: ZkPath::prefix(chroot).map_err(|error| format!("the chroot: {error}"))?,
        })
    }
}

impl TryFrom<String> for ConnectString {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

fn is_separator(c: char) -> bool {
    matches!(c, ',' | ';') || c.is_whitespace()
}

fn server(text: &str) -> Result<String, String> {
    if text.contains('=') {
        return Err(format!("{text:?} looks like a line of zoo.cfg; give only each server's host and client port"));
    }
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    };
    let valid = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None if host.contains(':') => {
            return Err(format!(
                "{text:?} has several ':'; give one port, and put an IPv6 address in brackets, as in [::1]:2181"
            ));
        }
        // Digits alone are a port that has come apart from its host.
        None => {
            !host.chars().all(|c| c.is_ascii_digit())
                && host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'))
        }
    };
    if !valid {
        return Err(format!("{host:?} is not a host name or an IP address"));
    }
    match port.map_or(Ok(DEFAULT_PORT), str::parse) {
        Ok(port @ 1..) => Ok(format!("{host}:{port}")),
        _ => Err(format!("the port in {text:?} is not a number from 1 to 65535")),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The chart is checked against the same cases.
    #[derive(serde::Deserialize)]
    struct Cases {
        clean: String,
        untidy: Vec<String>,
        refused: BTreeMap<String, String>,
    }

    fn cases() -> Cases {
        serde_json::from_str(include_str!("../../tests/chart/connect-strings.json")).unwrap()
    }

    #[test]
    fn untidy_forms_mean_what_the_clean_one_does() {
        let clean: ConnectString = cases().clean.parse().unwrap();
        assert_eq!((clean.servers.as_str(), clean.chroot.as_str()), ("a:2181,[::1]:2181", "/apps/x"));
        for untidy in cases().untidy {
            assert_eq!(untidy.parse().as_ref(), Ok(&clean), "{untidy:?}");
        }
    }

    #[test]
    fn a_refusal_names_the_cause() {
        for (text, error) in cases().refused {
            assert_eq!(text.parse::<ConnectString>().unwrap_err(), error);
        }
    }
}
