mod access;
mod limits;
mod probes;
mod replica;
mod telemetry;
mod transport;
