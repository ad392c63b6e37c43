"""The web page, in headless Chromium."""

import http.client
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

# ruff: noqa: E402
pytest.importorskip("selenium")

from browser import Page, chromium
from faults import Folder, with_faults
from harness import make_clip, wait_for
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

TAG = "<img src=x onerror=\"document.title='ran'\"> it's $(true).mkv"


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser):
    """Also requires that no script fails, and that the page breaks no rule of its own policy."""
    yield Page(browser)
    browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def test_preview_adjust_submit_and_watch_it_finish(page, daemon, media):
    make_clip(media / TAG, size="160x120")
    page.open(daemon).fill("input", TAG)
    page.find("#field-denoise-algorithm").send_keys("knn")
    page.press("Preview")
    page.see("#preview-facts", "160×120 at 0.00 s · noise Y")
    assert page.picture("after") != page.picture("before")
    page.fill("denoise-strength", "0")
    wait_for(lambda: page.picture("after") == page.picture("before"), "strength 0 to show")

    drag = webdriver.ActionChains(page.driver, duration=0)
    drag.drag_and_drop_by_offset(page.find("#split"), -200, 0).perform()
    assert int(page.find("#split").get_attribute("aria-valuenow")) < 40
    assert page.find("#after").size["width"] > 160
    page.press("1:1")
    assert page.find("#after").size["width"] == 160
    page.press("Difference")
    page.find("#difference")

    page.fill("denoise-strength", "1,5")
    page.see("#sliders", "strength is")
    page.fill("denoise-strength", "1.5")
    page.press("Add to queue")
    page.see("#jobs", "5 frames in")
    output = TAG.replace(".mkv", ".denoised.mkv")
    assert page.text("#jobs .name") == f"{TAG} → {output}"
    assert (media / output).exists()
    assert page.run("return [document.title, document.images.length]") == ["denoised", 4]

    page.press("Add to queue")
    page.see("#main-fields", "set overwrite")
    page.fill("output", "by curl's hand.mkv")
    quiet = {"PATH": os.environ["PATH"]}
    reply = subprocess.run(["sh", "-c", page.text("#curl")], capture_output=True, env=quiet)
    job = json.loads(reply.stdout)
    assert (job["input"], job["output"]) == (f"{media}/{TAG}", f"{media}/by curl's hand.mkv")
    assert (job["denoise"]["algorithm"], job["denoise"]["strength"]) == ("knn", 1.5)


def test_the_preview_follows_a_change_of_clip(page, daemon, media):
    make_clip(media / "long.mkv", frames=50, size="96x64")
    slider = "return Number(document.querySelector('#sliders [type=range]').max)"
    page.open(daemon).fill("input", "long.mkv")
    page.find("#field-denoise-algorithm").send_keys("knn")
    page.fill("time", "1")
    page.press("Preview")
    page.see("#preview-facts", "long.mkv · 96×64 at 1.00 s")
    assert page.run(slider) == 2

    page.fill("input", "in.mkv")
    page.press("Preview")
    page.see("#sliders", "time is 1")
    page.see("#stage.stale", "time is 1")
    assert page.run(slider) != 2
    page.fill("time", "0")
    page.see("#preview-facts", "in.mkv · 64×48 at 0.00 s")
    page.find("#stage:not(.stale)")
    assert page.run(slider) == 0.2
    assert "time is" not in page.text("#previewer")

    page.fill("input", "long.mkv")
    page.see("#preview-facts", "long.mkv · 96×64 at 0.00 s")
    assert page.picture("after") != page.picture("before")
    page.fill("denoise-strength", "0")
    wait_for(lambda: page.picture("after") == page.picture("before"), "strength 0 to show")


