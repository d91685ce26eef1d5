//! Rules that a test adds to node-a's firewall.

use super::run;

/// An nftables table, which goes when this is dropped.
pub struct Firewall(String);

impl Firewall {
    /// Each rule comes with the hook and the priority of its chain.
    pub async fn new(name: &str, rules: &[(&str, &str, &str)]) -> Self {
        let chains = rules.iter().enumerate().map(|(index, (hook, priority, rule))| {
            format!("chain c{index} {{ type filter hook {hook} priority {priority}; {rule}; }}\n")
        });
        run("nft", &[&format!("table inet {name} {{ {} }}", String::from_iter(chains))]).await;
        Self(name.to_owned())
    }
}

impl Drop for Firewall {
    fn drop(&mut self) {
        assert!(std::process::Command::new("nft").args(["delete table inet", &self.0]).status().unwrap().success());
    }
}

/// Matches the packets to this address.
pub fn to(ip: &str) -> String {
    format!("{} daddr {ip}", if ip.contains(':') { "ip6" } else { "ip" })
}

/// Matches the packets from this address.
pub fn from(ip: &str) -> String {
    to(ip).replace("daddr", "saddr")
}
