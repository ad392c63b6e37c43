"""NVDEC against the software decoders, and NVENC. Most of these need a GPU."""

import re

import pytest
from awkward import VP9, X265, ffmpeg, picture
from compare import Media, picture_hashes
from harness import denoised
from test_media import run
from test_previews import Preview

NVDEC_CODECS = " ".join(re.findall(r"NVDEC: ([\w ]+)", denoised("devices").stdout)).split()
needs_nvdec = pytest.mark.skipif("h264" not in NVDEC_CODECS, reason="there is no GPU with NVDEC")
ON_GPU = ("--device", "cuda", "--codec", "ffv1", "--decoder")
CIF = f"{picture('352x288', frames=50)} -pix_fmt yuv420p"
FOR_NVDEC = {
    "cabac.mp4": f"{CIF} -c:v libx264 -g 12 -x264-params open-gop=1",
    "cavlc.ts": f"{CIF} -c:v libx264 -coder 0 -slices 4",
    "bare.h264": f"{CIF} -c:v libx264",
    "hevc.mkv": f"{CIF} -c:v libx265 {X265}:keyint=12",
    "open-h264.mkv": "-ss 0.6 -i @cabac.mp4 -c copy",
    "open-hevc.mp4": "-ss 0.6 -i @hevc.mkv -c copy",
    "vp9.webm": f"{CIF} {VP9}",
    "av1.mkv": f"{CIF} -c:v libaom-av1 -cpu-used 8 -usage realtime",
}


def for_nvdec(library, name):
    if name not in FOR_NVDEC:
        return library[name]
    for other in re.findall(r"@(\S+)", FOR_NVDEC[name]):
        for_nvdec(library, other)
    return library.make(name, FOR_NVDEC[name])


def with_changed_bytes(source, packet, folder):
    change = f"noise='400*eq(n\\,{packet})'"
    ffmpeg("-i", source, "-c", "copy", "-bsf:v", change, folder / source.name)
    return folder / source.name


@pytest.mark.parametrize(
    "decoding",
    [("--threads", 1), ("--threads", 16), pytest.param((*ON_GPU, "nvdec"), marks=needs_nvdec)],
)
@pytest.mark.parametrize("container", ["mp4", "avi"])
def test_damage_counts_for_just_the_parts_that_it_spoils(library, tmp_path, container, decoding):
    gop = "-threads 1 -g 20 -sc_threshold 0 -x264-params b-adapt=0:bframes=2:b-pyramid=0"
    source = library.make(f"even.{container}", f"{CIF} -c:v libx264 {gop}")
    # Frame 26 is a P frame, the 25th packet, and comes before the B frames 24 and 25.
    damaged = with_changed_bytes(source, 24, tmp_path)

    def error_of(first, frames):
        part = ("--start", first / 25, "--duration", frames / 25)
        return run(damaged, tmp_path / "a.mkv", *part, *decoding, "--overwrite")["error"]

    assert error_of(10, 14) is None and error_of(40, 10) is None
    for first, frames in (22, 8), (30, 5), (20, 5):
        assert re.search(r"damaged near (0.96|1.04)0 s", error_of(first, frames)["detail"])


@needs_nvdec
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *((name, ()) for name in ("plain.mp4", "hdr10.mp4", "edit-list.mp4", *FOR_NVDEC)),
        *((name, ("--start", 3.1, "--duration", 2)) for name in ("long.ts", "long.mov")),
    ],
)
def test_nvdec_gives_what_software_gives(library, tmp_path, name, flags):
    source, outputs = for_nvdec(library, name), [tmp_path / "a.mkv", tmp_path / "b.mkv"]
    hardware = run(source, outputs[0], *flags, *ON_GPU, "nvdec")
    software = run(source, outputs[1], *flags, *ON_GPU, "software")
    assert hardware["error"] is None
    plain = software["result"]["decoder"]
    codec = {"libdav1d": "av1"}.get(plain, plain)
    assert hardware["result"]["decoder"] == (f"{codec}_nvdec" if codec in NVDEC_CODECS else plain)
    assert hardware["warnings"] == software["warnings"]
    assert len(set(picture_hashes(*outputs))) == 1


@needs_nvdec
@pytest.mark.parametrize("second", ["-s 176x144", "-pix_fmt yuv422p", "-g 5", "-flags +ildct"])
def test_nvdec_takes_joined_recordings_as_software_does(library, tmp_path, second):
    parts = [for_nvdec(library, "cavlc.ts"), library.make("b.ts", f"{CIF} -c:v libx264 {second}")]
    joined = tmp_path / "joined.ts"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    hardware = run(joined, tmp_path / "a.mkv", *ON_GPU, "nvdec")
    software = run(joined, tmp_path / "b.mkv", *ON_GPU, "software")
    assert hardware["warnings"] == software["warnings"]
    assert (hardware["error"] or {}).get("code") == (software["error"] or {}).get("code")
    assert hardware["error"] or len(set(picture_hashes(*tmp_path.glob("*.mkv")))) == 1


@needs_nvdec
def test_nvdec_follows_new_parameter_sets(library, tmp_path):
    first = library.make("a.flv", f"{CIF} -c:v libx264")
    second = library.make("b.flv", f"{CIF} -c:v libx264 -coder 0 -refs 1 -output_ts_offset 2.08")
    (tmp_path / "in.flv").write_bytes(first.read_bytes() + second.read_bytes()[13:])
    result = run(tmp_path / "in.flv", tmp_path / "a.mkv", *ON_GPU, "nvdec")["result"]
    assert (result["decoder"], result["frames"]) == ("h264_nvdec", 100)


@needs_nvdec
def test_what_nvdec_cannot_decode_goes_to_software(library, tmp_path):
    job = run(library["h264-422-10bit.mp4"], tmp_path / "a.mkv", *ON_GPU, "nvdec")
    assert job["result"]["decoder"] == "h264"


@needs_nvdec
@pytest.mark.parametrize("name", ["cabac.mp4", "cavlc.ts", "bare.h264", "hevc.mkv"])
@pytest.mark.parametrize("packet", [0, 12, 49])
def test_nvdec_owns_up_to_changed_bytes(library, tmp_path, name, packet):
    damaged = with_changed_bytes(for_nvdec(library, name), packet, tmp_path)
    hardware = run(damaged, tmp_path / "a.mkv", *ON_GPU, "nvdec")
    assert hardware["error"]["code"] in ("input_corrupt", "input_truncated")


@needs_nvdec
@pytest.mark.parametrize("coding", ["libx264", f"libx265 {X265} -pix_fmt yuv420p10le"])
def test_a_preview_on_nvdec_shows_what_software_shows(library, coding):
    clip = library.make(
        "720p.mp4", f"{picture('1280x720', frames=30)} -pix_fmt yuv420p -c:v {coding}"
    )
    on_gpu, on_cpu = (
        Preview(clip, "--time", 1, "--device", d, "--algorithm", "knn") for d in ("cuda", "cpu")
    )
    assert on_gpu.result["decoder"].endswith("_nvdec")
    assert on_gpu.result["time"] == 1 and abs(on_gpu["before"] - on_cpu["before"]).max() <= 1


def test_nvenc_works_or_is_refused_clearly(library, tmp_path):
    job = run(library["plain.mp4"], tmp_path / "a.mp4", "--device", "auto", "--codec", "h264_nvenc")
    if "NVENC: h264" in denoised("devices").stdout:
        assert len(Media(tmp_path / "a.mp4").frames) == 25
    else:
        assert job["error"]["code"] == "unsupported_format"
        assert "h264_nvenc" in job["error"]["detail"]
