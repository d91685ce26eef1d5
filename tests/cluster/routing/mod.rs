//! Services, and the connections that go through them.

mod agents;
mod followers;
mod gates;
mod hooks;
mod mariadb;
mod mosquitto;
mod networks;
mod real_clients;
mod redis;
mod resets;
mod service_kinds;
mod service_tools;
mod services;
