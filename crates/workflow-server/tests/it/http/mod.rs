mod access;
mod commands;
mod limits;
mod locks;
mod probes;
mod replica;
mod telemetry;
mod transport;
