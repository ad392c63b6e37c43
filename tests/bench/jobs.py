"""Time whole jobs beside FFmpeg and OpenCV, and print one table.

    jobs.py PROGRAM [ROW_PATTERN...] [--footage FILE] [--scale N] [--list]

Every time is wall clock from start to finished file, with all files on a RAM disk.
"""

import argparse
import contextlib
import fnmatch
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
LOOP_FRAMES = 25


@dataclass(frozen=True)
class Source:
    """A second of noisy video, repeated without coding it again."""

    name: str
    size: str
    pixels: str
    coding: str  # how it is made
    transcode: str  # the encoder settings that denoised picks for it


X264, X265 = "-c:v libx264 -crf 16", "-c:v libx265 -crf 18 -x265-params log-level=none"
FAST_X264 = "-c:v libx264 -preset veryfast -threads 4 -b:v {0}M -maxrate {0}M -bufsize {1}k"
FAST_X265 = FAST_X264.replace("x264 -preset veryfast", "x265 -preset ultrafast")
FAST_X265 += " -x265-params log-level=none"
PRORES = "-c:v prores_ks -profile:v hq"
FFV1 = "-c:v ffv1 -level 3 -g 1 -slicecrc 1 -slices"

H264_480 = Source("h264-480p.mp4", "854x480", "yuv420p", FAST_X264.format(5, 1250), X264)
H264_1080 = Source("h264-1080p.mp4", "1920x1080", "yuv420p", FAST_X264.format(25, 6250), X264)
H264_HEAVY = Source("h264-1080p-60M.mp4", "1920x1080", "yuv420p", FAST_X264.format(60, 15000), X264)
H264_4K = Source("h264-4k10.mp4", "3840x2160", "yuv420p10le", FAST_X264.format(100, 25000), X264)
HEVC_1080 = Source("hevc-1080p.mp4", "1920x1080", "yuv420p", FAST_X265.format(15, 3750), X265)
HEVC_4K = Source("hevc-4k10.mp4", "3840x2160", "yuv420p10le", FAST_X265.format(60, 15000), X265)
PRORES_1080 = Source("prores-1080p.mov", "1920x1080", "yuv422p10le", PRORES, PRORES)
PRORES_4K = Source("prores-4k10.mov", "3840x2160", "yuv422p10le", PRORES, PRORES)
FFV1_480 = Source("ffv1-480p.mkv", "854x480", "yuv420p", f"{FFV1} 16", f"{FFV1} 16")
FFV1_1080 = Source("ffv1-1080p.mkv", "1920x1080", "yuv420p", f"{FFV1} 16", f"{FFV1} 16")
FFV1_4K = Source("ffv1-4k10.mkv", "3840x2160", "yuv420p10le", f"{FFV1} 64", f"{FFV1} 64")
Y4M_480 = Source("y4m-480p.y4m", "854x480", "yuv420p", "", "")
Y4M = Source("y4m-1080p.y4m", "1920x1080", "yuv420p", "", "")
Y4M_4K = Source("y4m-4k10.y4m", "3840x2160", "yuv420p10le", "-strict -1", "")
FILTERS = ("nlmeans", "collab", "knn", "3dnr", "fastnlm")


@dataclass(frozen=True)
class Row:
    source: Source
    frames: int
    via: Literal["http", "cli", "pipe"] = "http"
    algorithm: str = "collab"
    speed: str | None = None
    jobs: int = 1
    peer: Literal["transcode", "nlmeans_opencl", "opencv", "serial", "copy"] = "transcode"
    decoder: str = "auto"
    label: str = ""

    @property
    def name(self) -> str:
        parts = [Path(self.source.name).stem, self.algorithm, self.via, self.speed, self.label]
        return "/".join(part for part in parts if part)


