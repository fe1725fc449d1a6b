"""A real headless Chromium, and plain HTTP, against a dashboard on loopback."""

import http.client
import json
import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from tests.support import wait_for

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        with closing(browser):
            yield browser


def fetch(port, path, fields=None, **headers):
    """The status, the body and the headers. With `fields` it is a POST."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        body = None if fields is None else json.dumps(fields)
        link.request("POST" if body else "GET", path, body, headers)
        answer = link.getresponse()
        data = answer.read()
    is_json = answer.headers["Content-Type"] == "application/json"
    return answer.status, json.loads(data) if is_json else data, answer.headers


def wait_for_dashboard(port):
    def answers():
        try:
            return fetch(port, "/")
        except ConnectionError:
            return None

    wait_for(answers, 200)
