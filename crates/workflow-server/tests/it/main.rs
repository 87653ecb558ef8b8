mod check;
mod connect;
mod connected;
mod graph;
mod help;
mod init;
mod profile;
mod project;