def test_a_failed_job_is_edited_as_its_error_advises(page, daemon, media, library):
    shutil.copy2(library["size-change.ts"], media)
    settings = {
        "denoise": {"algorithm": "knn", "radius": 2, "strength": 1.5},
        "encode": {"codec": "ffv1"},
        "metadata": {"note": TAG, "asset": 2**62 + 1},
        "priority": 70,
        "overwrite": True,
    }
    failed = daemon.wait(daemon.submit("size-change.ts", "mended.mkv", **settings))
    page.open(daemon).see("#jobs .problem", "set on_format_change to scale")
    assert page.text("#jobs .problem") == f"Error: {failed['error']['detail']}"
    page.fill("denoise-keep_grain", "0.5")
    page.press("Edit", "#jobs")
    assert page.driver.switch_to.active_element == page.find("#field-on_format_change")
    page.find("#field-on_format_change").send_keys("scale")
    page.press("Add to queue")
    page.see("#jobs", "succeeded")
    job = daemon.job(page.rows()[0].removeprefix("job-"))
    assert job["on_format_change"] == "scale"
    for name in ("input", "output", *settings):
        assert job[name] == failed[name]


def test_a_warning_says_that_damage_was_concealed(page, daemon, media, library):
    shutil.copy2(library["corrupt-middle.ts"], media)
    daemon.submit("corrupt-middle.ts", "out.mkv", on_damage="conceal", denoise={"algorithm": "knn"})
    page.open(daemon).see("#jobs", "the damage was concealed")


def test_the_form_suits_a_small_screen_and_the_algorithm(page, daemon):
    page.open(daemon).driver.set_window_size(1366, 768)
    page.find("#field-denoise-preset").send_keys("best")
    page.see("#curl", '"preset": "best"')
    page.find("#field-denoise-algorithm").send_keys("nlmeans")
    assert "Preset" not in page.text("#job") and "preset" not in page.text("#curl")
    page.find("#job summary").click()
    in_view = "scrollTo(0, 0); return arguments[0].getBoundingClientRect().bottom <= innerHeight"
    assert page.run(in_view, page.find("#submit"))


def test_progress_cancel_pause_and_retry_in_a_narrow_window(page, serve, media):
    daemon = serve(env=with_faults())
    (media / "notes.mkv").write_text("not a video")
    daemon.submit("notes.mkv", "notes-out.mkv", metadata={"note": TAG})
    job = Folder(media / "out", "slow").start(daemon)
    row = f"#job-{job['id']}"
    page.open(daemon, width=400).see("#jobs", "The input cannot be read")
    page.see(row, "%")
    page.find(f"{row} progress")
    page.see("#nodes", "cpu")
    page.find("#jobs li:last-child summary").click()
    page.see("#jobs li:last-child dl", "<img src=x")
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")

    page.press("Pause")
    page.find("#paused")
    page.press("Cancel", row)
    page.see(row, "canceled")
    assert daemon.job(job)["state"] == "canceled"
    page.press("Retry", row)
    page.see("#states", "Queued 1")
    daemon.stop()
    page.see("#offline", "The daemon cannot be reached")


def test_it_asks_for_the_token(page, serve, tmp_path):
    (tmp_path / "token").write_text("a-long-enough-token\n")
    daemon = serve("--token-file", tmp_path / "token")
    assert "default-src 'self'" in daemon.get("/").headers["Content-Security-Policy"]
    page.open(daemon).find("#token").send_keys("wrong", Keys.ENTER)
    page.find("#login-problem")
    page.find("#token").send_keys(" a-long-enough-token ", Keys.ENTER)
    page.fill("input", "in.mkv")
    page.press("Preview")
    page.find("#after")
    assert "Bearer $TOKEN" in page.text("#curl")


def test_a_long_queue_is_loaded_a_page_at_a_time(page, serve):
    daemon = serve("--device", "none")

    def submit_share(share):
        connection = http.client.HTTPConnection("127.0.0.1", daemon.port)
        for i in range(share, 10000, 16):
            connection.request("POST", "/v1/jobs", f'{{"input":"in.mkv","output":"{i}.mkv"}}')
            assert b'"queued"' in connection.getresponse().read()
        connection.close()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(submit_share, range(16)))
    page.open(daemon).see("#states", "Queued 10,000")
    first = page.rows()
    page.press("Older")
    wait_for(lambda: len({*first, *page.rows()}) == 40, "the second page")
    page.press("Newer")
    wait_for(lambda: page.rows() == first, "the first page")
    largest = "Math.max(...performance.getEntriesByType('resource').map((r) => r.transferSize))"
    assert 0 < page.run(f"return {largest}") < 50_000
    assert page.run("return document.querySelectorAll('*').length") < 2000
