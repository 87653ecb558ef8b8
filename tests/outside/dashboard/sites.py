"""The two ways to have a dashboard: on one's own machine, and on a team's server."""

import json
import re
import socket
import ssl
import subprocess
from http.client import HTTPSConnection
from typing import Any

from replica import PATIENCE_SECONDS, Replica, until

from .agent import Agent
from .project import Project

HOLDERS = {"Ann Lee": "approver", "Bo": "approver", "wall": "viewer", "bot": "agent"}
CADDYFILE = """{{
    admin off
    auto_https off
}}
https://:{port} {{
    bind 127.0.0.1
    tls proxy.crt proxy.key
    reverse_proxy {replicas} {{
        lb_policy round_robin
    }}
}}
"""


def token_of(name: str) -> str:
    return f"token-{name.replace(' ', '-')}"


def signed_as(name: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token_of(name)}"}


class Local:
    """`workflow-server dashboard`, with agents on stdio."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.processes = [project.start("dashboard", "--port", "0")]
        assert self.processes[0].stdout
        [self.url] = re.findall(r"http://[^/]+", self.processes[0].stdout.readline())

    def agent(self, flags: tuple[str, ...] = ("--allow-commands",)) -> Agent:
        server = self.project.start("serve", *flags)
        self.processes.append(server)

        def send(message: dict[str, Any]) -> Any:
            assert server.stdin
            assert server.stdout
            print(json.dumps(message), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline()) if "id" in message else None

        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
        send({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})
        send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return Agent(send)

    def stop(self) -> None:
        while self.processes:
            with self.processes.pop() as process:
                process.kill()


class Team:
    """Two replicas on PostgreSQL, behind Caddy, which ends TLS and sends them requests in turn."""

    def __init__(self, project: Project, database: dict[str, str]) -> None:
        self.project, self.tokens = project, project.home / "tokens"
        project.variables |= database
        self.tokens.write_text("".join(f"{name} {role} {token_of(name)}\n" for name, role in HOLDERS.items()))
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
        certify += " -addext subjectAltName=IP:127.0.0.1 -keyout proxy.key -out proxy.crt"
        subprocess.run(certify.split(), cwd=project.home, check=True, capture_output=True)
        self.trust = ssl.create_default_context(cafile=project.home / "proxy.crt")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"https://127.0.0.1:{self.port}"
        self.start()

    def start(self) -> None:
        home, variables = self.project.home, self.project.variables
        flags = ["--tokens", str(self.tokens), "--allow-commands"]
        # As on two machines, they share the key but not the rest of their state.
        states = [{"WORKFLOW_SERVER_STATE_DIR": str(home / f"state-{name}")} for name in "ab"]
        self.replicas = [Replica(home, *flags, **variables | state) for state in states]
        addresses = " ".join(replica.address for replica in self.replicas)
        (home / "Caddyfile").write_text(CADDYFILE.format(port=self.port, replicas=addresses))
        with (home / "proxy.log").open("w") as log:
            self.proxy = subprocess.Popen(["caddy", "run"], cwd=home, env=variables, stderr=log)
        until(lambda: "serving initial" in (home / "proxy.log").read_text() or self.proxy.poll() is not None)
        assert self.proxy.poll() is None, (home / "proxy.log").read_text()

    def revoke(self, name: str) -> None:
        lines = self.tokens.read_text().splitlines(keepends=True)
        self.tokens.write_text("".join(line for line in lines if not line.startswith(name)))
        self.stop()
        self.start()

    def agent(self) -> Agent:
        return Agent(self.send)

    def send(self, message: dict[str, Any]) -> Any:
        headers = {
            **signed_as("bot"),
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
        }
        connection = HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS, context=self.trust)
        try:
            connection.request("POST", "/mcp", json.dumps(message), headers)
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def stop(self) -> None:
        self.proxy.kill()
        self.proxy.wait()
        for replica in self.replicas:
            replica.kill()


Site = Local | Team
