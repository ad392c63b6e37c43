"""Refit collab's rules to noisy copies of a folder of clean clips, each of 20 frames or more.

Use many small clips, and none of those that the result will be scored on.
"""

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

from noisy import add_noise, to_y4m

# Each clip gets one copy with each of these noises, at a sigma drawn from the range.
NOISES = (
    ("white", 0, 1),
    ("white", 2, 8),
    ("white", 8, 25),
    ("camera", 2, 10),
    ("coded", 3, 5),
    ("coded", 4, 8),
)


def make_examples(clips: list[Path], folder: Path) -> list[str]:
    draw = random.Random(1)
    paths: list[str] = []
    for number, clip in enumerate(clips):
        clean = folder / f"{number}.y4m"
        to_y4m(clip, clean)
        for kind, low, high in NOISES:
            noisy = folder / f"{number}-{len(paths)}.y4m"
            add_noise(clean, f"{kind}{draw.uniform(low, high):.2f}", noisy, seed=len(paths) + 2)
            paths += [str(clean), str(noisy)]
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fit", help="the fitting program")
    parser.add_argument("clips", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--patches", default="20000", help="for each stage")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = make_examples(sorted(args.clips.iterdir()), Path(folder))
        done = subprocess.run([args.fit, args.patches, *paths], check=True, stdout=subprocess.PIPE)
    args.output.write_bytes(done.stdout)


if __name__ == "__main__":
    main()
