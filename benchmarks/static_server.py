"""A loopback HTTP server in its own process, whose cost is small beside that of any client."""

import asyncio
import multiprocessing
import re
import socket
import zlib
from contextlib import contextmanager

_REQUEST_PATH = re.compile(rb"GET (\S+)")
_IMAGE_PARAMETERS = re.compile(rb"/full/[^/]+/0/default\.jpg$")
_IF_NONE_MATCH = re.compile(rb"\r\nIf-None-Match: ([^\r]+)", re.I)


@contextmanager
def serve_files(listener: socket.socket, content_by_path):
    """Serve `content_by_path` with ETags. An image service's path gives one image at any size."""
    process = multiprocessing.Process(target=_run_server, args=(listener, content_by_path))
    process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()


def _run_server(listener, content_by_path):
    async def serve_forever():
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: _Connection(content_by_path), sock=listener)
        await server.serve_forever()

    asyncio.run(serve_forever())


class _Connection(asyncio.Protocol):
    def __init__(self, content_by_path):
        self._content_by_path = content_by_path
        self._buffer = b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        *requests, self._buffer = (self._buffer + data).split(b"\r\n\r\n")
        for request in requests:
            self._transport.write(self._build_response(request))

    def _build_response(self, request):
        path = _IMAGE_PARAMETERS.sub(b"", _REQUEST_PATH.match(request)[1])
        content = self._content_by_path.get(path.decode())
        if content is None:
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
        etag = b'"%d"' % zlib.crc32(content)
        headers = b"Server: static\r\nAccess-Control-Allow-Origin: *\r\nETag: %s\r\n" % etag
        if etag in _IF_NONE_MATCH.findall(request):
            return b"HTTP/1.1 304 Not Modified\r\n%s\r\n" % headers
        return (
            b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (headers, len(content)) + content
        )
