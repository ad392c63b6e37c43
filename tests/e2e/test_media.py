"""The noise goes and nothing else changes."""

import json
import struct
import zlib

import numpy as np
import pytest
from awkward import ALPHA, H264, ODD_NAME, SMALL, TONE, X265, cut, ffmpeg, holed, picture, tone
from compare import Media, differences, picture_hashes
from harness import denoised
from PIL import Image, ImageChops

QUICK = ("--device", "cpu", "--algorithm", "knn", "--speed", "veryfast")


def run(source, output, *flags, **options):
    """The finished job, whether or not it succeeded."""
    done = denoised("run", *QUICK, "--json", *flags, "--", source, output, check=False, **options)
    job = json.loads(done.stdout)
    assert done.returncode == (job["state"] != "succeeded"), done.stderr
    return job


def succeed(source, output, *flags, **options):
    """The codes of the job's warnings."""
    job = run(source, output, *flags, **options)
    assert job["error"] is None, job["error"]
    return {warning["code"] for warning in job["warnings"]}


def fail(source, output, *flags):
    """The error's code and message. Nothing may be left behind."""
    before = set(output.parent.iterdir())
    error = run(source, output, *flags)["error"]
    assert error and set(output.parent.iterdir()) == before
    return error["code"], error["detail"]


def roughness(luma):
    return np.median(abs(np.diff(luma, axis=2)))


# For each file, what its picture's stream must say beyond being like the source's.
KEPT = {
    "plain.mp4": {"start_time": "0.000000", "duration": "1.000000"},
    "vfr.mp4": {},
    "film-rate.mkv": {"avg_frame_rate": "24000/1001"},
    "start-one-hour.ts": {"start_time": "3601.400000"},
    "pts-wrap.ts": {},
    "late-video.mkv": {"start_time": "0.400000"},
    "edit-list.mp4": {"duration": "0.600000"},
    "b-frames.avi": {"duration": "1.000000", "nb_frames": "25"},
    "one-frame.mp4": {},
    "opus.webm": {},
    "fragmented.mp4": {},
    "dvd.vob": {},
    "rotated.mp4": {"width": 176},
    "anamorphic.mp4": {"sample_aspect_ratio": "16:11"},
    "container-aspect.mkv": {"sample_aspect_ratio": "16:11"},
    "odd-size.webm": {"width": 175, "height": 143},
    "tiny.mkv": {},
    "interlaced-tff.mp4": {"field_order": "tt"},
    "interlaced-bff.m2ts": {"field_order": "bb"},
    "dv-411-bff.avi": {"sample_aspect_ratio": "8:9"},
    "full-range.mp4": {"color_range": "pc"},
    "mjpeg-422.avi": {"color_range": "pc"},
    "hdr10.mp4": {"codec_tag_string": "hvc1", "chroma_location": "topleft"},
    "hlg.mov": {"codec_tag_string": "hvc1", "color_transfer": "arib-std-b67"},
    "h264-422-10bit.mp4": {"profile": "High 4:2:2"},
    "ffv1-444-12bit.mkv": {},
    "ffv1-rgb-10bit.mkv": {"color_space": "gbr"},
    "grey-16bit.mkv": {},
    "packed-uyvy.mov": {"codec_tag_string": "2vuy"},
    "prores-4444-alpha.mov": {"codec_tag_string": "ap4h"},
    "vp9-alpha.webm": {},
    "animation-argb.mov": {},
    "av1.mp4": {},
    "prores-hq-timecode.mov": {"codec_tag_string": "apch"},
    "dnxhr-hqx.mxf": {"profile": "DNXHR HQX"},
    "xdcam-hd422.mxf": {"field_order": "tt", "bit_rate": "50000000"},
    "prores.mxf": {},
    "multi-audio.mp4": {},
    "pcm-audio.mp4": {},
    "subtitles-fonts.mkv": {},
    "chapters-cover.mp4": {},
    "cover.mkv": {},
    "camera-tags.mov": {},
    "two-videos-audio-first.mkv": {},
    "closed-captions.ts": {},
    ODD_NAME: {},
    "-dash.mp4": {},
    "really-matroska.mp4": {"codec_tag_string": "avc1"},
}
MAY_WARN = {"pcm-audio.mp4": "container_changed", "prores-4444-alpha.mov": "pixel_format_changed"}


