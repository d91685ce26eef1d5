//! The host in an id, and the names that a pod goes by.

use std::net::IpAddr;

use crate::election::model::Pod;

#[derive(Debug, PartialEq)]
pub enum Host {
    Address(IpAddr),
    Name(String),
}

/// What the id may name. An IPv6 address without brackets can be read with a port and without.
pub fn hosts(id: &str) -> Vec<Host> {
    let id = id.trim();
    let authority = id.split_once("://").map_or(id, |(_, rest)| rest).split('/').next().unwrap_or_default();
    let without_port = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map(|(host, _)| host);
    let host = |text: &str| {
        let text = text.trim_start_matches('[').trim_end_matches(']');
        match text.split_once('%').map_or(text, |(address, _zone)| address).parse::<IpAddr>() {
            Ok(address) => Some(Host::Address(address.to_canonical())),
            Err(_) => (!text.is_empty() && !text.contains(':'))
                .then(|| Host::Name(text.trim_end_matches('.').to_ascii_lowercase())),
        }
    };
    [authority].into_iter().chain(without_port).filter_map(host).collect()
}

impl Host {
    pub fn names(&self, pod: &Pod, namespace: &str) -> bool {
        let name = match self {
            Self::Address(address) => return pod.addresses().any(|own| own == *address),
            Self::Name(name) if *name == pod.name => return true,
            Self::Name(name) => name,
        };
        let labels: Vec<&str> = name.split('.').collect();
        let by_hostname = |first: &str| first == pod.hostname.as_ref().unwrap_or(&pod.name);
        let by_address = |first: &str| pod.addresses().any(|own| own.to_string().replace(['.', ':'], "-") == first);
        match labels[..] {
            [first] => by_hostname(first),
            [first, subdomain] => by_hostname(first) && pod.subdomain.as_deref() == Some(subdomain),
            [first, of, "pod", ..] if by_address(first) => of == namespace,
            [first, service, of] | [first, service, of, "svc", ..] => {
                of == namespace
                    && (by_address(first)
                        || (by_hostname(first) && pod.subdomain.as_deref().is_none_or(|own| own == service)))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(id: &str) -> bool {
        let pod = Pod {
            name: "nifi-0".into(),
            subdomain: Some("nifi".into()),
            ip: "10.0.0.7".parse().ok(),
            second_ip: "fd00::7".parse().ok(),
            ..Pod::default()
        };
        hosts(id).iter().any(|host| host.names(&pod, "data"))
    }

    #[test]
    fn an_id_names_a_pod_by_address_name_or_dns_name_with_or_without_scheme_and_port() {
        let v4_and_names = [
            "10.0.0.7",
            "nifi-0",
            "NIFI-0",
            "nifi-0.nifi",
            "nifi-0.nifi.data",
            "nifi-0.nifi.data.svc",
            "nifi-0.nifi.data.svc.cluster.local.",
            "10-0-0-7.data.pod.cluster.local",
            "10-0-0-7.any.data.svc.cluster.local",
            "fd00--7.data.pod.cluster.local",
        ];
        for host in
            v4_and_names.into_iter().chain(["[fd00::7]", "fd00::7", "fd00:0:0:0:0:0:0:7%eth0", "[::ffff:10.0.0.7]"])
        {
            for id in
                [host.to_owned(), format!("{host}:8081"), format!("https://{host}:8081/status"), format!("{host}\n")]
            {
                assert!(matches(&id), "{id}");
            }
        }
    }

    #[test]
    fn a_near_miss_names_no_pod() {
        for id in [
            "",
            "10.0.0.70",
            "nifi-01",
            "nifi-0.other",
            "nifi-0.nifi.other.svc.cluster.local",
            "nifi-0.other.data.svc",
            "nifi-0.example.com",
            "10-0-0-7.other.pod.cluster.local",
            "http://other/nifi-0",
            "fd00::70",
            "[fd00::7:8081]",
            "nifi-0:http",
        ] {
            assert!(!matches(id), "{id}");
        }
    }
}
