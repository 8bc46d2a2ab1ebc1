"""Launches Chromium, and wraps a browser session that fails on page errors.

Set SCREENSHOTS to a directory to save a screenshot of each audited page.
"""

import os
import re
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.exceptions import NotFound
from werkzeug.serving import make_server

from limner.web.app import create_app
from tests.support.limner import API_TOKEN
from tests.support.services import find_executable

NODE_MODULES = Path(__file__).parents[1] / "viewers/node_modules"
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]
PROXY_PREFIX = "/museum/limner"
DESKTOP_VIEWPORT = {"width": 1280, "height": 800}
PHONE_VIEWPORT = {"width": 360, "height": 740}
AXE_AUDIT_SCRIPT = """async () => (await axe.run()).violations
    .filter((violation) => ["serious", "critical"].includes(violation.impact))
    .map((violation) => `${violation.id}: ${violation.nodes[0].html}`)"""


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(
            executable_path=find_executable("chromium"), args=CHROMIUM_ARGUMENTS
        )


@pytest.fixture(scope="module")
def chromium():
    with launch_chromium() as browser:
        yield browser


@contextmanager
def serve_behind_proxy(limner):
    """Serve the app behind a proxy that strips PROXY_PREFIX, as nginx does. Yield the URL."""

    def strip_prefix(environ, start_response):
        path = environ["PATH_INFO"]
        environ["PATH_INFO"] = path.removeprefix(PROXY_PREFIX)
        return (app if path.startswith(f"{PROXY_PREFIX}/") else NotFound())(environ, start_response)

    server = make_server("127.0.0.1", 0, strip_prefix, threaded=True)
    url = f"http://127.0.0.1:{server.port}{PROXY_PREFIX}"
    limner.update_settings(public_url=url)
    app = create_app(limner.open_application())
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield url
    finally:
        server.shutdown()
        server.server_close()


class BrowserSession:
    """A browser context that fails on exit after a console error or a request to another host."""

    def __init__(self, chromium, url, iiif_server=None):
        self.url = url
        self.errors = []
        self._allowed_errors = []
        self._allowed_hosts = {urlsplit(url).netloc, iiif_server and iiif_server.host, ""}
        permissions = ["clipboard-read", "clipboard-write"]
        self.context = chromium.new_context(viewport=DESKTOP_VIEWPORT, permissions=permissions)
        self.context.set_default_timeout(60_000)
        self.context.on("request", self._record_foreign_request)
        self.context.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error.message))
        self.page.on("console", self._record_console_error)
        self.page.on("dialog", lambda dialog: dialog.accept())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        assert [
            error
            for error in self.errors
            if not any(text in error for text in self._allowed_errors)
        ] == []

    def _record_foreign_request(self, request):
        if urlsplit(request.url).netloc not in self._allowed_hosts:
            self.errors.append(f"Unexpected request to {request.url}")

    def _record_console_error(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def open_page(self, path=""):
        self.page.goto(f"{self.url}/{path}")
        return self.page

    def sign_in(self, token=API_TOKEN):
        self.open_page("sign-in").get_by_label("Your token").fill(token)
        self.click_and_navigate("Sign in")
        expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()
        return self

    def click_button(self, name):
        self._click_first(self.page.get_by_role("button", name=name, exact=True))

    def click_and_navigate(self, name):
        """Click a button, and wait for the navigation or reload that it causes."""
        button = self.page.get_by_role("button", name=name, exact=True).first
        self._wait_until_interactive(button)
        with self.page.expect_navigation():
            button.click()

    def follow_link(self, name):
        self._click_first(self.page.get_by_role("link", name=name))
        self.page.wait_for_load_state()

    def _click_first(self, controls):
        self._wait_until_interactive(controls.first)
        controls.first.click()

    def _wait_until_interactive(self, control):
        """A control is visible before the scripts that handle it have run."""
        control.wait_for()
        self.page.wait_for_load_state()

    def wait_for_image(self, image):
        image.scroll_into_view_if_needed()
        expect(image).not_to_have_js_property("naturalWidth", 0)

    def allow_console_errors(self, *substrings):
        """Ignore the console errors that contain any of `substrings`."""
        self._allowed_errors += substrings

    def audit_page(self):
        """Check accessibility and horizontal overflow, on a dark phone and a light desktop."""
        page = self.page
        page.wait_for_load_state()
        expect(page.get_by_text(re.compile("^(Loading|Counting)…$"))).to_have_count(0)
        page.evaluate(f"() => {{ {(NODE_MODULES / 'axe-core/axe.min.js').read_text()} }}")
        for viewport, color_scheme in ((PHONE_VIEWPORT, "dark"), (DESKTOP_VIEWPORT, "light")):
            page.set_viewport_size(viewport)
            page.emulate_media(color_scheme=color_scheme)
            if screenshot_directory := os.environ.get("SCREENSHOTS"):
                name = re.sub(r"\W+", "-", page.title())[:60]
                page.screenshot(path=Path(screenshot_directory, f"{name}-{color_scheme}.png"))
            assert page.evaluate(AXE_AUDIT_SCRIPT) == []
            assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