@pytest.mark.parametrize("name", KEPT)
def test_only_the_noise_goes(library, tmp_path, name):
    warnings = succeed(library[name], name, "--sigma", 8, cwd=tmp_path)
    wanted = {"video_not_denoised"} if name.startswith("two-videos") else set()
    assert warnings - {MAY_WARN.get(name)} == wanted
    source, output = Media(library[name]), Media(tmp_path / name)
    assert differences(source, output) == {}
    assert {key: output.video.get(key) for key in KEPT[name]} == KEPT[name]
    assert abs(output.luma.mean() - source.luma.mean()) < 0.5
    assert abs(output.luma - source.luma).mean() < 8
    if name != "tiny.mkv":  # which is all edges
        assert roughness(output.luma) < 0.8 * roughness(source.luma)
    if "alpha" in name or "argb" in name:
        assert abs(output.alpha - source.alpha).mean() <= (2 if "vp9" in name else 0)


LOSSLESS = {
    "ffv1-12.mkv": "-c:v ffv1 -pix_fmt yuv444p12le",
    "ffv1-grey.mkv": "-c:v ffv1 -pix_fmt gray16le",
    "ffv1-alpha.mkv": f"{ALPHA} -c:v ffv1 -pix_fmt yuva420p10le",
    "ffv1-fields.mkv": "-vf setfield=tff -c:v ffv1 -pix_fmt yuv410p",
    "h264.mkv": "-c:v libx264 -preset ultrafast -qp 0 -pix_fmt yuv420p",
    "h264-rgb.mp4": "-c:v libx264rgb -preset ultrafast -qp 0",
    "hevc.mp4": f"-c:v libx265 -preset ultrafast {X265}:lossless=1 -pix_fmt yuv420p10le",
    "vp9.webm": "-c:v libvpx-vp9 -cpu-used 5 -lossless 1 -pix_fmt yuv420p",
    "v210.mov": "-c:v v210",
    "jpeg2000.mov": "-c:v jpeg2000 -pred 1 -pix_fmt yuv422p",
    "qtrle-555.mov": "-c:v qtrle -pix_fmt rgb555be",
    "qtrle-palette.mov": "-c:v qtrle -pix_fmt gray",
    "utvideo.avi": "-c:v utvideo -pix_fmt gbrp",
    "bgr24.avi": "-c:v rawvideo -pix_fmt bgr24",
    "yv12.avi": "-c:v rawvideo -pix_fmt yuv420p -vtag YV12",
    "nv12.avi": "-c:v rawvideo -pix_fmt nv12",
    "rgb565.mov": "-c:v rawvideo -pix_fmt rgb565le",
    "padded.nut": "-c:v rawvideo -pix_fmt 0rgb",
    "deep.y4m": "-pix_fmt yuv422p10le -strict -1",
    "deep.png": f"{ALPHA} -frames:v 1 -pix_fmt rgba64be",
    "deep.tif": "-frames:v 1 -pix_fmt rgb48le",
    "big-endian.dpx": "-frames:v 1 -pix_fmt gbrp10be",
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_sources_come_back_bit_for_bit(library, tmp_path, name):
    source = library.make(f"lossless-{name}", f"{picture('68x34', frames=4)} {LOSSLESS[name]}")
    assert succeed(source, tmp_path / name, "--strength", 0) == set()
    before, after = picture_hashes(source, tmp_path / name)
    assert before == after


def test_fields_are_not_blended(library, tmp_path):
    combed = "geq=lum='100+12*mod(Y,2)':cb=128:cr=128"
    source = library.make("combed.mkv", f'{SMALL} -vf format=yuv420p,"{combed}" -c:v ffv1')
    for scan, kept in (("tff", True), ("progressive", False)):
        succeed(source, tmp_path / f"{scan}.mkv", "--scan", scan, "--sigma", 20)
        output = Media(tmp_path / f"{scan}.mkv")
        assert np.array_equal(output.luma, Media(source).luma) == kept
        assert output.frames[0]["interlaced_frame"] == kept


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("size-change.ts", "format_changed", "at 1.000 s"),
        ("truncated.mp4", "input_truncated", "frames of the 25"),
        ("corrupt-middle.ts", "input_corrupt", "near 0."),
        ("no-index.mp4", "input_unreadable", "moov"),
        ("empty.mp4", "input_unreadable", "is empty"),
        ("audio-with-cover.m4a", "no_video_stream", "no moving picture"),
    ],
)
def test_bad_input_fails_with_its_code(library, tmp_path, name, code, words):
    found, detail = fail(library[name], tmp_path / name)
    assert found == code and words in detail


