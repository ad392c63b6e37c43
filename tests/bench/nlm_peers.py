#!/usr/bin/env python3
"""Run nlmeans beside FFmpeg's, and fastnlm beside OpenCV's, on a clip scaled to 1080p with noise.

    nlm_peers.py build/denoised CLIP [--device cuda]

Times are the best of a few rounds. Fails unless fastnlm equals OpenCV in every sample.
Needs ffmpeg, numpy and OpenCV's cv2.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

cv2 = importlib.import_module("cv2")

WIDTH, HEIGHT = 1920, 1080
NLMEANS_FRAMES, FASTNLM_FRAMES = 60, 3
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
LUMA_H, CHROMA_H = 8, 6

Picture = tuple[Any, Any]  # Y, and U with V as two channels


def run(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)


def make_clip(source: Path, target: Path, frames: int) -> None:
    graph = f"scale={WIDTH}:{HEIGHT},format=yuv420p,noise=alls=12:allf=t"
    run(*FFMPEG, "-stream_loop", -1, "-i", source, "-vf", graph, "-frames:v", frames, target)


def read_clip(path: Path) -> list[Picture]:
    luma, marker = WIDTH * HEIGHT, len(b"FRAME\n")
    body = np.frombuffer(path.read_bytes().partition(b"\n")[2], np.uint8)
    frames = body.reshape(-1, marker + luma * 3 // 2)[:, marker:]
    return [
        (f[:luma].reshape(HEIGHT, -1), np.dstack(list(f[luma:].reshape(2, HEIGHT // 2, -1))))
        for f in frames
    ]


def compare(name: str, frames: int, rounds: int, *contenders: Callable[[], object]) -> None:
    """Times ours and then the peer's, in turns, by the clock and by the processor."""
    times = np.zeros((rounds, 2, 2))
    for turn in times:
        for result, contender in zip(turn, contenders, strict=True):
            start = np.array([time.perf_counter(), sum(os.times()[:4])])
            contender()
            result[:] = np.array([time.perf_counter(), sum(os.times()[:4])]) - start
    for kind, (ours, peer) in zip(("passed", "processor"), times.min(0).T * 1000 / frames):
        print(f"{name}, {kind}: {ours:.1f} ms a frame against {peer:.1f}, {peer / ours:.1f} times")


def opencv(pictures: list[Picture], norm: int, temporal_size: int = 1) -> Picture:
    """The middle picture, denoised."""
    middle = len(pictures) // 2

    def denoise(part: int, h: int) -> Any:
        planes, options = [picture[part] for picture in pictures], {"h": [h], "normType": norm}
        if temporal_size == 1:
            return cv2.fastNlMeansDenoising(planes[middle], **options)
        return cv2.fastNlMeansDenoisingMulti(planes, middle, temporal_size, **options)

    return denoise(0, LUMA_H), denoise(1, CHROMA_H)


def check_fastnlm(fastnlm: Callable[..., None], pictures: list[Picture], out: Path) -> None:
    for name, norm, size in [
        ("l2", cv2.NORM_L2, 1),
        ("l1", cv2.NORM_L1, 1),
        ("l2", cv2.NORM_L2, 3),
    ]:
        fastnlm("--norm", name, "--temporal-size", size)
        ours, theirs = read_clip(out)[len(pictures) // 2], opencv(pictures, norm, size)
        different = sum(int((a != b).sum()) for a, b in zip(ours, theirs, strict=True))
        print(f"fastnlm {name}, {size} frames: {different} samples differ from OpenCV's")
        if different:
            sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("denoised")
    parser.add_argument("clip", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3, help="0 only checks the samples")
    args = parser.parse_args()
    cv2.ocl.setUseOpenCL(False)
    print(f"OpenCV {cv2.__version__}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        long, short, out = (Path(folder, f"{name}.y4m") for name in ("long", "short", "out"))
        denoised = partial(run, args.denoised, "run", "--device", args.device, "--overwrite")
        fastnlm = partial(denoised, short, out, "--algorithm", "fastnlm")
        fastnlm = partial(fastnlm, "--h", LUMA_H, "--chroma-h", CHROMA_H)
        make_clip(args.clip, short, FASTNLM_FRAMES)
        pictures = read_clip(short)
        check_fastnlm(fastnlm, pictures, out)
        if not args.rounds:
            return
        compare(
            "fastnlm beside OpenCV",
            FASTNLM_FRAMES,
            args.rounds,
            fastnlm,
            lambda: [opencv([picture], cv2.NORM_L2) for picture in pictures],
        )
        make_clip(args.clip, long, NLMEANS_FRAMES)
        matched = ("--temporal-radius", 0, "--h", LUMA_H)
        theirs = f"nlmeans=p=9:r=5:s={LUMA_H * 9 / 10}"
        compare(
            "nlmeans beside FFmpeg",
            NLMEANS_FRAMES,
            args.rounds,
            partial(denoised, long, "-", "--algorithm", "nlmeans", *matched),
            partial(run, *FFMPEG, "-i", long, "-vf", theirs, "-f", "yuv4mpegpipe", "-"),
        )


if __name__ == "__main__":
    main()
