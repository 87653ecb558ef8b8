mod check;
mod connect;
mod graph;
mod help;
mod init;
mod profile;
mod project;
