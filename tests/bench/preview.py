#!/usr/bin/python3
"""Times previews of 1080p while long jobs hold every stream, and compares one with a whole job."""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
harness = importlib.import_module("harness")

# The clips' one key frame is their first, so the later a frame is, the more there is to decode.
TIMES = (1, 4, 9.6)
REPEATS = 3
COMPARED = 4
RATE = "-b:v {0}M -maxrate {0}M -bufsize {0}M"
X264 = f"-c:v libx264 -preset veryfast {RATE.format(25)} -sc_threshold 0"
X265 = f"-c:v libx265 -preset ultrafast {RATE.format(15)} -x265-params log-level=none:scenecut=0"
VERSIONS = {
    "h264.mkv": "-c copy",
    "h264.ts": "-c copy",
    "hevc.mp4": f"{X265} -pix_fmt yuv420p10le",
    "h264-422.mp4": f"{X264} -pix_fmt yuv422p10le",
}


def ffmpeg(*words: str | Path) -> str:
    command = ["ffmpeg", "-nostdin", "-hide_banner", "-y", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stderr


def make_clips(media: Path, footage: str | None) -> None:
    scene = ["-stream_loop", "-1", "-i", footage] if footage else ["-f", "lavfi", "-i", "testsrc2"]
    graph = "setpts=N/25/TB,scale=1920:1080,format=yuv420p,noise=alls=10:allf=t"
    first = media / "h264.mp4"
    ffmpeg(*scene, "-an", "-vf", graph, "-r", "25", "-t", "10", *X264.split(), first)
    ffmpeg("-stream_loop", "19", "-i", first, "-c", "copy", media / "long.mp4")
    for name, coding in VERSIONS.items():
        ffmpeg("-i", first, *coding.split(), media / name)
    os.sync()  # or the queue's commits would wait for these files


def time_preview(daemon: Any, media: Path, name: str, seconds: float) -> float:
    """From the request until all three pictures have been fetched."""
    began = time.monotonic()
    job = daemon.wait(daemon.post("/v1/previews", {"input": name, "time": seconds}).json)
    assert job["state"] == "succeeded", job
    kinds = ("before", "after", "difference")
    pictures = [daemon.get(f"/v1/jobs/{job['id']}/{kind}.png").body for kind in kinds]
    spent = time.monotonic() - began
    (media / f"{name}-{seconds}.png").write_bytes(pictures[1])
    return spent


def print_row(daemon: Any, media: Path, name: str, busy: bool) -> None:
    def cell(seconds: float) -> str:
        times = []
        for _ in range(REPEATS):
            time.sleep(0.5 * busy)  # the jobs rest for a preview, and are to get going again
            times.append(time_preview(daemon, media, name, seconds))
        return f"{statistics.median(times):.2f} ({max(times):.2f})"

    print(f"| {name}, {'busy' if busy else 'idle'} | {' | '.join(map(cell, TIMES))} |")


def print_table(daemon: Any, media: Path) -> None:
    device = daemon.get("/v1/info").json["devices"][0]
    print(f"{device['description']}: median (longest) seconds for the frames at {TIMES} s")
    print_row(daemon, media, "h264.mp4", busy=False)
    jobs = [daemon.submit("long.mp4", f"{i}.mp4") for i in range(device["streams"] + 1)]
    harness.wait_for(
        lambda: all((daemon.job(job)["progress"] or {}).get("frames_done") for job in jobs[:-1])
    )
    for name in ("h264.mp4", *VERSIONS):
        print_row(daemon, media, name, busy=True)
    print("jobs meanwhile:", *(daemon.job(job)["state"] for job in jobs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--footage", help="a clip to add noise to, for a test card")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        media = Path(folder)
        make_clips(media, args.footage)
        daemon = harness.Daemon(media / "state", media, "--device", args.device).start()
        try:
            daemon.wait(daemon.submit("h264.mp4", "whole.y4m", duration=COMPARED + 1), seconds=600)
            print_table(daemon, media)
        finally:
            daemon.stop()
        unchanged = ["--time", COMPARED, "--strength", 0, "--device", "cpu"]
        harness.denoised("preview", "whole.y4m", *unchanged, cwd=media)
        pair = ["-i", f"{media}/h264.mp4-{COMPARED}.png", "-i", f"{media}/whole.before.png"]
        score = ffmpeg(*pair, "-lavfi", "psnr", "-f", "null", "-").split("average:")[1].split()[0]
        print(f"against the whole job: {score} dB")


if __name__ == "__main__":
    main()
