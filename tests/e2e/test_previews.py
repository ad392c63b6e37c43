"""Previews, through the command and through the daemon. FFmpeg's own program is the judge."""

import io
import json
import struct
import subprocess

import numpy as np
import pytest
from faults import Folder, with_faults
from harness import denoised, make_clip
from PIL import Image

NAMES = ("before", "after", "difference")
QUICK = ("--algorithm", "knn", "--device", "cpu")


def ffmpeg(*words, **options):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, words)]
    options = options or {"stdin": subprocess.DEVNULL}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)), int)


def psnr(a, b):
    assert a.shape == b.shape
    return 10 * np.log10(255**2 / max(np.mean((a - b) ** 2), 1e-9))


class Preview:
    def __init__(self, path, *flags):
        done = denoised("preview", path, "--json", "--overwrite", *flags, cwd=path.parent)
        reply = json.loads(done.stdout)
        self.result, self.warnings = reply["result"], reply["warnings"]
        self.png = {n: (path.parent / f).read_bytes() for n, f in zip(NAMES, reply["files"])}

    def __getitem__(self, name):
        return pixels(self.png[name])


def write_rgb(path, picture, *options):
    """Writes frames of R, G, B values from 0 to 1."""
    height, width = picture.shape[-3:-1]
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb48le", "-s", f"{width}x{height}", "-i", "-"]
    ffmpeg(*raw, *options, path, input=np.rint(picture * 65535).astype("<u2").tobytes())
    return path


def patches(colours):
    """A row of flat 16x16 squares."""
    return np.array(colours, float)[None].repeat(16, 0).repeat(16, 1)


COLOURS = [(0, 0, 0), (1, 1, 1), (0.8, 0.1, 0.1), (0.1, 0.7, 0.2), (0.2, 0.3, 0.9)]


def to_yuv(matrix, colour_range, pixel_format):
    scale = f"scale=out_color_matrix={matrix}:out_range={colour_range},format={pixel_format}"
    tag = "bt2020nc" if matrix == "bt2020" else matrix
    return ["-vf", scale, "-colorspace", tag, "-color_range", colour_range, "-c:v", "ffv1"]


@pytest.mark.parametrize(
    "options",
    [
        to_yuv("bt709", "tv", "yuv420p"),
        to_yuv("bt709", "pc", "yuv444p"),
        to_yuv("smpte170m", "tv", "yuv420p"),
        to_yuv("bt2020", "tv", "yuv422p10le"),
        to_yuv("bt709", "tv", "yuva444p16le"),
        ["-pix_fmt", "gbrp10le", "-c:v", "ffv1"],
        ["-pix_fmt", "bgra", "-c:v", "ffv1"],
    ],
    ids=lambda options: options[1].split("format=")[-1],
)
def test_colours_come_back_as_they_went_in(tmp_path, options):
    before = Preview(write_rgb(tmp_path / "in.mkv", patches(COLOURS), *options), *QUICK)["before"]
    assert np.abs(before[8, 8::16] - 255 * np.array(COLOURS)).max() <= 2.5


@pytest.mark.parametrize(("colour_range", "black", "white"), [("tv", 16, 235), ("pc", 0, 255)])
def test_grey_keeps_its_black_and_white(tmp_path, colour_range, black, white):
    codes = np.array([black, white], np.uint8).repeat(16)[None].repeat(16, 0)
    raw = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", "32x16", "-color_range", colour_range]
    ffmpeg(*raw, "-i", "-", "-c:v", "ffv1", tmp_path / "in.mkv", input=codes.tobytes())
    before = Preview(tmp_path / "in.mkv", *QUICK)["before"]
    assert np.abs(before[8, 8::16] - [[0], [255]]).max() <= 1