@pytest.mark.parametrize(
    ("name", "harm", "code"),
    [
        *((name, cut, "input_truncated") for name in ("film-rate.mkv", "b-frames.avi", "dvd.vob")),
        *((name, cut, "input_truncated") for name in ("dnxhr-hqx.mxf", "plain.y4m", "long.ts")),
        *((name, cut, "input_truncated") for name in ("fragmented.mp4", "live.mkv")),
        *((name, holed, "input_corrupt") for name in ("plain.mp4", "hdr10.mp4", "long.ts")),
        *((name, holed, "input_corrupt") for name in ("grey-16bit.mkv", "long.mkv")),
    ],
)
def test_harm_is_found_in_any_container(library, tmp_path, name, harm, code):
    (tmp_path / name).write_bytes(harm(library[name].read_bytes()))
    found, detail = fail(tmp_path / name, tmp_path / f"out-{name}")
    assert found == code and " s" in detail


@pytest.mark.parametrize(
    ("name", "flags", "warning", "frames"),
    [
        ("size-change.ts", ("--on-format-change", "scale"), "format_scaled", {50}),
        ("corrupt-middle.ts", ("--on-damage", "conceal"), "damage_concealed", {24, 25}),
        ("truncated.mp4", ("--on-damage", "conceal"), "input_truncated", set(range(12, 18))),
        ("joined.ts", (), "timestamps_repaired", {50}),
        ("mid-gop.ts", (), "leading_frames_dropped", {160}),
    ],
)
def test_flaws_that_are_let_through_are_named(library, tmp_path, name, flags, warning, frames):
    assert warning in succeed(library[name], tmp_path / name, *flags)
    output = Media(tmp_path / name)
    assert len(output.frames) in frames and (np.diff(output.times) > 0.039).all()
    assert {f["width"] for f in output.frames} == {output.video["width"]}


@pytest.mark.parametrize(
    ("name", "output", "flags", "code", "words"),
    [
        ("odd-size.webm", "a.mp4", ("--codec", "h264"), "unsupported_format", "175x143"),
        ("plain.mp4", "a.webm", (), "stream_not_storable", "aac); use mkv"),
        ("plain.mp4", "a.mp4", ("--codec", "prores"), "unsupported_format", "; use mov"),
        ("plain.mp4", "a.xyz", (), "unsupported_format", ".mkv"),
        ("plain.mp4", "a.png", (), "unsupported_format", "one picture"),
        ("plain.mp4", "a.mp4", ("--pixel-format", "yuv5"), "invalid_field", "yuv5"),
        ("plain.mp4", "a.mp4", ("--pixel-format", "yuv410p"), "unsupported_format", "nearest"),
        ("plain.mp4", "a.mp4", ("--profile", "hq"), "invalid_field", "baseline"),
        ("plain.mp4", "a.mp4", ("--start", 5), "invalid_field", "no frame"),
        ("tiny.mkv", "a.mkv", ("--quality", 20), "invalid_field", "lossless"),
        ("subtitles-fonts.mkv", "a.mp4", (), "stream_not_storable", "subrip); use mkv"),
        ("long.mov", "a.ts", (), "stream_not_storable", "pcm_s16le"),
        ("animation-argb.mov", "a.mp4", (), "stream_not_storable", "alpha"),
        ("closed-captions.ts", "a.mkv", ("--codec", "vp9"), "stream_not_storable", "captions"),
    ],
)
def test_refusals_name_the_cause(library, tmp_path, name, output, flags, code, words):
    found, detail = fail(library[name], tmp_path / output, *flags)
    assert found == code and words in detail


