"""Starts `fletch serve` on loopback, and asks it over HTTP."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from fletch_cli import FLETCH

TOKEN, READ_TOKEN = "token-of-the-writer", "token-of-the-reader"
ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE range % 7 = 9"


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        assert self.status >= 400, self.body[:200]
        return self.json()["error"]


class Server:
    def __init__(self, process, log_file, lines):
        self.process, self.log_file, self.announcement = process, log_file, "".join(lines)
        addresses = dict(re.split(r"\s{2,}", line.strip()) for line in lines)
        self.url, self.flight_url, self.console_url = map(addresses.get, ("HTTP", "Flight SQL", "Console"))
        self.port = urlsplit(self.url).port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def send(self, connection, method, path, body=None, *, token=TOKEN, headers=None, **parameters):
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        body = body.encode() if isinstance(body, str) else body
        connection.request(method, path + (f"?{urlencode(parameters)}" if parameters else ""), body, headers)
        return connection

    def request(self, *args, **options):
        with contextlib.closing(self.connect()) as connection:
            response = self.send(connection, *args, **options).getresponse()
            return Reply(response.status, response.headers, response.read())

    def query(self, sql, **options):
        return self.request("POST", "/query", sql, **options)

    def rows(self, sql, **options):
        reply = self.query(sql, format="jsonl", **options)
        assert reply.status in (200, 204), reply.body
        return [tuple(json.loads(line).values()) for line in reply.body.splitlines()]

    def queries(self, **options):
        return self.request("GET", "/queries", **options).json()["queries"]

    def metric(self, name):
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), 0)

    def log(self):
        return os.pread(self.log_file.fileno(), 1 << 26, 0).decode()


@contextlib.contextmanager
def serve(*options, flight=False, env=None, cwd=None, program=FLETCH):
    """A server that must end well on SIGTERM, unless the test has killed it. A variable that is None is unset."""
    command = [program, "serve", "--http=127.0.0.1:0", f"--flight={'127.0.0.1:0' if flight else 'off'}"]
    env = os.environ | {"FLETCH_TOKEN": TOKEN, "FLETCH_READ_TOKEN": READ_TOKEN} | (env or {})
    env = {name: value for name, value in env.items() if value is not None}
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [*command, *options], env=env, cwd=cwd, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        try:
            lines = []
            while not lines or not lines[-1].startswith("Console"):
                lines.append(process.stdout.readline())
                assert lines[-1], os.pread(log.fileno(), 4096, 0)
            server = Server(process, log, lines)
            yield server
            process.terminate()
            assert process.wait(60) in (0, -9), server.log()[-4000:]
        finally:
            process.kill()
