"""A mock S3 server for the lab's pods, in memory. It checks no credentials."""

import contextlib
import re
import threading
import urllib.parse
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The tests' own address in the lab's network.
ADDRESS = "10.200.0.1"
OBJECTS: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        url = urllib.parse.urlsplit(self.path)
        self.key = urllib.parse.unquote(url.path[1:].partition("/")[2])
        self.query = dict(urllib.parse.parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return True

    def reply(self, status: int, body: bytes = b"", content_range: str = "") -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.send_header("Last-Modified", self.date_time_string())
        if content_range:
            self.send_header("Content-Range", content_range)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_PUT(self) -> None:
        if self.headers.get("If-None-Match") and self.key in OBJECTS:
            return self.reply(412)
        OBJECTS[self.key] = self.body
        return self.reply(200)

    def do_GET(self) -> None:
        if "list-type" in self.query:
            return self.reply(200, listing(self.query.get("prefix", "")).encode())
        if (data := OBJECTS.get(self.key)) is None:
            return self.reply(404)
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            first, last = int(span[1]), min(int(span[2]), len(data) - 1)
            return self.reply(206, data[first : last + 1], f"bytes {first}-{last}/{len(data)}")
        return self.reply(200, data)

    do_HEAD = do_GET

    def do_POST(self) -> None:
        """Deletes several objects."""
        keys = re.findall("<Key>(.*?)</Key>", self.body.decode())
        for key in keys:
            OBJECTS.pop(key, None)
        deleted = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
        self.reply(200, f"<DeleteResult>{deleted}</DeleteResult>".encode())


def listing(prefix: str) -> str:
    contents = [
        f"<Contents><Key>{key}</Key><Size>{len(data)}</Size>"
        "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
        for key, data in sorted(OBJECTS.items())
        if key.startswith(prefix)
    ]
    return f"<ListBucketResult>{''.join(contents)}</ListBucketResult>"


@contextlib.contextmanager
def serve() -> Iterator[str]:
    """Gives the endpoint."""
    with ThreadingHTTPServer((ADDRESS, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{ADDRESS}:{server.server_port}"
        server.shutdown()
