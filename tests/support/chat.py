"""A Chat Completions server on loopback, which captions a picture by its colour."""

import base64
import io
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

CAPTIONS = {
    (1, 0, 0): "A young woman stands by a red barn. Two horses graze near her.",
    (1, 1, 0): "An old barn with a horse and a cart.",
    (0, 1, 0): "Sailing boats lie in a harbour.",
    (0, 0, 1): "A boat leaves the harbour in snow.",
}


def build_completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 20}}


class ChatCompletionHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(
            {"time": time.monotonic(), "path": self.path, **self.headers, **body}
        )
        jpeg = base64.b64decode(body["messages"][0]["content"][0]["image_url"]["url"].split(",")[1])
        colour = tuple(
            int(channel > 128) for channel in Image.open(io.BytesIO(jpeg)).getpixel((0, 0))
        )
        queued = server.queued_responses
        status, response_body = (
            queued.pop(0) if queued else build_completion(server.captions[colour])
        )
        if not status:
            return
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(response_body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def chat_server(limner):
    server = ThreadingHTTPServer(("127.0.0.1", 0), ChatCompletionHandler)
    server.requests, server.queued_responses, server.captions = [], [], dict(CAPTIONS)
    server.configure = lambda **settings: limner.update_settings(
        **{f"plugins__caption_writer__{key}": value for key, value in settings.items()}
    )
    server.configure(endpoint=f"http://127.0.0.1:{server.server_port}/v1/", model="describer")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
