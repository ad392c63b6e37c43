"""Repeatable synthetic noise on 8-bit 4:2:0 y4m clips.

whiteN   Gaussian noise of sigma N in every plane.
cameraN  Shot and read noise seen through a gamma curve, so that shadows are noisier, and blurred as
         demosaicing would blur it, more so in chroma. N is its sigma at mid-grey.
codedN   cameraN after x264 at CRF 23, as most real footage has been.
clean    Nothing added.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
NOISES = ("white5", "white10", "white20", "camera5", "coded5", "clean")
MARKER = b"FRAME\n"

Plane = NDArray[np.uint8]  # indexed by frame, row and column
Floats = NDArray[np.float64]


def to_y4m(source: Path, target: Path) -> None:
    options = ["-map", "0:V:0", "-fps_mode", "passthrough", "-pix_fmt", "yuv420p"]
    subprocess.run([*FFMPEG, "-i", f"file:{source}", *options, str(target)], check=True)


def read_y4m(path: Path) -> list[Plane]:
    header, _, body = path.read_bytes().partition(b"\n")
    width, height = map(int, re.findall(rb" W(\d+) H(\d+)", header)[0])
    shapes = [(height, width)] + [((height + 1) // 2, (width + 1) // 2)] * 2
    ends = np.cumsum([len(MARKER)] + [rows * columns for rows, columns in shapes])
    frames = np.frombuffer(body, np.uint8).reshape(-1, ends[-1])
    return [frames[:, ends[p] : ends[p + 1]].reshape(-1, *shapes[p]) for p in range(3)]


def blurred_noise(random: np.random.RandomState, shape: tuple[int, ...], blur: float) -> Floats:
    reach = int(np.ceil(3 * blur))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / blur) ** 2)
    taps /= np.sqrt((taps**2).sum())
    noise = random.standard_normal((shape[0] + 2 * reach, shape[1] + 2 * reach))
    for axis in (0, 1):
        noise = np.lib.stride_tricks.sliding_window_view(noise, len(taps), axis) @ taps
    return noise


def camera_gain(luma: Plane) -> Floats:
    """The noise relative to that at mid-grey: 2.9 at black, 0.9 at white."""
    lifted = 0.08 + 0.92 * np.append(np.clip((np.arange(256) - 16) / 219, 0, 1), 0.5)
    spread: Floats = np.sqrt(lifted**2.2 + 0.02) * lifted**-1.2
    return (spread / float(spread[-1]))[luma]


def noisy_plane(planes: list[Plane], n: int, p: int, kind: str, sigma: float, seed: int) -> bytes:
    # Unlike Generator's, RandomState's stream is the same in every version of NumPy.
    random, clean = np.random.RandomState([seed, n, p]), planes[p][n]
    if kind == "white":
        noise = random.standard_normal(clean.shape)
    else:
        gain = camera_gain(planes[0][n][::2, ::2] if p else planes[0][n])
        noise = gain * blurred_noise(random, clean.shape, 1.0 if p else 0.6)
    return bytes(np.clip(np.rint(clean + sigma * noise), 0, 255).astype(np.uint8).tobytes())


def add_noise(clean: Path, name: str, noisy: Path, seed: int = 1) -> float:
    """Write the noisy clip, and return the sigma that its name gives."""
    match = re.fullmatch(r"(white|camera|coded)(\d+\.?\d*)|clean", name)
    if not match:
        raise SystemExit(f"The noise is {name}; use whiteN, cameraN, codedN or clean")
    kind, sigma, planes = match[1] or "white", float(match[2] or 0), read_y4m(clean)
    with clean.open("rb") as source, noisy.open("wb") as target:
        target.write(source.readline())
        for n in range(len(planes[0])):
            target.write(MARKER)
            target.writelines(noisy_plane(planes, n, p, kind, sigma, seed) for p in range(3))
    if kind == "coded":
        coded = noisy.with_suffix(".mkv")
        options = ["-c:v", "libx264", "-crf", "23", "-threads", "1"]
        subprocess.run([*FFMPEG, "-i", str(noisy), *options, str(coded)], check=True)
        to_y4m(coded, noisy)
        coded.unlink()
    return sigma
