"""The report and the live page, in a real browser."""

import http.client
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import edgebed
from support import BOTH, EXAMPLES, command, sets, summary_of, until

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split()).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def test_the_report_opens_offline_and_keeps_text_as_text(page):
    name = "<img src=x onerror=alert(1)>$x^.py"
    shutil.copy(EXAMPLES / "learner.py", name)
    done = edgebed.run(None, BOTH | {"grouping.learner": f"{name}:Greedy"}, engine="inline", out="run")
    assert command("report", "run", "--pdf").returncode == 0
    assert Path("run/figures/map.pdf").read_bytes().startswith(b"%PDF")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := (done.path / "report.html").absolute().as_uri())
    assert requests == [url] and not page.locator("img").count()
    expect(page.locator("#grouping")).to_contain_text(f"{done.summary['grouping']['oracle_share']:.1%} of the oracle")
    for title, words in (("Learning", name), ("Offloading delay", "optimum")):
        figure = page.locator("figure", has=page.get_by_role("heading", name=title)).locator("svg")
        expect(figure).to_contain_text(words)
        assert figure.bounding_box()["width"] > 300


def test_the_live_page_follows_a_run_that_does_not_depend_on_it(page, start):
    Path("runs").mkdir()
    watcher = start("watch", "runs")
    page.goto(url := watcher.stdout.readline().strip())
    expect(page.locator("main")).to_contain_text("Waiting for a run")
    faults = [{"kind": "kill", "role": "node-1", "slot": 5}]
    clock = {"slots": 10**5, "clock.mode": "real-time", "grouping.slot_s": 0.05, "faults": faults}
    launcher = start("run", "--out=runs/live", *sets(BOTH | clock))
    expect(page.locator(".chip.bad")).to_have_text("node-1: missing", timeout=60_000)
    for words in ("running", "Each UE's group", "Node load", "The controller's latest decision"):
        expect(page.locator("main")).to_contain_text(words, timeout=20_000)
    shown = re.search(r"[\d,]+ slots at", page.inner_text("main")).group()
    expect(page.locator("main")).not_to_contain_text(f" {shown}", timeout=20_000)

    connection = http.client.HTTPConnection(url.split("/")[2], timeout=20)
    connection.request("GET", "/", headers={"Host": "elsewhere.example"})
    assert url.startswith("http://127.0.0.1:") and connection.getresponse().status == 403
    watcher.kill()
    slots = summary_of(Path("runs/live"))["slots"]
    until(lambda: summary_of(Path("runs/live"))["slots"] > slots + 20)
    launcher.terminate()
