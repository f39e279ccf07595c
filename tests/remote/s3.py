"""A real S3 server on loopback (SeaweedFS), and a proxy before it that logs, delays and fails.

`python -m tests.remote.s3 [DELAY]` runs both until its input ends, and prints their environment.
"""

import contextlib
import dataclasses
import http.client
import http.server
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
from pathlib import Path

import botocore.config
import botocore.session

KEY, SECRET = "dummy-key", "dummy-secret"


def program():
    """The server that `make test` installs beside this Python, or one on the path."""
    path = os.pathsep.join([f"{sys.prefix}/seaweedfs/bin", os.environ["PATH"]])
    if found := shutil.which("weed", path=path):
        return found
    raise RuntimeError("SeaweedFS is not installed. `make test` installs it.")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [own.getsockname()[1] for own in sockets]


def environment(port):
    """All that a client needs, and nothing that could lead it to another address."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "GOOGLE_BASE_URL": f"http://127.0.0.1:{port}",
        # Not GOOGLE_SKIP_SIGNATURE: with that, a write still looks for instance credentials.
        "GOOGLE_BEARER_TOKEN": "dummy-token",
        **{f"GCE_METADATA_{name}": f"127.0.0.1:{port}" for name in ("HOST", "ROOT", "IP")},
        "AWS_METADATA_ENDPOINT": f"http://127.0.0.1:{port}",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextlib.contextmanager
def server():
    """Runs the server and its proxy, and gives a function that empties its Bucket and returns it.

    The server holds back writes for its first 15 s, so one is shared by all tests.
    """
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    rights = ["Admin", "Read", "Write", "List"]
    users = [
        {
            "name": "tests",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": rights,
        },
        {"name": "anonymous", "actions": rights},  # For requests in Google's dialect.
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "users.json").write_text(json.dumps({"identities": users}))
        Path(folder, "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
        flags = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": folder}
        flags |= {"master.telemetry": "false", "s3": "true", "s3.config": "users.json"}
        flags |= {"s3.port.iceberg": 0, "volume.max": 1000, "master.volumeSizeLimitMB": 1000}
        flags |= {"master.peers": "none", "volume.minFreeSpace": 0}
        flags |= {"s3.localSocket": f"{folder}/s3", "filer.localSocket": f"{folder}/filer"}
        command = [program(), "server", *(f"-{flag}={value}" for flag, value in flags.items())]
        with open(Path(folder, "log"), "w") as log:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            port = ports["s3.port"]
            wait_for_port(port, process, Path(folder, "log"))
            client = botocore.session.Session().create_client(
                "s3",
                endpoint_url=f"http://127.0.0.1:{port}",
                aws_access_key_id=KEY,
                aws_secret_access_key=SECRET,
                region_name="us-east-1",
                config=botocore.config.Config(proxies={}),
            )

            client.create_bucket(Bucket="tests")

            def empty_bucket():
                filer = http.client.HTTPConnection("127.0.0.1", ports["filer.port"])
                with contextlib.closing(filer):
                    filer.request("GET", "/buckets/tests/", headers={"Accept": "application/json"})
                    for entry in json.load(filer.getresponse())["Entries"] or ():
                        filer.request("DELETE", f"{entry['FullPath']}?recursive=true")
                        filer.getresponse().read()
                return Bucket("tests", client, proxy)

            with Proxy(port) as proxy:
                yield empty_bucket
                proxy.shutdown()
        finally:
            process.kill()
            process.wait()
            for port in ports.values():
                for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    leftover.unlink()


def wait_for_port(port, process, log=None):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise RuntimeError(f"{process.args[0]} did not start. {log.read_text()[-2000:] if log else ''}")


@dataclasses.dataclass
class Request:
    method: str
    key: str  # Empty for a listing.
    query: str
    headers: dict
    size: int = 0  # Of the answer.


class Proxy(http.server.ThreadingHTTPServer):
    """
    Attributes:
      requests: All so far.
      delay: Seconds added to each request.
      fault: Called with each Request before it is passed on. It may return a status to answer with,
        or "cut" to break the connection in the middle of the answer.
      page_size: If set, the most names in a page of a listing.
      most_at_once: The most requests that were ever open together.
    """

    request_queue_size = 1024

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.port = upstream, self.server_address[1]
        self.open = set()
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self):
        self.requests, self.delay, self.fault, self.most_at_once = [], 0, lambda request: None, 0
        self.page_size = None

    def fetched(self, prefix=""):
        return [
            r for r in self.requests if r.method == "GET" and r.key and r.key.startswith(prefix)
        ]

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # A client was killed.
            super().handle_error(request, address)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)

    def finish(self):
        self.upstream.close()
        super().finish()

    def log_message(self, *args):
        pass

    def answer(self):
        proxy, (path, _, query) = self.server, self.path.partition("?")
        key = urllib.parse.unquote(f"{path}/".split("/", 2)[2][:-1])
        request = Request(self.command, key, query, {k.lower(): v for k, v in self.headers.items()})
        size = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            raise ConnectionError
        proxy.requests.append(request)
        proxy.open.add(self)
        proxy.most_at_once = max(proxy.most_at_once, len(proxy.open))
        try:
            time.sleep(proxy.delay)
            fault = proxy.fault(request)
            if isinstance(fault, int):
                text = f"<Error><Code>Injected</Code><AWSAccessKeyId>{KEY}</AWSAccessKeyId></Error>"
                status, headers, data = fault, {}, text.encode()
            else:
                status, headers, data = self.pass_on(request, body)
        finally:
            proxy.open.discard(self)
        if self.command == "HEAD":
            data = b""
        else:
            headers["content-length"] = len(data)
        request.size = len(data)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = fault == "cut"
        self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def pass_on(self, request, body):
        """Google's XML API is S3's but for a few headers. An ETag stands in for its generation."""
        headers = dict(request.headers)
        if headers.get("authorization", "").startswith("Bearer"):
            del headers["authorization"]
        if source := headers.pop("x-goog-copy-source", None):
            headers["x-amz-copy-source"] = source
        if generation := headers.pop("x-goog-if-generation-match", None):
            headers |= {"if-none-match": "*"} if generation == "0" else {"if-match": generation}
        path = self.path
        if self.server.page_size and "list-type" in request.query:
            path += f"&max-keys={self.server.page_size}"
            headers.pop("authorization", None)  # The signature covers the query.
        self.upstream.request(self.command, path, body, headers)
        answer = self.upstream.getresponse()
        headers = {name.lower(): value for name, value in answer.getheaders()}
        headers.pop("transfer-encoding", None)
        if "etag" in headers:
            headers["x-goog-generation"] = headers["etag"]
        return answer.status, headers, answer.read()


class Bucket:
    """Its methods go round the proxy, and use none of the product's code."""

    def __init__(self, name, client, proxy):
        self.name, self.client, self.proxy, self.url = name, client, proxy, f"s3://{name}"

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def tags(self, prefix=""):
        """The ETag of each object."""
        paginator = self.client.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self.name, Prefix=prefix)
        found = (own for page in pages for own in page.get("Contents", ()))
        return {own["Key"]: own["ETag"] for own in found if not own["Key"].endswith("/")}

    def keys(self, prefix=""):
        return sorted(self.tags(prefix))

    def upload(self, folder, prefix):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"{self.url}/{prefix}"

    def download(self, prefix, folder):
        for key in self.keys(f"{prefix}/"):
            path = Path(folder, key[len(prefix) + 1 :])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.get(key))
        return Path(folder)


if __name__ == "__main__":
    with server() as empty_bucket:
        bucket = empty_bucket()
        bucket.proxy.delay = float(sys.argv[1]) if sys.argv[1:] else 0
        ports = {"proxy": bucket.proxy.port, "direct": bucket.proxy.upstream}
        settings = {way: environment(port) for way, port in ports.items()}
        print(json.dumps({"bucket": bucket.url, **settings}), flush=True)
        sys.stdin.read()
