"""A loopback stand-in for the id look-up."""

import collections
import contextlib
import http.server
import threading
import time

XML_ERROR = b"<?xml version='1.0'?><Error><Code>AccessDenied</Code></Error>"
REFUSAL = 403, XML_ERROR, {}


def true_id(id):
    return f"yt-{id}_{id[::-1]}"[:11]


def answer(id):
    return 200, f'i("{id}","{true_id(id)}");'.encode(), {}


class Server(http.server.ThreadingHTTPServer):
    """Replies with `script(id, times_asked)`: a status, a body and headers. None hangs up."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/2/j/i"
        self.script = lambda id, times: answer(id)
        self.asked = collections.Counter()
        self.log = []
        self.connections = 0
        self.lock = threading.Lock()
        self.released = threading.Event()  # A script waits for this to be too slow.

    def handle_error(self, request, client_address):
        pass  # Clients hang up on slow replies.


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.lock:
            self.server.connections += 1
        super().handle()

    def do_GET(self):
        id = self.path.rpartition("/")[2].removesuffix(".js")
        with self.server.lock:
            self.server.asked[id] += 1
            self.server.log.append((time.monotonic(), self.path))
            times = self.server.asked[id]
        is_known = self.path.endswith(f"/2/j/i/{id[:2]}/{id}.js")
        reply = self.server.script(id, times) if is_known else (404, b"No such page", {})
        if reply is None:
            self.close_connection = True
            return
        status, body, headers = reply
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serve():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