def pq(nits):
    power = (nits / 10000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(nits):
    luminance = nits @ [0.2627, 0.6780, 0.0593] / 1000
    scene = nits / 1000 / luminance[:, None] ** (0.2 / 1.2)
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


@pytest.mark.parametrize(("transfer", "curve"), [("smpte2084", pq), ("arib-std-b67", hlg)])
def test_hdr_keeps_its_midtones_and_its_highlights_apart(tmp_path, transfer, curve):
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    midtones = np.array([(0.2, 0.2, 0.2), (0.5, 0.5, 0.5), (0.7, 0.4, 0.3), (0.3, 0.4, 0.7)])
    highlights = [[nits] * 3 for nits in (203, 400, 1000)]
    nits = np.vstack([203 * midtones**2.4 @ np.transpose(to_bt2020), highlights])
    options = to_yuv("bt2020", "tv", "yuv444p10le")
    options[1] += f",setparams=color_trc={transfer}:color_primaries=bt2020"
    preview = Preview(write_rgb(tmp_path / "in.mkv", patches(curve(nits)), *options), *QUICK)
    shown = preview["before"][8, 8::16]
    assert preview.result["tone_mapped"]
    assert np.abs(shown[:4] - 255 * midtones).max() <= 3
    assert 220 < shown[4, 0] < shown[5, 0] - 5 < shown[6, 0] - 10 < 245


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), lambda picture: np.rot90(picture, -1)),
        ((-1, 0, 0, -1), lambda picture: np.rot90(picture, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), lambda picture: picture.swapaxes(0, 1)),
    ],
)
def test_pictures_are_upright(tmp_path, matrix, turn):
    clip = make_clip(tmp_path / "in.mov", 1, options=("-c:v", "png"), pixel_format="rgb24")
    stored = Preview(clip, *QUICK)
    movie = bytearray(clip.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", movie, movie.rindex(b"tkhd") + 44, a, b, 0, c, d)
    clip.write_bytes(movie)
    turned = Preview(clip, *QUICK)
    assert (turned["before"] == pixels(ffmpeg("-i", clip, "-f", "apng", "-"))).all()
    assert (turned["after"] == turn(stored["after"])).all()
    assert (turned.result["height"], turned.result["width"]) == turned["after"].shape[:2]


def test_pixels_are_made_square(tmp_path):
    options = ["-vf", "setsar=2", "-pix_fmt", "gbrp10le", "-c:v", "ffv1"]
    before = Preview(write_rgb(tmp_path / "in.mkv", patches(COLOURS), *options), *QUICK)["before"]
    assert before.shape == (16, 160, 3)
    assert np.abs(before[8, 16::32] - 255 * np.array(COLOURS)).max() <= 1


@pytest.mark.parametrize("name", ["in.mp4", "in.ts", "in.y4m"])
def test_the_frame_is_the_one_showing_at_that_time(tmp_path, name):
    frames = np.arange(100)[:, None, None, None] * np.full((16, 16, 3), 2.5 / 255)
    codec = [] if name == "in.y4m" else ["-c:v", "libx264", "-qp", "1", "-g", "30"]
    clip = write_rgb(tmp_path / name, frames, "-pix_fmt", "yuv420p", *codec)
    for time, frame in [(0, 0), (0.119, 2), (0.12, 3), (3.01, 75), (3.96, 99), (4, 99)]:
        preview = Preview(clip, "--time", time, *QUICK)
        assert preview.result["time"] == pytest.approx(frame / 25)
        assert preview.result["duration"] == pytest.approx(4)
        assert preview["before"].mean() == pytest.approx(2.5 * frame, abs=1.3)
    refused = denoised("preview", clip, "--time", 9, "--overwrite", check=False, cwd=tmp_path)
    assert refused.returncode == 1
    assert "invalid_field: time is 9, and the picture ends at 4" in refused.stderr


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--sigma", "16"),
        ("--algorithm", "3dnr"),
        ("--algorithm", "nlmeans", "--temporal-radius", "2", "--scan", "tff", "--sigma", "16"),
        ("--algorithm", "nlmeans", "--reference", "guide.mkv", "--sigma", "16"),
    ],
    ids=" ".join,
)
def test_the_frame_is_as_a_whole_job_makes_it(tmp_path, flags):
    clip = tmp_path / "in.mkv"
    # Heavy noise shows any block that is out of place, but so small a picture measures it roughly.
    amount = 30 if "--sigma" in flags else 12
    scenes = "smptebars=192x128:duration=0.12[a];testsrc2=192x128:duration=1.7[b];[a][b]concat"
    source = f"{scenes},noise=alls={amount}:allf=t"
    ffmpeg("-f", "lavfi", "-i", source, "-c:v", "ffv1", clip)
    ffmpeg("-i", clip, "-vf", "gblur", "-c:v", "ffv1", tmp_path / "guide.mkv")
    denoised("run", clip, "whole.mkv", *flags, cwd=tmp_path)
    whole = Preview(tmp_path / "whole.mkv", "--time", 1.2, *QUICK)["before"]
    preview = Preview(clip, "--time", 1.2, *flags)
    before, after = preview["before"], preview["after"]
    assert psnr(after, whole) >= 45 > psnr(before, whole) + 5
    gain = preview.result["difference_gain"]
    amplified = np.clip(128 + gain * (before - after), 0, 255)
    assert np.abs(preview["difference"] - amplified).max() <= gain
    assert preview.result["noise"]["y"] == pytest.approx(0.55 * amount, rel=0.1)


