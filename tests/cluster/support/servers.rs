//! ZooKeeper servers of a test's own.

use std::{path::PathBuf, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::Command,
    time::timeout,
};

use super::{Daemon, JAVA_FLAGS, Link, World, eventually, free_port, lab_setting, want};

/// A server that the test may stop.
pub struct ZooKeeperServer {
    pub address: String,
    name: String,
    folder: PathBuf,
    daemon: Option<Daemon>,
}

/// Three servers whose followers reach their leader over links that the test may cut.
pub struct Quorum {
    pub servers: Vec<ZooKeeperServer>,
    /// Each link, with the indexes of the servers at its two ends.
    links: Vec<([usize; 2], Link)>,
}

impl World {
    pub async fn zookeeper(&self) -> ZooKeeperServer {
        self.zookeeper_with("").await
    }

    /// `settings` are lines for zoo.cfg.
    pub async fn zookeeper_with(&self, settings: &str) -> ZooKeeperServer {
        let mut server = self.configure_server(settings);
        server.start().await;
        server
    }

    /// Launches one server of an ensemble that `settings` describes.
    pub fn joining_zookeeper(&self, id: usize, settings: &str) -> ZooKeeperServer {
        let mut server = self.configure_server(settings);
        std::fs::write(server.folder.join("data/myid"), id.to_string()).unwrap();
        server.launch();
        server
    }

    fn configure_server(&self, settings: &str) -> ZooKeeperServer {
        let port = free_port();
        let (name, folder) =
            (format!("{}-zookeeper-{port}", self.namespace), self.folder.join(format!("zookeeper-{port}")));
        std::fs::create_dir_all(folder.join("data")).unwrap();
        let common = "tickTime=500\nmaxSessionTimeout=60000\ndataDir=data\nadmin.enableServer=false\nforceSync=no\n4lw.commands.whitelist=*";
        std::fs::write(
            folder.join("zoo.cfg"),
            format!("{common}\nclientPortAddress=127.0.0.1\nclientPort={port}\n{settings}\n"),
        )
        .unwrap();
        ZooKeeperServer { address: format!("127.0.0.1:{port}"), name, folder, daemon: None }
    }

    /// A server that is cut off goes on answering for `sync_limit` ticks of half a second.
    pub async fn quorum(&self, sync_limit: u32) -> Quorum {
        let ports = [(); 3].map(|()| (free_port(), free_port()));
        let mut quorum = Quorum { servers: Vec::new(), links: Vec::new() };
        for own in 0..3 {
            let mut settings = format!("initLimit=20\nsyncLimit={sync_limit}\n");
            for (peer, (following, voting)) in ports.into_iter().enumerate() {
                let mut address = format!("127.0.0.1:{following}");
                if peer != own {
                    let link = Link::with_attempts(&address, 30).await;
                    address.clone_from(&link.address);
                    quorum.links.push(([own, peer], link));
                }
                settings += &format!("server.{}={address}:{voting}\n", peer + 1);
            }
            quorum.servers.push(self.joining_zookeeper(own + 1, &settings));
        }
        quorum.await_whole().await;
        quorum
    }
}

impl Quorum {
    pub fn connect_string(&self) -> String {
        self.servers.iter().map(|server| server.address.as_str()).collect::<Vec<_>>().join(",")
    }

    /// Waits until all three serve, and gives the leader's index.
    pub async fn await_whole(&self) -> usize {
        eventually("all three servers serve", async || {
            let modes = futures::future::try_join_all(self.servers.iter().map(ZooKeeperServer::mode)).await?;
            want!(modes.iter().filter(|mode| *mode == "follower").count(), 2);
            modes.iter().position(|mode| mode == "leader").ok_or(format!("{modes:?}"))
        })
        .await
    }

    pub fn isolate(&self, server: Option<usize>) {
        for (ends, link) in &self.links {
            link.set_cut(server.is_some_and(|server| ends.contains(&server)));
        }
    }
}

impl ZooKeeperServer {
    pub async fn start(&mut self) {
        self.launch();
        eventually("ZooKeeper serves", async || self.mode().await).await;
    }

    fn launch(&mut self) {
        let mut java = Command::new("java");
        if self.folder.join("../jaas.conf").exists() {
            java.arg("-Djava.security.auth.login.config=../jaas.conf");
        }
        java.args(JAVA_FLAGS).args(["-cp", &lab_setting("LAB_ZOOKEEPER_JARS")]);
        java.arg("org.apache.zookeeper.server.quorum.QuorumPeerMain");
        self.daemon = Some(Daemon::start(&self.name, java.arg("zoo.cfg").current_dir(&self.folder)));
    }

    #[allow(dead_code, reason = "only the soak uses it")]
    pub fn pid(&self) -> u32 {
        self.daemon.as_ref().unwrap().pid()
    }

    /// Freezes the server. Its connections stay open, and silent.
    pub async fn pause(&self) {
        self.daemon.as_ref().unwrap().signal("STOP").await;
    }

    pub async fn kill(&mut self) {
        self.daemon.take().unwrap().end("KILL").await;
    }

    pub async fn resume(&self) {
        self.daemon.as_ref().unwrap().signal("CONT").await;
    }

    /// Restarts the server without its data, as when a bundled server's pod is replaced.
    pub async fn restart_empty(&mut self) {
        self.kill().await;
        self.wipe();
        self.start().await;
    }

    /// Deletes the server's data. The server must be stopped.
    pub fn wipe(&self) {
        std::fs::remove_dir_all(self.folder.join("data/version-2")).unwrap();
    }

    /// The server's mode: `standalone`, `leader` or `follower`.
    async fn mode(&self) -> Result<String, String> {
        self.figure("zk_server_state").await
    }

    /// One line of the command `mntr`.
    pub async fn figure(&self, name: &str) -> Result<String, String> {
        let reply = ask(&self.address, "mntr").await?;
        reply.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('\t')).map(str::to_owned).ok_or(reply)
    }
}

/// Sends one of ZooKeeper's four-letter commands.
pub async fn ask(address: &str, command: &str) -> Result<String, String> {
    let exchange = async {
        let (mut stream, mut reply) = (TcpStream::connect(address).await?, String::new());
        stream.write_all(command.as_bytes()).await?;
        stream.read_to_string(&mut reply).await.map(|_| reply)
    };
    timeout(Duration::from_secs(2), exchange).await.map_err(|_| "timed out")?.map_err(|error| error.to_string())
}
