//! The HTTP endpoints of the operator and of the agent.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
    sync::Arc,
};

use anyhow::Context;
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use tokio::net::TcpListener;
use tracing::info;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub trait Vitals: Send + Sync + 'static {
    /// Whether the program can do its work, and what troubles it.
    fn readiness(&self) -> (bool, Vec<String>);
    /// In the OpenMetrics text format.
    fn metrics(&self) -> Result<String, fmt::Error>;
}

#[derive(Clone, Debug)]
pub enum Listen {
    Everywhere(u16),
    At(SocketAddr),
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(Self::Everywhere),
            None => text.parse().ok().map(Self::At),
        };
        parsed.ok_or("write IP:PORT, or :PORT for all addresses")
    }
}

impl Listen {
    /// Serves in the background. `/healthz` depends on no server: a restart cures no outage, and would end the
    /// operator's session, which holds the seats.
    pub async fn serve(&self, vitals: Arc<impl Vitals>) -> anyhow::Result<()> {
        let listener = self.bind().await.context("cannot listen on the address that --listen gives")?;
        info!(address = %listener.local_addr()?, "listening");
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readyz))
            .route("/metrics", get(metrics))
            .with_state::<()>(vitals as Arc<dyn Vitals>);
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(())
    }

    pub async fn bind(&self) -> io::Result<TcpListener> {
        match *self {
            // The first takes both families; the second is for a kernel without IPv6.
            Self::Everywhere(port) => {
                TcpListener::bind(
                    &[SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))]
                        [..],
                )
                .await
            }
            Self::At(address) => TcpListener::bind(address).await,
        }
    }
}

async fn metrics(State(vitals): State<Arc<dyn Vitals>>) -> impl IntoResponse {
    let page = vitals.metrics().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    page.map(|page| ([(header::CONTENT_TYPE, OPEN_METRICS)], page))
}

async fn readyz(State(vitals): State<Arc<dyn Vitals>>) -> (StatusCode, String) {
    let (is_ready, troubles) = vitals.readiness();
    let lines: String = troubles.iter().flat_map(|trouble| [trouble, "\n"]).collect();
    if is_ready { (StatusCode::OK, format!("ok\n{lines}")) } else { (StatusCode::SERVICE_UNAVAILABLE, lines) }
}
