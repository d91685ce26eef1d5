//! Connections that are kept open, from node-a's own network to Redis servers, and agents as local processes.

use std::{
    io,
    net::SocketAddr,
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpSocket, TcpStream},
    time::timeout,
};

use super::{
    Daemon, Leader, PATIENCE, Placement, Value, World, eventually, fixtures, free_port, http_get, json, read_metric,
    run, socket_address, text, want, with,
};

pub const REDIS: u16 = 6379;

/// A connection that says nothing unless it is asked to, and so learns nothing unless it is reset.
pub struct KeptConnection {
    stream: BufReader<TcpStream>,
    pub pod: String,
}

impl KeptConnection {
    pub async fn try_open(address: &str) -> io::Result<Self> {
        Self::over(TcpStream::connect(address).await?).await
    }

    async fn over(stream: TcpStream) -> io::Result<Self> {
        let mut connection = Self { stream: BufReader::new(stream), pod: String::new() };
        connection.pod = connection.ask().await?;
        Ok(connection)
    }

    pub async fn open(address: &str, pod: &str) -> Self {
        eventually(&format!("{pod} answers at {address}"), async || {
            let opened = timeout(Duration::from_secs(2), Self::try_open(address)).await.map_err(|_| "timed out")?;
            let connection = opened.map_err(|error| error.to_string())?;
            want!(connection.pod, pod);
            Ok(connection)
        })
        .await
    }

    /// Sends a Redis command, and gives the first line of the reply.
    pub async fn command(&mut self, command: &str) -> io::Result<String> {
        self.stream.write_all(format!("{command}\r\n").as_bytes()).await?;
        self.line().await
    }

    async fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.stream.read_line(&mut line).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim().to_owned()),
        }
    }

    /// The name of the pod that answers.
    pub async fn ask(&mut self) -> io::Result<String> {
        let mut line = self.command("CONFIG GET dbfilename").await?;
        for _ in 0..4 {
            line = self.line().await?;
        }
        Ok(line)
    }

    /// Waits in silence until the connection ends, and gives how.
    pub async fn end(&mut self) -> io::ErrorKind {
        self.stream.read_u8().await.unwrap_err().kind()
    }

    pub async fn await_reset(mut self) -> Instant {
        assert_eq!(timeout(PATIENCE, self.end()).await.expect("no reset came"), io::ErrorKind::ConnectionReset);
        Instant::now()
    }

    /// Waits for the reset, and at once connects again from the same port, as a client with many connections may.
    pub async fn reconnect_from_same_port(self) -> io::Result<Self> {
        let (client, server) = self.ends();
        self.await_reset().await;
        Self::open_from(client, server).await
    }

    pub async fn open_from(client: SocketAddr, server: SocketAddr) -> io::Result<Self> {
        let socket = if client.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(client)?;
        Self::over(socket.connect(server).await?).await
    }

    /// The addresses of the client and of the server.
    pub fn ends(&self) -> (SocketAddr, SocketAddr) {
        (self.stream.get_ref().local_addr().unwrap(), self.stream.get_ref().peer_addr().unwrap())
    }

    /// Closes the connection with a reset, which frees its port at once.
    pub fn abort(self) {
        self.stream.get_ref().set_zero_linger().unwrap();
    }

    /// The id of the connection's entry in conntrack. An entry that was deleted may come back by itself, but with
    /// another id.
    pub async fn entry(&self) -> Option<String> {
        let (client, server) = self.ends();
        entry_between(client, server).await
    }
}

pub async fn entry_between(client: SocketAddr, server: SocketAddr) -> Option<String> {
    entry(&format!("--sport {} --dport {} --dst {}", client.port(), server.port(), server.ip())).await
}

/// The id of the first TCP entry on node-a that matches these options of `conntrack`.
pub async fn entry(filter: &str) -> Option<String> {
    let args = ["--dump", "--output=id", "--proto=tcp"].into_iter().chain(filter.split(' '));
    let listed = run("conntrack", &Vec::from_iter(args)).await;
    listed.split_whitespace().find_map(|field| field.strip_prefix("id=")).map(str::to_owned)
}

