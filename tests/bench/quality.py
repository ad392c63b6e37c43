"""Add known noise to clean clips, denoise them, and print PSNR and SSIM against the originals.

denoised is told nothing about the noise. Each of FFmpeg's filters is run at several strengths, and
keeps the one that does best on each clip, which no user could choose without the original.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from noisy import FFMPEG, NOISES, add_noise, read_y4m, to_y4m

PSNR_CAP_DB = 70
OURS = {
    **{f"collab {name}": ["--preset", name] for name in ("fast", "balanced", "best")},
    **{name: ["--algorithm", name] for name in ("nlmeans", "fastnlm", "knn", "3dnr")},
    "nlmeans motion": ["--algorithm", "nlmeans", "--temporal-radius", "2", "--motion"],
}
# Each takes the noise's sigma, times one of STRENGTHS.
THEIRS: dict[str, Callable[[float], str]] = {
    "ffmpeg hqdn3d": lambda s: f"hqdn3d={1.6 * s}:{1.6 * s}:{2 * s}:{2 * s}",
    "ffmpeg fftdnoiz": lambda s: f"fftdnoiz=sigma={min(2.8 * s, 100)}:prev=1:next=1",
    "ffmpeg nlmeans": lambda s: f"nlmeans=s={min(max(0.5 * s, 1), 30)}:p=5:r=11",
    "ffmpeg bm3d": lambda s: f"bm3d=sigma={3.5 * s}:block=4:bstep=4",
}
STRENGTHS = (0.7, 1.0, 1.4, 2.0)

Score = tuple[float, float, float]  # luma PSNR, chroma PSNR, luma SSIM


def score(clean: Path, other: Path) -> Score:
    """Each figure is the mean of its frames' figures."""
    errors = [
        ((a.astype(np.float32) - b) ** 2).mean(axis=(1, 2), dtype=np.float64)
        for a, b in zip(read_y4m(clean), read_y4m(other), strict=True)
    ]
    luma, chroma = (
        float(np.minimum(10 * np.log10(255**2 / np.maximum(e, 1e-9)), PSNR_CAP_DB).mean())
        for e in (errors[0], (errors[1] + errors[2]) / 2)
    )
    command = ["ffmpeg", "-nostdin", "-i", str(clean), "-i", str(other), "-lavfi", "ssim"]
    log = subprocess.run([*command, "-f", "null", "-"], check=True, capture_output=True, text=True)
    return luma, chroma, float(re.findall(r"SSIM Y:([\d.]+)", log.stderr)[0])


def score_row(row: str, clean: Path, noisy: Path, sigma: float, denoised: list[str]) -> Score:
    out = noisy.with_name("out.y4m")
    if row == "input":
        return score(clean, noisy)
    if row in OURS:
        commands = [[*denoised, "--overwrite", *OURS[row], "--", str(noisy), str(out)]]
    else:
        filters = [THEIRS[row](sigma * strength) for strength in STRENGTHS]
        commands = [[*FFMPEG, "-i", str(noisy), "-vf", graph, str(out)] for graph in filters]
    scores = []
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        scores.append(score(clean, out))
    return max(scores)


def score_clip(clip: Path, noise: str, rows: list[str], denoised: list[str]) -> dict[str, Score]:
    with tempfile.TemporaryDirectory() as folder:
        clean, noisy = Path(folder, "clean.y4m"), Path(folder, "noisy.y4m")
        to_y4m(clip, clean)
        sigma = add_noise(clean, noise, noisy)
        # With no noise to tune to, FFmpeg's filters would be set to do nothing.
        return {r: score_row(r, clean, noisy, sigma, denoised) for r in rows if sigma or r in OURS}


def print_tables(results: dict[str, list[dict[str, Score]]], rows: list[str]) -> None:
    for i, (title, digits) in enumerate((("Luma PSNR", 2), ("Chroma PSNR", 2), ("Luma SSIM", 3))):
        print(f"\n| {title} | {' | '.join(results)} |\n|---|{'---:|' * len(results)}")
        for row in rows:
            cells = [
                f"{np.mean([clip[row][i] for clip in clips]):.{digits}f}" if row in clips[0] else ""
                for clips in results.values()
            ]
            print(f"| {row} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("denoised", help="the program")
    parser.add_argument("clips", type=Path, help="a folder of short clean clips")
    parser.add_argument("--noise", default=",".join(NOISES), help="default: %(default)s")
    parser.add_argument("--rows", default="", help="a regular expression that picks filters")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int, default=1, help="clips to work on at once")
    args = parser.parse_args()
    clips = sorted(p for p in args.clips.glob("*") if p.suffix in (".mkv", ".y4m", ".mov", ".mp4"))
    if not clips:
        sys.exit(f"There is no .mkv, .y4m, .mov or .mp4 clip in {args.clips}")
    rows = ["input", *(row for row in [*OURS, *THEIRS] if re.search(args.rows, row))]
    denoised = [args.denoised, "run", "--device", args.device]
    with ThreadPoolExecutor(args.jobs) as pool:
        pending = {
            noise: [pool.submit(score_clip, clip, noise, rows, denoised) for clip in clips]
            for noise in args.noise.split(",")
        }
    print_tables({noise: [f.result() for f in futures] for noise, futures in pending.items()}, rows)


if __name__ == "__main__":
    main()
