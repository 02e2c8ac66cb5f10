"""The pages, in a real browser."""

import http.client
import json
import re
import shutil
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import edgebed
from edgebed.report.page import write_report
from edgebed.report.watch import LivePage
from edgebed.report.words import number
from edgebed.sweeps.plan import make_plan
from edgebed.sweeps.results import write_results
from edgebed_core.files import write_json
from support import BOTH, EXAMPLES, GROUPING, plugin, sets, summary_of, until

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split())


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def visit(page, folder):
    """Open a report, which must need no other file, fit a phone, and link only to files that are there."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(url := Path(folder, "report.html").absolute().as_uri())
    assert set(requests) == {url}
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")
    links = [link.get_attribute("href") for link in page.locator("a").all()]
    assert all(Path(folder, link).exists() for link in links)
    page.set_viewport_size({"width": 1200, "height": 800})
    return links


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def test_a_report_says_what_was_run_and_who_fared_worst_and_keeps_text_as_text(page, run):
    name = "_<img src=x onerror=alert(1)>$x^'.py"
    shutil.copy(EXAMPLES / "learner.py", name)
    done = run(BOTH | {"grouping.learner": f"{name}:Greedy", "seed": 7})
    write_report(done, ("svg", "pdf"))
    assert "figures/map.pdf" in visit(page, done.path) and not page.locator("img").count()
    assert (done.path / "figures/map.pdf").read_bytes().startswith(b"%PDF")
    expect(page.locator("header")).to_contain_text(re.compile("seed 7.*inline engine"))
    expect(card(page, "Utility")).to_contain_text(f"{done.summary['grouping']['oracle_share']:.1%} of the oracle")
    expect(card(page, "Regret").first).to_contain_text("would have gained")
    means = done.slots.groupby("ue")[["utility", "oracle_utility"]].mean()
    expect(card(page, "Worst UE")).to_contain_text(f"UE {means.utility.idxmin()} gets {number(means.utility.min())}")
    for ue, row in means.iterrows():
        cells = page.locator(f'tr[data-role="ue-{ue}"] td').all_inner_texts()
        assert cells[1:3] == [number(row.utility), number(row.oracle_utility)]
    for title, words in (("Learning against the oracle", name), ("Offloading delay", "optimum")):
        expect(card(page, title).locator("svg")).to_contain_text(words)


def test_a_failed_audit_and_the_reasons_for_null_figures_are_shown(page, run):
    done = run(GROUPING)
    claims = {"locality": {"verdict": "fail", "evidence": ["ue-2 differs"], "not_checked": ["the network"]}}
    write_json(done.path / "audit.json", {"verdict": "fail", "claims": claims})
    nulls = dict.fromkeys(["oracle_share", "jain_index", "regret"]) | {"oracle_ue_utility": [None] * 4}
    notes = {f"{name}_note": f"no {name} here" for name in ("oracle", "fairness", "regret")}
    done.summary["grouping"] |= nulls | notes
    write_report(done)
    visit(page, done.path)
    first = page.locator(".verdict").first
    expect(first).to_contain_text(re.compile(r"Audit failed\s+Locality: ue-2 differs"))
    assert first.bounding_box()["y"] < 200
    expect(first).to_have_css("background-color", "rgb(179, 36, 11)")
    for words in (*notes.values(), "Not checked: the network"):
        expect(page.locator("main")).to_contain_text(words)


def test_the_map_slides_through_time_and_marks_every_fault(page, run):
    faults = [{"kind": "kill", "role": role, "slot": 100} for role in ("ue-3", "macro")]
    faults.append({"kind": "drop", "role": "node-2", "slot": 0, "slots": 30})
    done = run({"slots": 200, "network.speed_mps": 3, "faults": faults}, "paper-grouping")
    write_report(done)
    visit(page, done.path)

    def troubled(mark):
        return {each.get_attribute("data-role") for each in page.locator(f".map [data-role]:has({mark})").all()}

    def place():
        return page.locator('.map [data-role="ue-0"] > g').get_attribute("transform")

    assert troubled(".gone") == {"ue-3", "node-25"}
    expect(page.locator("output")).to_have_text(re.compile(r"slots \d+ to 199"))
    expect(card(page, "Node load")).to_contain_text(page.inner_text("output"))
    assert "node-25" not in page.inner_text("main")
    measure = "all => all.map(text => text.getBBox()).map(box => [box.x + box.width / 2, box.y, box.width])"
    boxes = page.locator(".map [data-role] text").evaluate_all(measure)
    assert len(boxes) > 35
    assert not any(abs(a[0] - b[0]) < (a[2] + b[2]) / 2 and abs(a[1] - b[1]) < 10 for a, b in combinations(boxes, 2))

    at_the_end = place()
    page.get_by_role("slider").fill("0")
    assert troubled(".fault") == {"node-2"} and place() != at_the_end
    last = int(re.fullmatch(r"slots 0 to (\d+)", page.inner_text("output"))[1])
    page.locator('tr[data-role="ue-3"]').hover()
    utility = done.slots.query(f"ue == 3 and slot <= {last}").utility.mean()
    said = re.fullmatch(r"UE 3: sent to (.*); utility (.*) a slot", page.inner_text(".readout"))
    assert float(said[2].replace(",", "")) == pytest.approx(utility, rel=2e-3)
    assert page.locator(".link.lit").count() == 2
    page.locator('.map [data-role="ue-7"] .marker').hover()
    expect(page.locator("tr.lit")).to_have_attribute("data-role", "ue-7")


def test_a_sweep_tells_of_its_failures_first_and_tells_18_series_apart(page, run):
    learners = ["random"]
    for folder in ("one", "two"):
        Path(folder).mkdir()
        learners.append(f"{shutil.copy(EXAMPLES / 'learner.py', folder)}:Greedy")
    vary = {"grouping.learner": learners, "channel.bands": [1, 2, 3, 4, 5, 6]}
    plan, done = make_plan(None, vary, GROUPING, {"seeds": 3}, "inline"), run(GROUPING)
    plan.table = plan.table.model_copy(update={"figures": ["grouping.sum_utility", "learning", "fairness"]})

    def outcome(point, seed):
        if point.columns["grouping.learner"] == "random" and seed == 2:
            return "it <b>died</b>"
        summary = json.loads(json.dumps(done.summary)) | {"seed": seed}
        summary["grouping"]["sum_utility"] = 100 * seed + 10 * learners.index(point.columns["grouping.learner"])
        return summary, done.overview["curves"]

    write_results(plan, outcome, Path("out"), plots=True)
    assert {"results.csv", "figures/grouping-sum_utility.pdf", "figures/fairness.svg"} <= set(visit(page, "out"))
    expect(page.locator("h1")).to_have_text("Learner by number of bands")
    expect(page.locator(".verdict")).to_contain_text(re.compile("6 of 54 runs failed.*6 points with 2 seeds", re.S))
    expect(page.locator("section").first).to_contain_text("it <b>died</b>")
    cells = card(page, "Difference from random").locator("tbody tr").first.locator("td").all_inner_texts()
    assert (cells[0], cells[2], cells[4].split("\n")[0]) == ("one/learner.py:Greedy", "2", "+10 ± 0")

    words = card(page, "Sum utility").locator("svg text").all_text_contents()
    assert words[:7] == [*"123456", "Number of bands"]
    legend = card(page, "Learning").locator("svg [id^=legend]")
    assert len(set(legend.locator("text").all_text_contents())) == 18
    assert len({line.get_attribute("style") for line in legend.locator("path").all()}) == 18


def test_the_live_page_waits_follows_and_tells_the_truth(page, start):
    watcher = start("watch", "runs")
    page.goto(url := watcher.stdout.readline().strip())
    status = page.locator(".verdict h2").first
    expect(status).to_have_text("Waiting for a run")
    faults = [{"kind": "kill", "role": "node-1", "slot": 5}]
    clock = {
        "slots": 10**5,
        "clock.mode": "real-time",
        "grouping.slot_s": 0.05,
        "grouping.transmit_s": 0.05,
        "faults": faults,
    }
    launcher = start("run", "--out=runs/live", *sets(GROUPING | clock))
    expect(page.locator(".chip.bad")).to_have_text("node-1: missing")
    expect(status).to_have_text("Still running")
    expect(page.locator("#progress")).to_contain_text(re.compile(r"\d+ of 100,000 slots \(\d+%\)"))
    expect(page.locator(".map .ue")).to_have_count(4)

    card(page, "Utility").locator("p").first.select_text()
    selected, progress = page.evaluate("String(getSelection())"), page.inner_text("#progress")
    expect(page.locator("#progress")).not_to_have_text(progress)
    assert page.evaluate("String(getSelection())") == selected != ""

    connection = http.client.HTTPConnection(url.split("/")[2], timeout=20)
    connection.request("GET", "/", headers={"Host": "elsewhere.example"})
    assert url.startswith("http://127.0.0.1:") and connection.getresponse().status == 403
    watcher.kill()
    expect(status).to_have_text("Status unknown")
    expect(page.locator(".chip.good")).to_have_count(0)
    slots = summary_of(Path("runs/live"))["slots"]
    until(lambda: summary_of(Path("runs/live"))["slots"] > slots)
    launcher.terminate()


def test_a_slow_step_is_running_a_killed_run_is_not_and_nobody_outlives_a_failure(start, run, monkeypatch):
    monkeypatch.setattr("edgebed.report.watch.RECENT_S", 0)  # any step is then a slow one
    slow = GROUPING | {"grouping.learner": plugin("Slow"), "grouping.options.pause_s": 200}
    process = start("run", "--engine=inline", "--out=slow", *sets(slow))
    with LivePage(Path("slow"), 0) as live:
        until(lambda: "<h2>Still running" in live.current())
        process.kill()
        process.wait()
        assert "Run interrupted" in live.current() and "are alive" not in live.current()
    with pytest.raises(edgebed.RunFailed):
        broken = GROUPING | {"grouping.learner": plugin("Scripted"), "grouping.options.action": "1 / 0"}
        edgebed.run(None, broken, engine="inline", out="failed")
    text = Path("failed/report.html").read_text()
    assert "Run failed" in text and "ue-0: failed" in text and "are alive" not in text