@pytest.mark.parametrize(
    ("name", "output", "flags", "wanted", "warnings"),
    [
        ("plain.mp4", "a.mkv", "--codec ffv1", "ffv1 yuv420p", ""),
        ("plain.mp4", "a.ts", "--profile baseline --bitrate 200000", "h264 yuv420p", ""),
        ("plain.mp4", "a.mov", "--codec prores", "prores yuv422p10le", "pixel_format_changed"),
        ("full-range.mp4", "a.mp4", "--pixel-format yuv420p10le", "h264 yuv420p10le", ""),
        ("start-one-hour.ts", "a.mkv", "--codec hevc --quality 22", "hevc yuv420p", ""),
        ("hdr10.mp4", "a.mkv", "--codec h264", "h264 yuv420p10le", ""),
        ("hdr10.mp4", "a.webm", "", "vp9 yuv420p10le", "codec_changed"),
        ("dnxhr-hqx.mxf", "a.mov", "", "dnxhd yuv422p10le", ""),
        ("start-one-hour.ts", "a.MTS", "", "h264 yuv420p", ""),
        ("plain.y4m", "a.mkv", "", "ffv1 yuv420p", "codec_changed"),
        ("ffv1-rgb-10bit.mkv", "a.mp4", "--codec h264", "h264 yuv444p10le", "pixel_format_changed"),
    ],
)
def test_other_codecs_and_containers(library, tmp_path, name, output, flags, wanted, warnings):
    found = succeed(library[name], tmp_path / output, "--strength", 0, *flags.split())
    assert found - {"metadata_dropped"} == set(warnings.split())
    source, result = Media(library[name]), Media(tmp_path / output)
    assert f"{result.video['codec_name']} {result.video['pix_fmt']}" == wanted
    assert np.allclose(np.diff(result.times), np.diff(source.times), atol=0.0011)
    green = "format=gbrp16le,extractplanes=g"
    assert abs(result.decode(green) - source.decode(green)).mean() < 10
    if name == "hdr10.mp4":
        assert "1234" in str([result.video, result.frames[0]])


def test_joined_segments_are_no_damage(library, tmp_path):
    pieces = ("-f", "segment", "-segment_time", 2, tmp_path / "%d.ts")
    ffmpeg("-i", library["long.ts"], "-c", "copy", *pieces)
    whole = b"".join(path.read_bytes() for path in sorted(tmp_path.glob("?.ts")))
    (tmp_path / "whole.ts").write_bytes(whole)
    assert succeed(tmp_path / "whole.ts", tmp_path / "out.ts") == set()
    assert len(Media(tmp_path / "out.ts").frames) == 200