/// Connections that nobody may touch.
#[derive(Default)]
pub struct Bystanders(Vec<(KeptConnection, Option<String>)>);

impl Bystanders {
    pub async fn add(&mut self, address: &str, pod: &str) {
        let connection = KeptConnection::open(address, pod).await;
        let entry = connection.entry().await;
        assert!(entry.is_some(), "the connection to {address} is not tracked");
        self.0.push((connection, entry));
    }

    pub async fn assert_untouched(&mut self) {
        for (connection, entry) in &mut self.0 {
            assert_eq!(connection.entry().await, *entry, "the entry of a connection to {} has changed", connection.pod);
            assert_eq!(connection.ask().await.unwrap(), connection.pod);
        }
    }
}

pub struct Agent {
    pub daemon: Daemon,
    pub address: String,
}

impl Agent {
    /// The sum of a metric's series. The agent must be on node-a.
    pub async fn metric(&self, name: &str) -> usize {
        read_metric(&self.address, &format!("zoocrat_agent_{name}"), &[]).await
    }

    pub async fn await_metric(&self, name: &str, value: usize) {
        eventually(&format!("{name} is {value}"), async || {
            want!(self.metric(name).await, value);
            Ok(())
        })
        .await;
    }

    pub async fn readiness(&self) -> Result<String, String> {
        http_get(&self.address, "/readyz").await
    }
}

/// The web server of [`fixtures::template`], beside a Redis that knows the pod's name.
pub fn redis_template() -> Value {
    let mut template = fixtures::template(0);
    let redis = json!({
        "name": "redis",
        "image": "redis:7.4",
        "command": ["redis-server", "--protected-mode", "no", "--save", "", "--dbfilename", "$(POD)", "--tcp-backlog", "4096"],
        "env": template["spec"]["containers"][0]["env"],
    });
    template["spec"]["containers"].as_array_mut().unwrap().push(redis);
    template
}

pub fn redis_pod(name: &str, node: &str) -> Value {
    let patch = json!({"metadata": {"labels": {"name": name}}, "spec": {"nodeName": node}});
    with(fixtures::pod(name, redis_template()), patch)
}

/// The ports for a Service whose pods come from [`redis_pod`].
pub fn redis_ports() -> Value {
    json!([{"name": "http", "port": 80, "targetPort": 8080}, {"name": "redis", "port": REDIS}])
}

impl World {
    /// Creates the pods web-0, web-1 and so on, on these nodes and queued in that order, in an election that asks for
    /// resets.
    pub async fn elect_redis(&self, nodes: &[&str], spec: Value) -> Leader {
        let names: Vec<String> = (0..nodes.len()).map(|index| format!("web-{index}")).collect();
        for (name, node) in names.iter().zip(nodes) {
            self.apply(&redis_pod(name, node)).await;
        }
        self.await_ready(&names).await;
        let base = json!({"staleConnections": "Reset", "service": {"ports": redis_ports()}});
        self.apply(&fixtures::election("web", with(base, spec))).await;
        self.await_queue("web", &names).await;
        self.await_leader("web", "web-0").await
    }

    pub async fn redis_address(&self, service: &str) -> String {
        socket_address(&text(&self.get(&format!("services/{service}")).await["spec"]["clusterIP"]), REDIS)
    }

    /// Starts an agent on node-a, for this namespace. Returns once it is ready.
    pub async fn agent(&self) -> Agent {
        self.agent_with(Placement::default(), &[]).await
    }

    pub async fn agent_with(&self, placement: Placement<'_>, flags: &[&str]) -> Agent {
        let agent = self.place_agent(placement, flags);
        eventually("the agent is ready", async || agent.readiness().await).await;
        agent
    }

    pub fn place_agent(&self, placement: Placement<'_>, flags: &[&str]) -> Agent {
        let port = free_port();
        let (name, address) = (format!("agent-{port}"), format!("127.0.0.1:{port}"));
        let mut command = self.zoocrat_on(&name, placement);
        command.args(["agent", "--listen", &address, "--watch-namespace", &self.namespace]).args(flags);
        Agent { daemon: Daemon::start(&format!("{}-{name}", self.namespace), &mut command), address }
    }
}
