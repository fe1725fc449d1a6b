"""An operator's day with the demo, in a real Chromium."""

import os
import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from pdwatch.config import load_config
from tests.service.harness import free_port
from tests.support import PDWATCH, wait_for
from tests.web.browser import chromium, wait_for_dashboard

NOTE = '<img src=x onerror="document.title=1"> & more'


@pytest.fixture
def browser():
    """Started first, so that it sees the plant before the alarm."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def demo(tmp_path):
    port, log = free_port(3), tmp_path / "log"
    addresses = "--listen", f"127.0.0.1:{port}", "--publish", f"tcp://127.0.0.1:{port + 1}"
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    with log.open("w") as file:
        process = subprocess.Popen(
            [*PDWATCH, "demo", *addresses], stdout=subprocess.DEVNULL, stderr=file, env=env
        )
    try:
        wait_for_dashboard(port)
        process.link = re.search(r"http\S+#token=\S+", log.read_text())[0]
        process.state_dir = load_config(next(tmp_path.glob("pdwatch-demo-*/*.toml"))).service.state_dir
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.mark.debian("chromium")
def test_an_alarm_appears_is_played_acknowledged_and_relabelled_and_the_service_dies(browser, demo):
    expect.set_options(timeout=120_000)
    page = browser.new_page(timezone_id="Asia/Kolkata")
    page.set_default_timeout(120_000)
    errors, loads, asked = [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("load", lambda _: loads.append(1))
    page.on("request", lambda request: asked.append(request.url))
    page.goto(demo.link)
    tile = page.locator(".tile", has_text="generator-1")
    expect(tile).to_contain_text("No alarm")
    expect(tile).to_contain_text("Simulated")
    expect(tile).to_contain_text("trained on simulation")
    expect(page.locator(".clock")).to_contain_text("5:30")
    assert "token" not in page.url

    page.locator(".tile", has_text="transformer-3").press("Enter")
    expect(page.get_by_role("img", name="Map of duration against bandwidth", exact=True)).to_be_visible()
    page.go_back()
    page.locator("tr", has_text="generator-1").get_by_role("link").click()
    expect(page.locator("audio")).to_have_attribute("src", re.compile("blob:"))
    page.locator("audio").press("Space")
    wait_for(lambda: page.evaluate("document.querySelector('audio').currentTime") > 0.3)

    page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.type(NOTE)
    page.keyboard.press("Enter")
    expect(page.locator("#alarm-state")).to_have_text("Acknowledged")
    expect(page.locator("table.history")).to_contain_text(NOTE)

    page.get_by_label("What it is").select_option("corona")
    page.get_by_role("button", name="Save label").click()
    expect(page.locator(".lessons")).to_contain_text("Labelled Corona")
    assert len(list(demo.state_dir.glob("teaching/simulated/audio/corona/*.wav"))) == 1
    page.get_by_role("navigation").get_by_role("link", name="Teaching").click()
    expect(page.locator(".steps")).to_contain_text("pdwatch model rollback")
    page.evaluate("location.hash = '#/evidence?name=1-1'")
    expect(page.locator("main")).to_contain_text("is not on disk")

    page.get_by_role("link", name="Report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    assert "&lt;img src=x" in download.value.path().read_text()

    page.get_by_role("link", name="Overview").click()
    for how, text in (signal.SIGSTOP, "Stale"), (signal.SIGCONT, "dBFS"), (signal.SIGKILL, "Stale"):
        demo.send_signal(how)
        expect(tile).to_contain_text(text)
    expect(page.locator("#banner")).to_contain_text("the plant may not be monitored")
    expect(tile).not_to_contain_text("dBFS")
    assert (errors, loads) == ([], [1])
    assert all(url.removeprefix("blob:").startswith((demo.link.split("#")[0], "data:")) for url in asked)
