#!/usr/bin/python3
"""Times previews of 1080p H.264 while long jobs hold every stream, and compares with a whole job.

Usage: preview.py [DEVICE]    (auto by default)
"""

import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
harness = importlib.import_module("harness")

# The clip's one key frame is its first, so the later a frame is, the more there is to decode.
TIMES = (1, 2, 4, 7, 9.6)
COMPARED = 2


def ffmpeg(*words: str | Path) -> str:
    command = ["ffmpeg", "-nostdin", "-hide_banner", "-y", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stderr


def make_clips(media: Path) -> None:
    source = "testsrc2=size=1920x1080:rate=25:duration=10,noise=alls=10:allf=t"
    codec = "-c:v libx264 -preset veryfast -b:v 25M -maxrate 25M -bufsize 6250k -sc_threshold 0"
    ffmpeg("-f", "lavfi", "-i", source, *codec.split(), media / "in.mp4")
    ffmpeg("-stream_loop", "9", "-i", media / "in.mp4", "-c", "copy", media / "long.mp4")


def time_preview(daemon: Any, media: Path, seconds: float) -> str:
    """From the request until all three pictures have been fetched."""
    began = time.monotonic()
    job = daemon.wait(daemon.post("/v1/previews", {"input": "in.mp4", "time": seconds}).json)
    assert job["state"] == "succeeded", job
    for name in ("before", "after", "difference"):
        picture = daemon.get(f"/v1/jobs/{job['id']}/{name}.png").body
        (media / f"{seconds}.{name}.png").write_bytes(picture)
    return f"{time.monotonic() - began:.2f} ({job['result']['seconds']['total']:.2f})"


def main() -> None:
    device = ["--device", sys.argv[1] if sys.argv[1:] else "auto"]
    with tempfile.TemporaryDirectory() as folder:
        media = Path(folder)
        make_clips(media)
        daemon = harness.Daemon(media / "state", media, *device).start()
        try:
            daemon.wait(daemon.submit("in.mp4", "whole.y4m", duration=COMPARED + 1), seconds=600)
            used = daemon.get("/v1/info").json["devices"][0]
            print(f"{used['description']}: seconds (of which in the worker) for frames at {TIMES}")
            print("idle:", *(time_preview(daemon, media, seconds) for seconds in TIMES))
            jobs = [daemon.submit("long.mp4", f"{i}.mp4") for i in range(used["streams"] + 1)]
            for job in jobs[:-1]:
                harness.wait_for(lambda j=job: (daemon.job(j)["progress"] or {}).get("frames_done"))
            print("busy:", *(time_preview(daemon, media, seconds) for seconds in TIMES))
            print("jobs meanwhile:", *(daemon.job(job)["state"] for job in jobs))
        finally:
            daemon.stop()
        unchanged = ["--time", COMPARED, "--strength", 0, "--device", "cpu"]
        harness.denoised("preview", "whole.y4m", *unchanged, cwd=media)
        pair = ["-i", f"{media}/{COMPARED}.after.png", "-i", f"{media}/whole.before.png"]
        score = ffmpeg(*pair, "-lavfi", "psnr", "-f", "null", "-").split("average:")[1].split()[0]
        print(f"against the whole job: {score} dB")


if __name__ == "__main__":
    main()