@pytest.mark.parametrize(
    "timing", ["settb=1/1000,setpts='(N+3*gte(N,5))*40'", "setpts=N/20/TB,fps=25", "fps=50"]
)
def test_so_it_is_with_repeated_frames_and_an_uneven_rate(tmp_path, timing):
    clip, source = tmp_path / "in.mkv", f"testsrc2=192x128:duration=2,noise=alls=35:allf=t,{timing}"
    ffmpeg("-f", "lavfi", "-i", source, "-fps_mode", "passthrough", "-c:v", "ffv1", clip)
    denoised("run", clip, "whole.mkv", cwd=tmp_path)
    whole = Preview(tmp_path / "whole.mkv", "--time", 1.3, *QUICK)["before"]
    assert psnr(Preview(clip, "--time", 1.3)["after"], whole) >= 45


def test_a_file_that_is_cut_off_shows_what_it_has_with_a_warning(tmp_path):
    clip = make_clip(tmp_path / "in.mkv", 50)
    whole = Preview(clip, "--time", 0.6, *QUICK)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 5])
    assert Preview(clip, "--time", 0.6, *QUICK).png["before"] == whole.png["before"]
    late = Preview(clip, "--time", 1.9, *QUICK)
    assert 0.6 < late.result["time"] < 0.9
    assert [warning["code"] for warning in late.warnings] == ["input_truncated"]


def test_the_command_names_its_files_and_replaces_none_unasked(media):
    done = denoised("preview", "in.mkv", *QUICK, cwd=media)
    assert done.stdout.split() == [f"in.{name}.png" for name in NAMES]
    assert "has noise Y" in done.stderr
    (media / "in.before.png").unlink()
    again = denoised("preview", "in.mkv", *QUICK, check=False, cwd=media)
    assert "output_exists" in again.stderr
    assert {path.name for path in media.iterdir()} == {
        "in.mkv",
        "in.after.png",
        "in.difference.png",
    }


def test_a_preview_passes_running_and_waiting_jobs_and_goes_with_its_job(serve, media):
    daemon, out = serve("--streams", 1, env=with_faults()), Folder(media / "out", "slow")
    jobs = [out.start(daemon), out.submit(daemon, "next.mkv")]
    daemon.post("/v1/queue/pause")
    request = {"input": "in.mkv", "time": 0.1, "denoise": {"algorithm": "knn", "strength": 2}}
    reply = daemon.post("/v1/previews", request)
    assert reply.status == 201
    preview = daemon.wait(reply.json)
    assert (preview["kind"], preview["state"], preview["time"]) == ("preview", "succeeded", 0.1)
    assert [daemon.job(job)["state"] for job in jobs] == ["running", "queued"]

    local = Preview(media / "in.mkv", "--time", 0.1, "--strength", 2, *QUICK)
    assert preview["result"]["noise"] == local.result["noise"]
    path = reply.headers["Location"]
    for name in NAMES:
        picture = daemon.get(f"{path}/{name}.png")
        assert (picture.headers["Content-Type"], picture.body) == ("image/png", local.png[name])
    assert daemon.request("DELETE", path).status == 204
    assert daemon.get(f"{path}/after.png").code == (404, "job_not_found")


def test_bad_requests_are_refused_by_name(daemon, media):
    (media.parent / "outside.mkv").write_bytes((media / "in.mkv").read_bytes())
    for request, code, pointer in [
        ({}, "invalid_field", "/input"),
        ({"input": "missing.mkv"}, "input_not_found", "/input"),
        ({"input": "../outside.mkv"}, "path_not_allowed", "/input"),
        ({"input": "in.mkv", "time": -1}, "invalid_field", "/time"),
        ({"input": "in.mkv", "output": "out.mkv"}, "invalid_field", "/output"),
        ({"input": "in.mkv", "denoise": 3}, "invalid_field", "/denoise"),
        ({"input": "in.mkv", "denoise": {"strength": 99}}, "invalid_field", "/denoise/strength"),
    ]:
        problem = daemon.post("/v1/previews", request).json
        assert (problem["code"], problem["pointer"]) == (code, pointer)
    (media / "notes.mkv").write_text("not a video")
    failed = daemon.wait(daemon.post("/v1/previews", {"input": "notes.mkv"}).json)
    assert failed["error"]["code"] == "input_unreadable"
    assert daemon.get(f"/v1/jobs/{failed['id']}/after.png").status == 404
