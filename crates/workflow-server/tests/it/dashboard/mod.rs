//! The dashboard over plain HTTP. What takes a browser is in `tests/outside/dashboard`.

mod pages;
mod steering;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use crate::project::{BINARY, Project};

/// Killed when dropped.
pub(crate) struct Dashboard {
    process: Child,
    host: String,
}

impl Dashboard {
    pub(crate) fn start(project: &Project) -> Self {
        Self::start_with(project, &[])
    }

    pub(crate) fn start_with(project: &Project, flags: &[&str]) -> Self {
        let mut command = project.command(BINARY);
        let mut process =
            command.args(["dashboard", "--port", "0"]).args(flags).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, host: between(&line, "http://", "/").to_owned() }
    }

    /// The status, and the whole response.
    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let form = format!("Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}", body.len());
        let message = format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n{form}\r\n\r\n{body}");
        stream.write_all(message.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (between(&response, " ", " ").parse().unwrap(), response)
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> String {
        let (status, response) = self.send(&format!("GET {path}"), "Host: localhost", "");
        assert_eq!(status, 200, "{response}");
        response
    }

    /// What the run's form sends besides the option and the note.
    pub(crate) fn hidden_fields(&self, run: &str) -> String {
        let page = self.get(&format!("/runs/{run}"));
        let field = |name| format!("{name}={}", between(&page, &format!("name=\"{name}\" value=\""), "\""));
        ["serial", "token"].map(field).join("&")
    }

    pub(crate) fn answer(&self, run: &str, form: &str) -> (u16, String) {
        self.post(&format!("/runs/{run}/answer"), form)
    }

    /// What the form that steers the run sends, besides what the user fills in.
    pub(crate) fn permit(&self, run: &str) -> String {
        format!("permit={}", between(&self.get(&format!("/runs/{run}")), "name=\"permit\" value=\"", "\""))
    }

    pub(crate) fn steer(&self, run: &str, form: &str) -> (u16, String) {
        self.post(&format!("/runs/{run}/steer"), form)
    }

    fn post(&self, path: &str, form: &str) -> (u16, String) {
        self.send(&format!("POST {path}"), &format!("Host: {0}\r\nOrigin: http://{0}", self.host), form)
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub(crate) fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap_or_else(|| panic!("no `{start}` in {text}")).1.split(end).next().unwrap()
}
