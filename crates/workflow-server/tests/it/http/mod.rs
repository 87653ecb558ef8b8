mod access;
mod commands;
mod limits;
mod probes;
mod replica;
mod telemetry;
mod transport;
