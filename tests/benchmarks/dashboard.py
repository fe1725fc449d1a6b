"""The dashboard and the report with a year of history for 16 running sources. It needs Chromium."""

import socket
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from tests.benchmarks.timing import print_table
from tests.service.harness import QUICK_RULES, Site, Subscriber, free_port, simulated_source
from tests.support import wait_for
from tests.web import past
from tests.web.browser import chromium, fetch, wait_for_dashboard

NAMES = [f"unit-{number}" for number in range(1, 17)]
SPANS_S = {"hour": 3600, "day": 86_400, "month": 30 * 86_400, "year": 365 * 86_400}
WATCH_S = 10


def fastest_s(call, times=2):
    def once():
        start_s = time.perf_counter()
        call()
        return time.perf_counter() - start_s

    return min(once() for _ in range(times))


def load(process, seconds):
    """Its share of a core, and its memory."""
    before = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    share = (sum(process.cpu_times()[:2]) - before) / seconds
    return f"{100 * share:.1f} % of a core, {process.memory_info().rss / 1e6:.0f} MB"


def time_views(browser, url, alarm_id):
    trend = "canvas[aria-label='Level trend']"
    views = {
        "Overview": ("", ".tile"),
        **{f"A source, one {name}": (f"source?name=unit-1&span_s={s}", trend) for name, s in SPANS_S.items()},
        "Alarms": ("alarms", "td.ended"),
        "An alarm, ready to play": (f"alarm?id={alarm_id}", "audio[src]"),
        "Teaching": ("teaching", "table.pieces"),
    }
    page = browser.new_page()

    def open_view(path, mark):
        page.goto("about:blank")
        page.goto(f"{url}#/{path}")
        page.wait_for_function("mark => document.querySelector(mark)", arg=mark)

    rows = [[name, f"{fastest_s(lambda view=view: open_view(*view)):.2f} s"] for name, view in views.items()]
    page.close()
    return rows


def watch_with_ten(browser, url, port, site, server):
    for number in range(9):
        browser.new_page().goto(f"{url}#/source?name={NAMES[number]}" if number % 2 else url)
    with socket.socket() as stalled, Subscriber(site.address, "window.") as feed:
        # The tenth asks for more than its buffers hold, and reads none of it.
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", port))
        stalled.settimeout(1)
        with suppress(TimeoutError):
            stalled.sendall(b"GET /api/live?source=unit-1 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        used = load(server, WATCH_S)
        offsets_s = {name: [] for name in NAMES}
        while min(map(len, offsets_s.values())) < 6 * WATCH_S:
            window = feed.receive()[1]
            offsets_s[window["source"]].append(window["offset_s"])
    steps = [round(6 * (later - earlier)) for own in offsets_s.values() for earlier, later in pairwise(own)]
    overflows = sum(health["overflows"] for health in site.snapshot()["health"])
    return [
        ["Server, ten browsers, one stalled", used],
        ["Windows lost meanwhile", f"{sum(steps) - len(steps)} of {sum(steps)}; {overflows} overflows"],
    ]


def main():
    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    quiet = (simulated_source(name, '[{ labels = ["exciter"] }]', speed=1) for name in NAMES[1:])
    toml = QUICK_RULES + simulated_source(NAMES[0], speed=1) + "".join(quiet)
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), toml, web=f'listen = "127.0.0.1:{port}"')
        past.write_year(site.state_dir, NAMES, time.time(), simulated=True)
        report_s = fastest_s(lambda: site.command("report", "365d", "--out", Path(folder, "year.html")))
        rows = [["`pdwatch report 365d`", f"{report_s:.1f} s"]]
        with site:
            wait_for_dashboard(port)
            alarm = site.wait_for_alarm(rule="discharge", deadline_s=200)
            wait_for(lambda: all(health["label"] for health in site.snapshot()["health"]), 200)
            server = next(
                child
                for child in site.children()
                if any(link.laddr.port == port for link in child.net_connections())
            )
            rows.append(["Server, no browser", load(server, WATCH_S)])
            assert fetch(port, "/api/plant")[0] == 200
            with chromium() as browser:
                rows += time_views(browser, url, alarm["id"])
                rows += watch_with_ten(browser, url, port, site, server)
    print_table("Dashboard and report, 16 sources with a year of history", ["What", "Measured"], rows)


if __name__ == "__main__":
    main()
