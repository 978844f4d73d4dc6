"""A mock of Docker's HTTP API on a unix socket, with as much of it as the real launcher uses.

Its containers are those of a stage's stand-in engine, so the stage's `docker` command reaches them,
and `stage.running_containers()` lists them. Get one as `LauncherStage(...).engine`:

    engine.created             the body of each request to create a container
    engine.start_delay = 5     seconds to hold back the answer to "start", the container already running
    engine.started.wait()      an event, set once a container runs
"""

import json
import re
import shutil
import socketserver
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from tests.standin import wire
from tests.standin.docker_options import pairs, volume
from tests.standin.engine import DEFAULT_SHM_MIB
from tests.standin.view import mebibytes

_IMAGE_ID = "sha256:" + "5" * 64


class MockEngine:
    def __init__(self, stand_in_socket, images):
        self.created = []
        self.start_delay = 0
        self.started = threading.Event()
        self.address = Path(tempfile.mkdtemp(prefix="mock-engine-"), "docker.sock")  # must be short
        self._stand_in_socket = stand_in_socket
        self._images = images
        self._closed = threading.Event()
        self._server = socketserver.ThreadingUnixStreamServer(str(self.address), _Handler)
        self._server.daemon_threads = True
        self._server.answer = self._answer
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        shutil.rmtree(self.address.parent, ignore_errors=True)

    def _answer(self, method, path, body):
        match method, *path.strip("/").split("/"):
            case "GET", "version":
                return 200, {"ApiVersion": "1.41"}
            case "GET", "images", "json":
                return 200, [{"Id": _IMAGE_ID}]
            case "GET", "images", _, "json":
                return 200, {"Id": _IMAGE_ID, "RepoTags": self._images}
            case "POST", "containers", "create":
                return 201, {"Id": self._create(body)}
            case "GET", "containers", "json":
                return 200, [facts for facts in self._ask("containers") if facts["State"]["Running"]]
            case "GET", "containers", container, "json":
                return 200, self._ask("inspect", container=container)
            case "POST", "containers", container, "start":
                self._ask("start", container=container)
                self.started.set()
                self._closed.wait(self.start_delay)
                return 204, None
            case "POST", "containers", container, "stop":
                self._ask("stop", container=container)
                return 204, None
        return 501, {"message": f"the mock engine has no {method} {path}"}

    def _create(self, request):
        self.created.append(request)
        host = request["HostConfig"]
        return self._ask(
            "create",
            image=request["Image"],
            mounts=[volume(bind) for bind in host.get("Binds") or []],
            environment=pairs(request.get("Env") or []),
            shm_mib=mebibytes(host.get("ShmSize", 0)) or DEFAULT_SHM_MIB,
            gpus=None if host.get("DeviceRequests") else [],
            auto_remove=host.get("AutoRemove", False),
        )

    def _ask(self, action, **arguments):
        return wire.ask(self._stand_in_socket, action, **arguments)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):  # tests kill the launcher in mid-call
            super().handle()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = re.sub(r"^/v[\d.]+|\?.*", "", self.path)
        try:
            status, reply = self.server.answer(self.command, path, json.loads(body or "null"))
        except wire.EngineError as error:
            status, reply = 404 if str(error).startswith("No such") else 500, {"message": str(error)}
        data = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        """Silent: the default writes every request to standard error."""
