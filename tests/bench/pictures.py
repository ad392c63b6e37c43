#!/usr/bin/python3
"""Paints a noisy clip, and makes the manual's pictures from it.

Usage: pictures.py [FOLDER]    (api-docs/images by default)
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt

Plane = npt.NDArray[np.float64]

REPO = Path(__file__).resolve().parents[2]
WIDTH, HEIGHT, SHORE = 2800, 1440, 1010
random = np.random.RandomState(7)
y, x = np.mgrid[:HEIGHT, :WIDTH].astype(float)


def wander(length: int, longest: float) -> Plane:
    """A random line with detail at every scale below the longest, from about -1 to 1."""
    line = np.zeros(length)
    for step in longest / 2.0 ** np.arange(np.log2(longest) - 1):
        knots = random.uniform(-1, 1, int(length / step) + 2)
        line += np.interp(np.arange(length) / step, np.arange(len(knots)), knots) * step / longest
    return line


def paint(picture: Plane, cover: npt.ArrayLike, colour: npt.ArrayLike) -> None:
    picture += np.clip(np.asarray(cover, float), 0, 1)[..., None] * (np.asarray(colour) - picture)


def add_pines(picture: Plane, ground: Plane, tallest: int, colour: tuple[int, int, int]) -> None:
    for column in random.randint(0, WIDTH, 9000 // tallest):
        height = tallest * random.uniform(0.45, 1)
        near = np.s_[:, max(column - tallest, 0) : column + tallest]
        depth = y[near] - (ground[column] + 6 - height)
        reach = depth * (0.10 + 0.14 * (depth * 9 / height % 1))
        paint(picture[near], (reach - abs(x[near] - column)) * (depth < height), colour)


def scenery() -> Plane:
    """A lake at dusk, at twice the clip's size."""
    sky = np.array([(20, 30, 72), (62, 62, 122), (182, 104, 124), (248, 176, 118)])
    picture = np.dstack([np.interp(y, [0, 330, 600, 800], channel) for channel in sky.T])
    for _ in range(420):
        column, row = random.randint(4, WIDTH - 4), random.randint(4, 460)
        near = np.s_[row - 4 : row + 5, column - 4 : column + 5]
        glow = np.exp(-((x[near] - column) ** 2 + (y[near] - row) ** 2) / 5)
        paint(picture[near], glow * random.uniform(0.3, 1) * (1 - row / 480), (255, 250, 240))
    moon, shadow = np.hypot(x - 1850, y - 290), np.hypot(x - 1824, y - 268)
    paint(picture, np.minimum(72 - moon, shadow - 68), (252, 240, 214))
    for level, relief, colour in [(650, 190, (112, 80, 128)), (790, 130, (68, 58, 108))]:
        ridge = level + relief * wander(WIDTH, 520)
        paint(
            picture, y - ridge, colour + np.clip(y - ridge, 0, 260)[..., None] * (0.16, 0.1, 0.07)
        )
    for level, tallest, colour in [(905, 60, (40, 44, 82)), (985, 150, (20, 27, 50))]:
        ground = level + 24 * wander(WIDTH, 700)
        paint(picture, y - ground, colour)
        add_pines(picture, ground, tallest, colour)
    below = y[SHORE:] - SHORE
    ripple = wander(HEIGHT - SHORE, 12)[:, None] * (3 + below / 14)
    rows, columns = SHORE - 1 - 1.5 * below, np.clip(x[SHORE:] + ripple, 0, WIDTH - 1)
    picture[SHORE:] = 0.7 * picture[rows.astype(int), columns.astype(int)] + (8, 14, 24)
    return picture


def make_clip(path: Path) -> None:
    """Four seconds of a slow pan at 1280x720."""
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{WIDTH}x{HEIGHT}", "-i", "-"]
    steps = "loop=99:1,crop=2560:1440:2*n:0,scale=1280:720:out_color_matrix=bt709,format=yuv420p"
    filters = ["-vf", f"{steps},noise=c0s=20:c1s=12:c2s=12:allf=t", "-colorspace", "bt709"]
    codec = ["-c:v", "libx264", "-preset", "ultrafast", "-crf", "14"]
    frame = scenery().clip(0, 255).astype(np.uint8).tobytes()
    subprocess.run(["ffmpeg", "-v", "error", *raw, *filters, *codec, path], input=frame, check=True)


def ffmpeg(*words: str | Path) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words], check=True)


def main() -> None:
    sys.path.append(str(REPO / "tests" / "e2e"))
    harness, browser = map(importlib.import_module, ("harness", "browser"))
    images = Path(sys.argv[1]) if sys.argv[1:] else REPO / "api-docs" / "images"
    with tempfile.TemporaryDirectory(prefix="media-") as folder, browser.chromium() as driver:
        media = Path(folder)
        make_clip(media / "lake.mp4")
        harness.denoised("preview", "lake.mp4", "--time", 2, cwd=media)
        crop = "crop=480:360:500:110"
        side_by_side = f"[0]{crop},pad=488:360:color=white[a];[1]{crop}[b];[a][b]hstack"
        halves = ["-i", f"{media}/lake.before.png", "-i", f"{media}/lake.after.png"]
        ffmpeg(*halves, "-lavfi", side_by_side, "-q:v", "2", images / "before-after.jpg")

        daemon = harness.Daemon(media / "state", media, "--streams", 1, "--node-name", "render-1")
        try:
            daemon.start().wait(daemon.submit("lake.mp4", "lake-trial.mp4", duration=0.4))
            page = browser.Page(driver).open(daemon, width=1280)
            driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
            page.fill("input", "lake.mp4")
            page.fill("time", "2")
            page.press("Preview")
            page.find("#after")
            job = daemon.submit("lake.mp4", "lake-master.mov", encode={"codec": "prores"})
            harness.wait_for(lambda: ((daemon.job(job)["progress"] or {}).get("percent") or 0) > 30)
            page.see("#jobs", "left")
            driver.save_screenshot(str(media / "page.png"))
        finally:
            daemon.stop()
        ffmpeg("-i", media / "page.png", "-q:v", "3", images / "page.jpg")


if __name__ == "__main__":
    main()