def test_a_frame_lost_from_avi_is_found(library, tmp_path):
    data = library["mjpeg-422.avi"].read_bytes()
    at = data.index(b"00dc", len(data) // 2)
    (tmp_path / "a.avi").write_bytes(data[:at] + bytes(64) + data[at + 64 :])
    code, detail = fail(tmp_path / "a.avi", tmp_path / "b.avi")
    assert code == "input_corrupt" and "24 of the 25" in detail


def test_a_hole_that_takes_the_last_frames_is_found(library, tmp_path):
    data = bytearray(library.make("late.ts", "-i @plain.mp4 -c copy").read_bytes())
    starts = [at for at in range(0, len(data), 188) if data[at + 1 : at + 3] == b"\x41\x00"]
    data[starts[-3] :] = bytes(len(data) - starts[-3]) + data[:188]
    (tmp_path / "late.ts").write_bytes(data)
    assert fail(tmp_path / "late.ts", tmp_path / "a.ts")[0] == "input_corrupt"


def test_flac_stays_in_mp4(library, tmp_path):
    source = library.make("flac.mp4", "-i @plain.mp4 -c:v copy -c:a flac -strict experimental")
    assert succeed(source, tmp_path / "a.mp4") == set()
    assert b"fLaC" in (tmp_path / "a.mp4").read_bytes()


def test_a_change_of_aspect_is_named(library, tmp_path):
    wide = library.make("wide.h264", f"{picture()} {H264} -bf 0 -vf setsar=4/3")
    (tmp_path / "a.h264").write_bytes(library["small.h264"].read_bytes() + wide.read_bytes())
    assert succeed(tmp_path / "a.h264", tmp_path / "a.mkv") == {"aspect_changed"}


def test_tiff_keeps_its_resolution(library, tmp_path):
    succeed(library.make("dpi.tif", f"{SMALL} -frames:v 1 -dpi 300"), tmp_path / "a.tif")
    assert struct.pack("<II", 300, 1) * 2 in (tmp_path / "a.tif").read_bytes()


def test_mxf_gets_silence_where_the_sound_is_short(library, tmp_path):
    succeed(library["short-sound.mov"], tmp_path / "a.mxf")
    sound = np.frombuffer(ffmpeg("-i", tmp_path / "a.mxf", "-f", "s16le", "-"), "<i2")
    heard = np.flatnonzero(sound)
    assert len(sound) == 48000 and np.allclose(heard[[0, -1]], (9600, 24000), atol=50)
    assert len(Media(tmp_path / "a.mxf").frames) == 25


def test_sound_that_starts_late_is_never_lost(library, tmp_path):
    slow = picture("32x32", "1", 90)
    source = library.make("late.ts", f"{slow} -itsoffset 80 {TONE} {H264} -c:a mp2")
    assert succeed(source, tmp_path / "a.ts") == set()
    copy = ("-map", "0:a", "-c", "copy", "-f", "data", "-")
    sounds = [
        ffmpeg("-analyzeduration", "100M", "-i", f, *copy) for f in (source, tmp_path / "a.ts")
    ]
    assert sounds[0] == sounds[1] != b""
    assert fail(source, tmp_path / "a.mkv")[0] == "stream_not_storable"


def test_captions_move_into_hevc(library, tmp_path):
    if b"version 6.1.2" in ffmpeg("-version"):
        pytest.skip("this release's decoder crashes on any HEVC with captions")
    succeed(library["closed-captions.ts"], tmp_path / "a.mp4", "--codec", "hevc")
    assert Media(tmp_path / "a.mp4").captioned == Media(library["closed-captions.ts"]).captioned


@pytest.mark.parametrize("name", ["long.ts", "long.mov", "long.mkv"])
def test_a_part_has_its_own_frames_and_sound(library, tmp_path, name):
    output = tmp_path / ("a.mov" if name == "long.mov" else "a.mkv")
    flags = ("--start", 4.7, "--duration", 1, "--strength", 0, "--codec", "ffv1")
    succeed(library[name], output, *flags)
    source, part = Media(library[name]), Media(output)
    began = float(source.format["start_time"])
    first = next(n for n, time in enumerate(source.times) if time - began >= 4.699)
    assert np.array_equal(part.luma, source.luma[first : first + 25])
    assert part.times[0] < 0.002 and abs(float(part.format["duration"]) - 1) < 0.05
    assert abs(part.offsets()[0]) < 0.025
    if name == "long.mov":
        assert part.streams[1]["duration"] == part.video["duration"]
        assert part.video["tags"]["timecode"] == f"01:00:04:{first - 100}"


def test_a_part_keeps_its_chapters_and_subtitles(library, tmp_path):
    succeed(library["subtitles-fonts.mkv"], tmp_path / "a.mkv", "--start", 0.3, "--duration", 0.4)
    assert [title for _, title in Media(tmp_path / "a.mkv").chapters] == ["One", "Two"]
    assert b"00:00:00,000 --> " in ffmpeg("-i", tmp_path / "a.mkv", "-f", "srt", "-")


def test_sequences_keep_their_numbers_and_headers(tmp_path):
    (tmp_path / "out").mkdir()
    source, output = tmp_path / "scan.%04d.dpx", tmp_path / "out" / "clean_%d.dpx"
    ffmpeg(*SMALL.split(), "-frames:v", 10, "-pix_fmt", "gbrp10le", "-start_number", 1001, source)
    marked = tmp_path / "scan.1004.dpx"
    marked.write_bytes(marked.read_bytes()[:260] + b"Night shoot" + marked.read_bytes()[271:])
    assert succeed(source, output, "--sequence", "--sigma", 8) == set()
    names = sorted(path.name for path in output.parent.iterdir())
    assert names == [f"clean_{number}.dpx" for number in range(1001, 1011)]
    before, after = marked.read_bytes(), (output.parent / "clean_1004.dpx").read_bytes()
    assert before[:1664] == after[:1664] and before != after
    assert fail(source, output, "--sequence")[0] == "output_exists"
    assert fail(source, tmp_path / "a.dpx")[0] == "input_not_found"
    assert "frame_rate_assumed" in succeed(
        source, tmp_path / "a.mkv", "--sequence", "--strength", 0
    )
    assert np.allclose(Media(tmp_path / "a.mkv").times, np.arange(10) / 25)
    marked.unlink()
    code, detail = fail(source, output, "--sequence", "--overwrite")
    assert code == "input_truncated" and "1004" in detail


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


@pytest.mark.parametrize(
    ("name", "at", "note"),
    [
        ("a.jpg", 2, b"\xff\xe1\x00\x16Exif\0\0MM\0*\0\0\0\x08\0\0\0\0\0\0"),
        ("a.png", 33, png_chunk(b"tEXt", b"Author\0Someone")),
    ],
)
def test_stills_keep_their_metadata(library, tmp_path, name, at, note):
    plain = library.make(name, f"{SMALL} -frames:v 1").read_bytes()
    (tmp_path / name).write_bytes(plain[:at] + note + plain[at:])
    output = tmp_path / f"out-{name}"
    assert succeed(tmp_path / name, output, "--sigma", 8) == set()
    assert output.read_bytes().count(note) == 1
    assert roughness(Media(output).luma) < 0.8 * roughness(Media(tmp_path / name).luma)


def test_limits_are_refused_at_once(library, tmp_path):
    (tmp_path / "wide.y4m").write_bytes(b"YUV4MPEG2 W16386 H16 F25:1 C420\nFRAME\n")
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W60000 H60000 F25:1 C420\nFRAME\n")
    header = png_chunk(b"IHDR", struct.pack(">II5B", 16000, 16000, 8, 2, 0, 0, 0))
    body = png_chunk(b"IDAT", zlib.compress(bytes(999))) + png_chunk(b"IEND", b"")
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)
    subtitles = " -map 1" * 512
    crowd = library.make("crowd.mkv", "-i @tiny.mkv -i @text.srt -c copy -map 0" + subtitles)
    for source in (*tmp_path.iterdir(), crowd):
        assert fail(source, tmp_path / "a.mkv")[0] == "input_too_large", source


