#!/usr/bin/env python3
"""Time other denoisers' VapourSynth plug-ins on noisy 1080p 4:2:0 frames held in memory.

    pip install numpy vsavd vapoursynth-feel vapoursynth-vszipcu vapoursynth-nlm-ispc
    vapoursynth_peers.py vszipcu

Prints milliseconds a frame, with the plug-in's start-up left out.
"""

import argparse
import importlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

vs = importlib.import_module("vapoursynth")

SIGMA = 6
DISTINCT_FRAMES = 8
NLMEANS_RADII = [(1, 2, 4), (0, 7, 3)]
BM3D_STEP_AND_RADIUS = [(8, 1), (4, 3)]

Clip = Any
Cases = Iterator[tuple[str, Callable[[], Clip]]]


def noisy_clip(pixel_format: int) -> Clip:
    blank = vs.core.std.BlankClip(
        width=1920, height=1080, format=pixel_format, length=1_000_000, keep=True
    )
    bits = blank.format.bits_per_sample
    scale = 1 / 255 if bits == 32 else 2 ** (bits - 8)
    random = np.random.default_rng(1)
    frames = [blank.get_frame(0).copy() for _ in range(DISTINCT_FRAMES)]
    for frame in frames:
        for plane in map(np.asarray, frame):
            y, x = np.ogrid[: plane.shape[0], : plane.shape[1]]
            picture = 64 + (x // 16 * 37 + y // 16 * 59) % 128
            plane[:] = (picture + SIGMA * random.standard_normal(plane.shape, np.float32)) * scale
    return vs.core.std.ModifyFrame(blank, blank, lambda n, f: frames[n % len(frames)])


def nlmeans(function: Any, clip: Clip, radii: tuple[int, int, int], **options: Any) -> Clip:
    options.update(zip("das", radii, strict=True), h=SIGMA)
    return function(function(clip, channels="Y", **options), channels="UV", **options)


def bm3d(function: Any, clip: Clip, step: int, radius: int, **options: Any) -> Clip:
    options.update(sigma=SIGMA, block_step=step, radius=radius)
    return function(clip, ref=function(clip, **options), **options)


def vszipcu() -> Cases:
    plugin, whole, real = vs.core.vszipcu, noisy_clip(vs.YUV420P8), noisy_clip(vs.YUV420PS)
    for radii in NLMEANS_RADII:
        yield f"NLMeans {radii}", partial(nlmeans, plugin.NLMeans, whole, radii, num_streams=4)
    for shape in BM3D_STEP_AND_RADIUS:
        yield f"BM3D {shape}", partial(bm3d, plugin.BM3Dv2, real, *shape, fast_fused=True)


def feel() -> Cases:
    plugin, clip = vs.core.vsfeel, noisy_clip(vs.YUV420P16)
    for radii in NLMEANS_RADII:
        yield f"NLMeans {radii}", partial(nlmeans, plugin.NLMeans, clip, radii)
    for shape in BM3D_STEP_AND_RADIUS:
        yield f"BM3D {shape}", partial(bm3d, plugin.BM3D, clip, *shape)


def vsavd() -> Cases:
    plugin, clip = importlib.import_module("vsavd"), noisy_clip(vs.YUV420P8)
    for radii in NLMEANS_RADII:
        named = dict(zip(("temporal_radius", "search_radius", "patch_radius"), radii, strict=True))
        options = {"strength": SIGMA, "channel_mode": "lumachroma", "motion_compensation": False}
        yield f"Nlm {radii}", partial(plugin.Nlm, clip, **options, **named)
    for preset in ("base", "veryfast"):
        yield f"Nl4d {preset}", partial(plugin.Nl4d, clip, preset=preset)


def ispc() -> Cases:
    clip = noisy_clip(vs.YUV420P8)
    for radii in [(0, 2, 4), (1, 2, 4)]:
        yield f"NLMeans {radii}", partial(nlmeans, vs.core.nlm_ispc.NLMeans, clip, radii)


def time_clip(clip: Clip, seconds: float) -> tuple[float, float]:
    """Returns the time that passed and the processor time, in milliseconds a frame."""
    if getattr(clip, "gpu_resident", False):
        clip = vs.core.std.GPUDownload(clip)
    frames = clip.frames(close=True)
    for _ in range(2 * vs.core.num_threads):
        next(frames)
    start, start_cpu, count = time.perf_counter(), time.process_time(), 0
    while time.perf_counter() < start + seconds or count < 2 * vs.core.num_threads:
        next(frames)
        count += 1
    passed, used = time.perf_counter() - start, time.process_time() - start_cpu
    frames.close()
    return passed * 1000 / count, used * 1000 / count


def main() -> None:
    peers = {peer.__name__: peer for peer in (vsavd, feel, vszipcu, ispc)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    for name, build in peers[args.peer]():
        try:
            passed, used = time_clip(build(), args.seconds)
            print(f"{args.peer} {name}: {passed:.3f} ms, {used:.1f} ms of processor", flush=True)
        except vs.Error as error:
            print(f"{args.peer} {name} failed: {error}", flush=True)


if __name__ == "__main__":
    main()