ROWS = [
    Row(H264_1080, 200),
    Row(H264_1080, 200, via="cli"),
    Row(H264_1080, 300, speed="veryfast"),
    Row(H264_1080, 300, speed="veryfast", decoder="software", label="software"),
    Row(H264_1080, 300, speed="veryfast", via="cli", peer="nlmeans_opencl", label="opencl"),
    Row(H264_1080, 25, label="short"),
    Row(H264_1080, 25, speed="veryfast", label="short"),
    Row(H264_1080, 50, speed="veryfast", jobs=8, peer="serial", label="eight"),
    Row(H264_HEAVY, 100),
    Row(H264_480, 300),
    Row(H264_4K, 25),
    Row(HEVC_1080, 50),
    Row(HEVC_4K, 25),
    Row(PRORES_1080, 50),
    Row(PRORES_4K, 25),
    Row(FFV1_480, 300),
    Row(FFV1_1080, 100),
    Row(FFV1_4K, 25),
    *(Row(Y4M, 1000, algorithm=name, peer="copy") for name in FILTERS),
    *(Row(Y4M, 1000, via="cli", algorithm=name, peer="copy") for name in FILTERS),
    *(Row(Y4M, 1000, via="pipe", algorithm=name, peer="copy") for name in FILTERS),
    Row(Y4M, 1000, algorithm="fastnlm", peer="opencv", label="opencv"),
    Row(Y4M, 125, jobs=8, peer="serial", label="eight"),
    Row(Y4M, 25, peer="copy", label="short"),
    Row(Y4M_480, 2000, peer="copy"),
    Row(Y4M_4K, 125, peer="copy"),
]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run(command: Sequence[object]) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Bench:
    program: str
    folder: Path
    footage: Path | None
    url: str = ""
    daemon_pid: int = 0
    peer_seconds: dict[str, float] = field(default_factory=dict)

    def clip(self, source: Source, frames: int) -> Path:
        loop, clip = self.folder / source.name, self.folder / f"{frames}-{source.name}"
        if not loop.exists():
            scene = ["-i", self.footage] if self.footage else ["-f", "lavfi", "-i", "testsrc2"]
            size = source.size.replace("x", ":")
            graph = f"setpts=N/25/TB,scale={size},noise=alls=10:allf=t,format={source.pixels}"
            coding = ["-r", 25, "-frames:v", LOOP_FRAMES, *source.coding.split()]
            run([*FFMPEG, "-stream_loop", -1, *scene, "-an", "-vf", graph, *coding, loop])
        if not clip.exists() and clip.suffix == ".y4m":
            header, pictures = loop.read_bytes().split(b"\n", 1)
            with clip.open("wb") as file:
                file.writelines([header, b"\n", *[pictures] * (frames // LOOP_FRAMES)])
        elif not clip.exists():
            repeats = frames // LOOP_FRAMES - 1
            run([*FFMPEG, "-stream_loop", repeats, "-i", loop, "-c", "copy", clip])
        return clip

    def output(self, clip: Path, number: int = 0) -> Path:
        return self.folder / f"out-{number}{clip.suffix}"

    def remove_outputs(self) -> None:
        for path in self.folder.glob("out-*"):
            path.unlink()

    def request(self, path: str, body: object = None) -> Any:
        data = json.dumps(body, default=str).encode() if body else None
        with urllib.request.urlopen(self.url + path, data) as reply:
            return json.load(reply)

    def submit(self, row: Row, clip: Path, number: int) -> str:
        job = {"input": clip, "output": self.output(clip, number), "decoder": row.decoder}
        settings = {"denoise": {"algorithm": row.algorithm}, "encode": {"speed": row.speed}}
        return str(self.request("/v1/jobs", {**job, **settings})["id"])

    def wait(self, job_id: str) -> Any:
        while (job := self.request(f"/v1/jobs/{job_id}"))["state"] in ("queued", "running"):
            time.sleep(0.01)
        if job["state"] != "succeeded":
            sys.exit(f"a job failed: {job['error']}")
        return job["result"]

    def denoise(self, row: Row, clip: Path) -> Any:
        """Runs the row's jobs at once, and returns the last one's result."""
        if row.via == "http":
            ids = [self.submit(row, clip, number) for number in range(row.jobs)]
            return [self.wait(job_id) for job_id in ids][-1]
        flags = ["--json", "--algorithm", row.algorithm, "--decoder", row.decoder]
        flags += ["--speed", row.speed] if row.speed else []
        if row.via == "cli":
            return json.loads(run([self.program, "run", clip, self.output(clip), *flags]))["result"]
        script = 'clip=$1; shift; { cat "$clip" | "$@" | cat >/dev/null; } 2>&1'
        command = ["sh", "-c", script, "sh", clip, self.program, "run", "-", "-", *flags]
        return json.loads(run(command))["result"]

    def peer_command(self, row: Row, clip: Path) -> list[object]:
        if row.peer == "copy" and row.via == "pipe":
            return ["sh", "-c", 'cat "$1" | cat | cat >/dev/null', "sh", clip]
        if row.peer == "copy":
            return ["cp", clip, self.output(clip)]
        command: list[object] = [*FFMPEG, "-i", clip, *row.source.transcode.split()]
        command += ["-preset", row.speed] if row.speed else []
        if row.peer == "nlmeans_opencl":
            graph = "hwupload,nlmeans_opencl=p=9:r=5,hwdownload,format=yuv420p"
            command += ["-init_hw_device", "opencl=gpu", "-filter_hw_device", "gpu", "-vf", graph]
        return [*command, self.output(clip)]

    def time_once(self, command: list[object]) -> float:
        if str(command) not in self.peer_seconds:
            self.peer_seconds[str(command)] = timed(lambda: run(command))
        return self.peer_seconds[str(command)]

    def peer_fps(self, row: Row, clip: Path) -> float | None:
        """None if the peer does not run on this machine."""
        try:
            if row.peer == "opencv":
                return opencv_fps(clip, row.source)
            if row.peer == "serial":
                jobs = range(row.jobs)
                seconds = timed(lambda: [self.wait(self.submit(row, clip, n)) for n in jobs])
                return row.jobs * row.frames / seconds
            return row.frames / self.time_once(self.peer_command(row, clip))
        except (ImportError, subprocess.CalledProcessError):
            return None

    def measure(self, row: Row) -> str:
        clip = self.clip(row.source, row.frames)
        results: list[Any] = []
        seconds = timed(lambda: results.append(self.denoise(row, clip)))
        self.remove_outputs()
        fps, peer = row.jobs * row.frames / seconds, self.peer_fps(row, clip)
        self.remove_outputs()
        beside = f"{row.peer} | {peer:.1f} | {fps / peer:.2f}" if peer else " | | "
        stages = " ".join(f"{name} {value:.2f}" for name, value in results[0]["seconds"].items())
        cells = f"{row.frames} | {seconds:.2f} | {fps:.1f} | {beside} | {results[0]['decoder']}"
        megabits = clip.stat().st_size * 8 * 25 / row.frames / 1e6
        return f"| {row.name} | {megabits:.0f} | {cells} | {stages} |"

    def worker_megabytes(self, measure: str) -> int:
        children = Path(f"/proc/{self.daemon_pid}/task/{self.daemon_pid}/children").read_text()
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in children.split())
        return sum(int(size) for size in re.findall(rf"{measure}:\s+(\d+)", statuses)) // 1024

    def memory(self) -> str:
        """The workers' memory with 1080p H.264, written as y4m to leave out x264's share."""

        def to_y4m(frames: int, jobs: int) -> int:
            job = {"input": self.clip(H264_1080, frames), "overwrite": True}
            outputs = [self.folder / f"out-{number}.y4m" for number in range(jobs)]
            for reply in [self.request("/v1/jobs", {**job, "output": out}) for out in outputs]:
                self.wait(reply["id"])
            return self.worker_megabytes("VmRSS")

        to_y4m(200, 1)
        peak = self.worker_megabytes("VmHWM")
        sizes = [to_y4m(LOOP_FRAMES, 4) for _ in range(50)]
        self.remove_outputs()
        return (
            f"Worker memory in MB: {peak} at the peak of one job; {sizes[9]}, {sizes[24]} and "
            f"{sizes[49]} after 40, 100 and 200 more, four at a time"
        )


def opencv_fps(clip: Path, source: Source) -> float:
    """OpenCV's fastNlMeansDenoising on the three planes of a frame that is already in memory."""
    cv2, numpy = importlib.import_module("cv2"), importlib.import_module("numpy")
    width, height = map(int, source.size.split("x"))
    with clip.open("rb") as file:
        file.readline(), file.readline()
        planes = [
            numpy.frombuffer(file.read(width * height // step**2), "u1").reshape(height // step, -1)
            for step in (1, 2, 2)
        ]
    return 1 / timed(lambda: [cv2.fastNlMeansDenoising(plane, None, 5) for plane in planes])


@contextlib.contextmanager
def warm_daemon(bench: Bench) -> Iterator[None]:
    log = bench.folder / "daemon.log"
    flags = ["--listen", "127.0.0.1:0", "--state-dir", f"{bench.folder}/state"]
    flags += ["--media-root", str(bench.folder), "--settle-seconds", "0"]
    with log.open("w") as file:
        daemon = subprocess.Popen([bench.program, "serve", *flags], stderr=file)
    try:
        while not (found := re.search(r"listening on (\S+)\s", log.read_text())):
            if daemon.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.02)
        bench.url, bench.daemon_pid = found[1].rstrip("/"), daemon.pid
        bench.denoise(Row(H264_1080, LOOP_FRAMES, speed="ultrafast"), bench.clip(H264_1080, 25))
        bench.remove_outputs()
        yield
    finally:
        daemon.terminate()
        daemon.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'y4m*' or memory")
    parser.add_argument("--footage", type=Path, help="a clip to add noise to, for a test card")
    parser.add_argument("--scale", type=int, default=1, help="makes the long rows longer")
    parser.add_argument("--list", action="store_true", help="print the rows' names")
    args = parser.parse_intermixed_args()

    def wanted(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in args.patterns)

    rows = [row for row in ROWS if wanted(row.name)]
    if args.list:
        print(*(row.name for row in rows), "memory", sep="\n")
        return
    print(run([args.program, "devices"]))
    with tempfile.TemporaryDirectory(dir=os.environ.get("BENCH_DIR", "/dev/shm")) as folder:
        bench = Bench(args.program, Path(folder), args.footage)
        if wanted("memory"):
            with warm_daemon(bench):
                print(bench.memory(), end="\n\n", flush=True)
        print("| Row | Mb/s | Frames | s | fps | Peer | Its fps | Ratio | Decoder | Stages, s |")
        print("|---" * 10 + "|")
        with warm_daemon(bench):
            for row in rows:
                frames = row.frames * (1 if row.label == "short" else args.scale)
                print(bench.measure(replace(row, frames=frames)), flush=True)


if __name__ == "__main__":
    main()
