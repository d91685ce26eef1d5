//! Asks a node's agent whether it can work.

use std::{net::SocketAddr, time::Duration};

use hyper::{HeaderMap, Method};

use super::{
    connection::{connect, refused, within},
    http,
    metered::{MAX_REPLY, Metered},
};
use crate::{api::AgentReport, election::Fault};

const TIMEOUT: Duration = Duration::from_secs(1);
const MAX_BODY: usize = 1024;

pub async fn ask_agent(address: SocketAddr) -> Result<AgentReport, Fault> {
    within(TIMEOUT, async {
        let request = http::request(Method::GET, address, "/report", &HeaderMap::new(), &[])?;
        let mut reply = http::send(Metered::new(connect(address).await?, MAX_REPLY), address.port(), request).await?;
        reply.read(MAX_BODY).await?;
        serde_json::from_slice(&reply.start).map_err(refused)
    })
    .await
}
