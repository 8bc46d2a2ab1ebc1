"""A real IIIF server on loopback, with configurable faults."""

import io
import json
import re
import threading
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

QUADRANT_COLOURS = ("red", "lime", "blue", "yellow")


def create_image(colour="red", size=(800, 600)):
    """Return an image of one colour, or for "quarters" red, green, blue and yellow quadrants."""
    if colour != "quarters":
        return Image.new("RGB", size, colour)
    small = Image.new("RGB", (2, 2))
    for index, quadrant_colour in enumerate(QUADRANT_COLOURS):
        small.paste(quadrant_colour, (index % 2, index // 2, index % 2 + 1, index // 2 + 1))
    return small.resize(size, Image.Resampling.NEAREST)


def encode_image(image, image_format="JPEG", **options):
    content = io.BytesIO()
    image.save(content, image_format, **options)
    return content.getvalue()


@dataclass
class FakeResponse:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    byte_delay_seconds: float = 0
    is_truncated: bool = False


@dataclass
class RecordedRequest:
    path: str
    headers: dict
    time: float
    port: int
    response_status: int = 0


class FakeIiifServer:
    def __init__(self, tls=None):
        self.files, self.images, self.requests = {}, {}, []
        self.queued_responses = defaultdict(list)
        self.latency_seconds = 0
        self.intercept_request = lambda request: None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.iiif_server = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def image_requests(self):
        return [request.path for request in self.requests if request.path.startswith("/image/")]

    def add_file(self, path, content):
        body = json.dumps(content).encode() if isinstance(content, dict) else content
        self.files[path] = body if isinstance(body, FakeResponse) else FakeResponse(body=body)
        return self.url + path

    def add_image_service(self, name, image=None, version=3, level=1, **info):
        """Serve an image, and return its service as a manifest would list it."""
        image = image or create_image()
        identifier = f"{self.url}/image/{name}"
        if version == 3:
            node = {"id": identifier, "type": "ImageService3", "profile": f"level{level}"}
        else:
            api = f"http://iiif.io/api/image/{version}"
            node = {
                "@context": f"{api}/context.json",
                "@id": identifier,
                "profile": f"{api}/level{level}.json",
            }
        protocol = {
            "@context": f"http://iiif.io/api/image/{version}/context.json",
            "protocol": "http://iiif.io/api/image",
        }
        info_document = protocol | node | {"width": image.width, "height": image.height} | info
        self.images[name] = image, info_document, version, level
        return node

    def add_canvas(self, name, image=None, **service):
        image = image or create_image()
        size = {"width": image.width, "height": image.height}
        identifier = f"{self.url}/canvas/{name}"
        body = {
            "id": f"{self.url}/image/{name}/full/max/0/default.jpg",
            "type": "Image",
            "service": [self.add_image_service(name, image, **service)],
            **size,
        }
        painting = {
            "id": f"{identifier}/painting",
            "type": "Annotation",
            "motivation": "painting",
            "body": body,
            "target": identifier,
        }
        page = {"id": f"{identifier}/page", "type": "AnnotationPage", "items": [painting]}
        return {
            "id": identifier,
            "type": "Canvas",
            "label": {"none": [name]},
            **size,
            "items": [page],
        }

    def add_manifest(self, name, canvases, **extra):
        document = {
            "@context": "http://iiif.io/api/presentation/3/context.json",
            "id": f"{self.url}/{name}",
            "type": "Manifest",
            "label": {"en": [name]},
            "items": canvases,
        }
        return self.add_file(f"/{name}", document | extra)

    def add_book(self, name="book", colours=("red", "lime", "blue"), **extra):
        canvases = [
            self.add_canvas(f"{name}-{index}", create_image(colour))
            for index, colour in enumerate(colours)
        ]
        return self.add_manifest(name, canvases, **extra)

    def add_v2_book(self, name="old", colours=("red", "lime"), **extra):
        canvases = []
        for index, colour in enumerate(colours):
            identifier = f"{self.url}/canvas/{name}-{index}"
            service = self.add_image_service(f"{name}-{index}", create_image(colour), version=2)
            size = {"width": 800, "height": 600}
            resource = {
                "@id": f"{service['@id']}/full/full/0/default.jpg",
                "@type": "dctypes:Image",
            }
            image = {"@type": "oa:Annotation", "motivation": "sc:painting", "on": identifier}
            images = [image | {"resource": resource | size | {"service": service}}]
            canvases.append(
                {
                    "@id": identifier,
                    "@type": "sc:Canvas",
                    "label": f"{name}-{index}",
                    **size,
                    "images": images,
                }
            )
        document = {
            "@context": "http://iiif.io/api/presentation/2/context.json",
            "@id": f"{self.url}/{name}",
            "@type": "sc:Manifest",
            "label": name,
            "sequences": [{"@type": "sc:Sequence", "canvases": canvases}],
        }
        return self.add_file(f"/{name}", document | extra)

    def add_collection(self, name, members, **extra):
        items = [{"id": url, "type": "Manifest", "label": {"none": ["member"]}} for url in members]
        document = {
            "@context": "http://iiif.io/api/presentation/3/context.json",
            "id": f"{self.url}/{name}",
            "type": "Collection",
            "label": {"en": [name]},
        }
        return self.add_file(f"/{name}", document | {"items": items} | extra)

    def handle_request(self, request):
        if request.path == "/robots.txt" and request.path not in self.files:
            return FakeResponse(404)
        self.requests.append(request)
        if intercepted := self.intercept_request(request):
            return intercepted
        time.sleep(self.latency_seconds)
        for prefix, queued in self.queued_responses.items():
            if queued and request.path.startswith(prefix):
                return queued.pop(0)
        if request.path in self.files:
            file = self.files[request.path]
            etag = f'"{zlib.crc32(file.body)}"'
            if file.status == 200 and request.headers.get("If-None-Match") == etag:
                request.response_status = 304
                return FakeResponse(304)
            return replace(file, headers={"ETag": etag} | file.headers)
        match = re.fullmatch(r"/image/([^/]+)/(.+)", request.path)
        return (
            self._render_image(*match.groups())
            if match and match[1] in self.images
            else FakeResponse(404)
        )

    def _render_image(self, name, parameters):
        image, info, version, level = self.images[name]
        if parameters == "info.json":
            return FakeResponse(body=json.dumps(info).encode())
        quality = "native" if version == 1 else "default"
        if not (match := re.fullmatch(rf"([^/]+)/([^/]+)/0/{quality}\.jpg", parameters)):
            return FakeResponse(400)
        region, size = match.groups()
        if level == 0 and not _is_static_request(info, version, region, size):
            return FakeResponse(404)
        if region != "full":
            x, y, width, height = map(int, region.split(","))
            image = image.crop((x, y, x + width, y + height))
        if size not in ("max", "full"):
            width = int(size.partition(",")[0])
            height = int(
                size.partition(",")[2] or max(1, round(image.height * width / image.width))
            )
            is_too_large = width > info.get("maxWidth", width) or width * height > info.get(
                "maxArea", 1e99
            )
            if width > image.width or is_too_large:
                return FakeResponse(400 if version == 3 else 403, b"<html>Bad size</html>")
            image = image.resize((width, height), Image.Resampling.BILINEAR)
        return FakeResponse(body=encode_image(image, quality=90))


def _is_static_request(info, version, region, size):
    size_format = "{width},{height}" if version == 3 else "{width},"
    is_listed = region == "full" and size in [
        size_format.format(**entry) for entry in info.get("sizes", [])
    ]
    return is_listed or (region != "full" and "tiles" in info)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Ignore the error: clients disconnect on purpose in these tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        request = RecordedRequest(
            self.path, dict(self.headers), time.monotonic(), self.client_address[1]
        )
        response = self.server.iiif_server.handle_request(request)
        self.send_response(response.status)
        default_headers = {"Content-Length": len(response.body), "Access-Control-Allow-Origin": "*"}
        for name, value in (default_headers | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if response.byte_delay_seconds:
            for byte in response.body[:200]:
                self.wfile.write(bytes([byte]))
                time.sleep(response.byte_delay_seconds)
        else:
            self.wfile.write(
                response.body[: len(response.body) // 2] if response.is_truncated else response.body
            )
        self.close_connection |= response.is_truncated or bool(response.byte_delay_seconds)

    def log_message(self, *_):
        pass