def test_floating_point_is_refused(library, tmp_path):
    code, detail = fail(library.make("a.exr", f"{SMALL} -frames:v 1"), tmp_path / "a.tif")
    assert code == "unsupported_format" and "floating-point" in detail


@pytest.mark.parametrize("rle", [0, 1])
def test_tga_is_refused_by_name(library, tmp_path, rle):
    source = library.make(f"rle-{rle}.TGA", f"{SMALL} -frames:v 1 -rle {rle}")
    code, detail = fail(source, tmp_path / "a.png")
    assert code == "unsupported_format" and "is a TGA image" in detail


@pytest.mark.parametrize("output", ["a.jpg", "a.png"])
@pytest.mark.parametrize("transform", [0, 2], ids=["CMYK", "YCCK"])
def test_a_cmyk_jpeg_keeps_its_colours_and_not_its_profile(library, tmp_path, transform, output):
    source = tmp_path / "print.jpg"
    colours = Image.open(library.make("a.png", f"{SMALL} -frames:v 1"))
    if transform:  # Pillow writes no YCCK, but stores what it is given, inverted
        colours = Image.merge("RGB", ImageChops.invert(colours).convert("YCbCr").split())
    colours.convert("CMYK").save(source, quality=95, icc_profile=b"for inks".ljust(200))
    data = bytearray(source.read_bytes())
    data[data.index(b"Adobe") + 11] = transform
    if transform:  # whose components have numbers, not letters
        frame, scan = data.index(b"C\x11\0M\x11"), data.index(b"\4C\0M\0") + 1
        data[frame : frame + 12 : 3] = data[scan : scan + 8 : 2] = b"\1\2\3\4"
    source.write_bytes(data[:2] + b"\xff\xfe\x00\x0dNight shoot" + data[2:])
    job = run(source, tmp_path / output, "--strength", 0)
    assert job["error"] is None and "CMYK" in job["warnings"][0]["message"]
    before, after = Image.open(source), Image.open(tmp_path / output)
    assert after.mode == "RGB" and "icc_profile" not in after.info
    assert abs(np.asarray(before.convert("RGB"), int) - np.asarray(after)).mean() < 4
    assert output == "a.png" or b"Night shoot" in (tmp_path / output).read_bytes()


