//! Programs that a test runs.

use std::{
    fs::File,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    time::timeout,
};

/// These flags make a JVM small, and quick to start.
pub const JAVA_FLAGS: [&str; 4] = ["-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];

pub fn lab_folder() -> PathBuf {
    std::env::var_os("ZOOCRAT_LAB").expect("these tests need the lab; run them with `make cluster-test`").into()
}

/// One of the variables that describe the lab, such as `LAB_IP`.
pub fn lab_setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("the lab has not set {name}"))
}

/// The address at which pods reach the test.
pub fn lab_address() -> IpAddr {
    lab_setting("LAB_ADDRESS").parse().unwrap()
}

/// `ip:port`, with brackets for IPv6.
pub fn socket_address(ip: &str, port: u16) -> String {
    SocketAddr::new(ip.parse().unwrap(), port).to_string()
}

/// An unused port. Only the tests use the lab's network namespace, and the kernel hands out only higher ports.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Runs a program to its end. Gives its output. If the program fails, gives its error output and then its output.
pub async fn try_run(program: &str, args: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = timeout(Duration::from_secs(300), child.wait_with_output()).await;
    let output = output.unwrap_or_else(|_| panic!("{program} {args:?} hangs")).unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text([output.stderr, output.stdout].concat())) }
}

pub async fn run(program: &str, args: &[&str]) -> String {
    try_run(program, args, "").await.unwrap_or_else(|error| panic!("{program} {args:?} failed: {error}"))
}

/// A program in the background. Dropping it kills it.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(name: &str, command: &mut Command) -> Self {
        let log = lab_folder().join(format!("log/{name}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        let child =
            command.stdout(file.try_clone().unwrap()).stderr(file).stdin(Stdio::null()).kill_on_drop(true).spawn();
        Self { child: child.unwrap(), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub async fn signal(&self, signal: &str) {
        run("kill", &["-s", signal, &self.pid().to_string()]).await;
    }

    pub async fn end(&mut self, signal: &str) -> ExitStatus {
        self.signal(signal).await;
        timeout(Duration::from_secs(60), self.child.wait()).await.expect("the program does not exit").unwrap()
    }

    /// The resident memory in KiB, the threads and the open files.
    pub fn footprint(&self) -> [usize; 3] {
        let process = format!("/proc/{}", self.pid());
        let status = std::fs::read_to_string(format!("{process}/status")).unwrap();
        let field = |name| {
            status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok()).unwrap()
        };
        [field("RssAnon:"), field("Threads:"), std::fs::read_dir(format!("{process}/fd")).unwrap().count()]
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }
}

/// The most memory that the process has ever had resident.
pub fn peak_megabytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1000
}
