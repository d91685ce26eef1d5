//! A real Curator client, driven through `tests/curator/Contender.java`.

use std::{process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::OnceCell,
    time::timeout,
};

use super::{JAVA_FLAGS, PATIENCE, SHARED_ZOOKEEPER, World, eventually, lab_address, lab_folder, run, text, want};

const CLASSPATH: &str = include_str!("../../curator/classpath");

pub struct Java {
    _child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    /// Every `isLeader` and `notLeader` read so far.
    events: Vec<String>,
}

pub async fn contender_classpath() -> String {
    static CLASSES: OnceCell<String> = OnceCell::const_new();
    let compile = async || {
        let classes = lab_folder().join("classes").display().to_string();
        run("javac", &["-cp", CLASSPATH.trim(), "-d", &classes, "tests/curator/Contender.java"]).await;
        classes
    };
    format!("{}:{}", CLASSES.get_or_init(compile).await, CLASSPATH.trim())
}

impl World {
    /// Starts a Curator client. `recipe` is `latch` or `selector`. It uses the ZooKeeper namespace that the operator's
    /// settings give.
    pub async fn java(&self, recipe: &str, path: &str, id: &str) -> Java {
        self.java_on(SHARED_ZOOKEEPER, recipe, path, id).await
    }

    pub async fn java_on(&self, servers: &str, recipe: &str, path: &str, id: &str) -> Java {
        self.start_java(Command::new("java"), servers, [recipe, path, id]).await
    }

    /// A latch that finds its servers as a pod in the namespace `home` does, through cluster DNS.
    pub async fn java_in(&self, home: &str, servers: &str, path: &str, id: &str, flags: &[&str]) -> Java {
        let (file, dns) = (self.folder.join(format!("{id}.resolv.conf")), lab_address());
        let search = format!("{home}.svc.cluster.local svc.cluster.local cluster.local");
        std::fs::write(&file, format!("nameserver {dns}\nsearch {search}\noptions ndots:5\n")).unwrap();
        let mut java = Command::new("unshare");
        java.args(["--mount", "sh", "-c", r#"mount --bind "$0" /etc/resolv.conf && exec java "$@""#])
            .arg(file)
            .args(flags);
        self.start_java(java, servers, ["latch", path, id]).await
    }

    async fn start_java(&self, mut java: Command, servers: &str, [recipe, path, id]: [&str; 3]) -> Java {
        let classpath = contender_classpath().await;
        java.args(JAVA_FLAGS).args(["-cp", &classpath, "Contender", servers, &self.namespace, recipe, path, id]);
        let mut child =
            java.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        Java { _child: child, input, output, events: Vec::new() }
    }

    /// Starts a latch that joins the election `web`, and waits until the queue is `queue`.
    pub async fn java_joins(&self, queue: &[&str]) -> Java {
        let mut java = self.java("latch", "/web", "java").await;
        java.send("join").await;
        self.await_agreement(&mut java, queue).await;
        java
    }

    /// Waits until `getParticipants()`, `getLeader()` and the election's status all give this queue.
    pub async fn await_agreement(&self, java: &mut Java, ids: &[&str]) {
        self.await_queue("web", ids).await;
        eventually("Curator agrees with the status", async || {
            let leader = text(&self.election("web").await["status"]["leader"]["id"]);
            want!(java.list().await, format!("{leader} {}", ids.join(",")));
            want!(leader, ids[0]);
            Ok(())
        })
        .await;
    }
}

impl Java {
    pub async fn send(&mut self, command: &str) {
        self.input.write_all(format!("{command}\n").as_bytes()).await.unwrap();
    }

    /// Gives the next line if it answers `list`.
    async fn read(&mut self, limit: Duration) -> Option<String> {
        let line = timeout(limit, self.output.next_line()).await.expect("Java says nothing");
        let line = line.unwrap().expect("Java has exited");
        let listing = line.strip_prefix("list ").map(str::to_owned);
        self.events.extend(listing.is_none().then_some(line));
        listing
    }

    /// The leader's id, a space, and all ids with commas between.
    pub async fn list(&mut self) -> String {
        self.send("list").await;
        loop {
            if let Some(listing) = self.read(PATIENCE).await {
                return listing;
            }
        }
    }

    pub async fn events(&mut self) -> Vec<String> {
        self.list().await;
        self.events.clone()
    }

    /// Returns as soon as Java says it leads.
    pub async fn await_leading(&mut self) {
        self.await_leading_within(PATIENCE).await;
    }

    pub async fn await_leading_within(&mut self, limit: Duration) {
        while self.events.last().is_none_or(|event| event != "isLeader") {
            self.read(limit).await;
        }
    }

    pub async fn await_following(&mut self) {
        while self.events.last().is_some_and(|event| event == "isLeader") {
            self.read(PATIENCE).await;
        }
    }
}