@pytest.mark.parametrize("container", ["mov", "mxf"])
@pytest.mark.parametrize(
    ("flavour", "matrix", "wanted"),
    [("hqx -pix_fmt yuv422p10le", "bt2020nc", "bt2020nc"), ("444 -pix_fmt gbrp10le", "rgb", "gbr")],
)
def test_dnxhr_keeps_its_containers_matrix(library, tmp_path, container, flavour, matrix, wanted):
    name = f"{matrix}.{container}"
    tags = "-vf setparams=color_primaries=bt2020:color_trc=smpte2084"
    coding = f"-c:v dnxhd -profile:v dnxhr_{flavour} -colorspace {matrix} {tags}"
    source = library.make(name, f"{picture('256x144', frames=2)} {coding}")
    assert succeed(source, tmp_path / name, "--strength", 0) == set()
    output = Media(tmp_path / name)
    assert output.video["color_space"] == wanted
    assert matrix == "rgb" or output.frames[0]["color_space"] == wanted


def test_damage_that_the_probe_reads_past_has_its_own_time(library, tmp_path):
    source = library.make("small.flv", f"{picture('96x64', frames=100)} -g 10")
    (tmp_path / "a.flv").write_bytes(holed(source.read_bytes()))
    code, detail = fail(tmp_path / "a.flv", tmp_path / "b.flv")
    assert code == "input_corrupt" and 1 < float(detail.split("near ")[1].split()[0]) < 3
    assert succeed(tmp_path / "a.flv", tmp_path / "b.flv", "--duration", 0.5) == set()


@pytest.mark.parametrize(
    ("lengths", "start"), [((8, 8), 6), ((8, 8), 11), ((1, 12), 4), ((12, 1), 9)]
)
def test_a_part_of_joined_recordings_is_found_by_the_mended_clock(
    library, tmp_path, lengths, start
):
    coding = "-c:v mpeg2video -q:v 2 -pix_fmt yuv420p"
    parts = [
        library.make(
            f"{i}.ts", f"{picture('96x64', frames=25 * seconds)} -vf hue=h={90 * i} {coding}"
        )
        for i, seconds in enumerate(lengths)
    ]
    joined = tmp_path / "joined.ts"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    succeed(joined, tmp_path / "whole.y4m", "--strength", 0)
    succeed(joined, tmp_path / "part.y4m", "--strength", 0, "--start", start, "--duration", 0.2)
    whole, part = ((tmp_path / n).read_bytes().split(b"FRAME\n") for n in ("whole.y4m", "part.y4m"))
    assert part[1:] == whole[1 + 25 * start :][:5]


def without_a_sound_packet(source, share, folder):
    data = source.read_bytes()
    sound = [at for at in range(0, len(data), 188) if data[at + 1 : at + 3] == b"\1\1"]
    at = sound[int(len(sound) * share)]
    (folder / "in.ts").write_bytes(data[:at] + data[at + 188 :])
    return folder / "in.ts"


def test_lost_sound_before_a_part_does_not_fail_it(library, tmp_path):
    without_a_sound_packet(library["long.ts"], 0.72, tmp_path)
    code, detail = fail(tmp_path / "in.ts", tmp_path / "a.mkv")
    start = float(detail.split("near ")[1].split()[0]) + 0.3
    assert code == "input_corrupt"
    assert succeed(tmp_path / "in.ts", tmp_path / "a.mkv", "--start", start) == set()


@pytest.mark.parametrize("size", ["175:143", "853:480", "854:481"])
def test_ffv1_takes_odd_sizes(library, tmp_path, size):
    source = library.make(
        "odd.mkv", f"{SMALL} -frames:v 1 -vf scale={size} -pix_fmt yuv420p -c:v ffv1"
    )
    succeed(source, tmp_path / "a.mkv", "--strength", 0)
    assert len(set(picture_hashes(source, tmp_path / "a.mkv"))) == 1


def test_scraps_of_lost_aac_frames_are_concealed(library, tmp_path):
    source = library.make("aac.ts", f"{picture('96x64', frames=50)} {tone(2)} {H264} -c:a aac")
    lossy = without_a_sound_packet(source, 0.5, tmp_path)
    succeed(lossy, tmp_path / "a.mp4", "--on-damage", "conceal")
    assert len(Media(tmp_path / "a.mp4").frames) == 50
