//! Listeners that a test can script.
//!
//! Each pod passes connections to its port 9090 on to a server in the test. So events travel to the pods' real
//! addresses, and one log has the events of all pods in the order in which they came. A probe or a check of
//! that port is heard as an event too, named by its path.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use super::{Value, World, eventually, fixtures, free_port, json, lab_address, text};

pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
pub const ERROR: &str = "HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n";

#[derive(Clone, Debug)]
pub enum Reaction {
    With(String),
    /// Sends this, and then keeps the connection open until the script says otherwise.
    Hold(&'static str),
    /// A 200 with a body that has no end.
    Flood,
}

#[derive(Clone, Debug)]
pub struct Heard {
    pub pod: String,
    pub head: String,
    pub body: Value,
    pub raw_body: String,
    pub at: Instant,
    /// The operator closed the connection before the reply was complete.
    pub hung_up: bool,
}

type Script = Arc<dyn Fn(&str, &str) -> Reaction + Send + Sync>;

pub struct ScriptedListener {
    log: Arc<Mutex<Vec<Heard>>>,
    script: watch::Sender<Script>,
    tasks: Mutex<JoinSet<()>>,
}

impl Reaction {
    pub fn with(reply: &str) -> Self {
        Self::With(reply.to_owned())
    }

    pub fn body(text: impl ToString) -> Self {
        let text = text.to_string();
        Self::With(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{text}", text.len()))
    }
}

impl World {
    /// Starts ready pods named web-0, web-1 and so on, whose listeners answer 200.
    pub async fn listening_pods(&self, count: usize) -> ScriptedListener {
        let listener = ScriptedListener {
            log: Arc::default(),
            script: watch::Sender::new(Arc::new(|_, _| Reaction::with(OK))),
            tasks: Mutex::default(),
        };
        let names: Vec<String> = (0..count).map(|index| format!("web-{index}")).collect();
        for name in &names {
            self.apply(&listener.pod(name).await).await;
        }
        self.await_ready(&names).await;
        listener
    }
}

async fn serve(
    pod: String,
    stream: TcpStream,
    log: Arc<Mutex<Vec<Heard>>>,
    mut scripts: watch::Receiver<Script>,
) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
    let mut raw_body = String::new();
    let body = match (head.strip_prefix("GET "), length) {
        (Some(request), _) => json!({"event": request.split(' ').next()}),
        (None, None) => return Ok(()),
        (None, Some(length)) => {
            (&mut stream).take(length.parse().unwrap()).read_to_string(&mut raw_body).await?;
            serde_json::from_str(&raw_body)?
        }
    };
    let heard = Heard { pod, head, body, raw_body, at: Instant::now(), hung_up: false };
    let index = {
        let mut log = log.lock().unwrap();
        log.push(heard.clone());
        log.len() - 1
    };
    let mut started = false;
    loop {
        let answer = scripts.borrow_and_update()(&heard.pod, &text(&heard.body["event"]));
        match answer {
            Reaction::With(reply) => return stream.write_all(reply.as_bytes()).await,
            Reaction::Hold(_) if started => {}
            Reaction::Hold(start) => stream.write_all(start.as_bytes()).await?,
            Reaction::Flood => {
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                for _ in 0..1 << 16 {
                    stream.write_all(&[b'x'; 1 << 14]).await?;
                }
                panic!("the operator has read a gigabyte");
            }
        }
        started = true;
        tokio::select! {
            _ = stream.read_u8() => break,
            changed = scripts.changed() => if changed.is_err() { break },
        }
    }
    log.lock().unwrap()[index].hung_up = true;
    Ok(())
}

impl ScriptedListener {
    pub async fn pod(&self, name: &str) -> Value {
        let port = free_port();
        let socket = TcpListener::bind((lab_address(), port)).await.unwrap();
        let (owner, log, scripts) = (name.to_owned(), self.log.clone(), self.script.subscribe());
        self.tasks.lock().unwrap().spawn(async move {
            let mut calls = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                calls.spawn(serve(owner.clone(), stream, log.clone(), scripts.clone()));
            }
        });
        let mut pod = fixtures::pod(name, json!({}));
        let container = &mut pod["spec"]["containers"][0];
        let serve_pages = text(&container["command"][2]);
        container["command"][2] = json!(format!("nc -ll -p 9090 -e /bin/nc {} {port} & {serve_pages}", lab_address()));
        container["readinessProbe"] = json!({"tcpSocket": {"port": 9090}, "periodSeconds": 1, "failureThreshold": 30});
        container["ports"].as_array_mut().unwrap().push(json!({"name": "events", "containerPort": 9090}));
        pod
    }

    /// From now on, and for calls that are held, the answer depends on the pod's name and the event.
    pub fn answer(&self, script: impl Fn(&str, &str) -> Reaction + Send + Sync + 'static) {
        self.script.send_replace(Arc::new(script));
    }

    /// Holds the calls of this event open, and answers the others.
    pub fn hold(&self, held: &'static str) {
        self.answer(move |_, event| if event == held { Reaction::Hold("") } else { Reaction::with(OK) });
    }

    /// Sets what web-0, web-1 and so on answer at this path: a body, or `fail` or `hang`. Events get 200.
    pub fn answer_at(&self, path: &'static str, bodies: &[&'static str]) {
        let bodies = bodies.to_vec();
        self.answer(move |pod, event| match bodies[pod["web-".len()..].parse::<usize>().unwrap()] {
            _ if event != path => Reaction::with(OK),
            "fail" => Reaction::with(ERROR),
            "hang" => Reaction::Hold(""),
            body => Reaction::body(body),
        });
    }

    pub fn answer_all(&self) {
        self.answer(|_, _| Reaction::with(OK));
    }

    pub fn heard(&self, event: &str) -> Vec<Heard> {
        self.log.lock().unwrap().iter().filter(|heard| heard.body["event"] == event).cloned().collect()
    }

    /// All events but `stateChanged`, as `pod event reason`.
    pub fn story(&self) -> Vec<String> {
        let log = self.log.lock().unwrap();
        let told = log.iter().filter(|heard| heard.body["event"] != "stateChanged" && !heard.head.starts_with("GET"));
        told.map(|heard| format!("{} {} {}", heard.pod, text(&heard.body["event"]), text(&heard.body["reason"])))
            .collect()
    }

    /// Waits for a call of this event, to this pod, that `matches`.
    pub async fn await_call(&self, pod: &str, event: &str, matches: impl Fn(&Heard) -> bool) -> Heard {
        eventually(&format!("{pod} hears {event}"), async || {
            let heard = self.heard(event);
            heard.iter().find(|heard| heard.pod == pod && matches(heard)).cloned().ok_or(format!("{heard:?}"))
        })
        .await
    }

    pub async fn await_count(&self, event: &str, count: usize) -> Vec<Heard> {
        eventually(&format!("{event} has come {count} times"), async || {
            Some(self.heard(event)).filter(|heard| heard.len() >= count).ok_or(format!("{:?}", self.story()))
        })
        .await
    }
}
