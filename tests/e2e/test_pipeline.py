"""Pipes, guide clips, memory, interruptions and confinement."""

import os
import resource
import signal
import subprocess

import pytest
from awkward import SMALL, picture
from compare import picture_hashes
from harness import PROGRAM, denoised, wait_for
from test_media import QUICK, fail, run, succeed


def start(*words, **options):
    return subprocess.Popen([PROGRAM, "run", *QUICK, *map(str, words)], **options)


def test_pipes_give_what_files_give(library, tmp_path):
    source = library["plain.y4m"].read_bytes()
    job = run(library["plain.y4m"], tmp_path / "a.y4m")
    piped = denoised("run", "-", "-", *QUICK, input=source, text=False).stdout
    assert piped == (tmp_path / "a.y4m").read_bytes() != source
    assert job["result"]["frames"] == 12 and job["result"]["size_bytes"] == len(piped)
    assert job["result"]["noise"]["y"] > 2


def test_a_pipe_takes_the_picture_and_names_the_rest(library):
    done = denoised("run", library["plain.mp4"], "-", *QUICK, text=False)
    assert done.stdout.count(b"FRAME\n") == 25 and b"stream_dropped" in done.stderr


def test_large_frames_on_a_ram_disk_are_copied_in_parts(library):
    source = library.make("large.y4m", f"{picture('1022x766', frames=3)} -pix_fmt yuv420p")
    first, second = (f"/dev/shm/denoised-test-{os.getpid()}-{n}.y4m" for n in (1, 2))
    try:
        succeed(source, first, "--strength", 0, "--threads", 8)
        succeed(first, second, "--strength", 0, "--threads", 8)
        assert len(set(picture_hashes(source, first, second))) == 1
    finally:
        subprocess.run(["rm", "-f", first, second], check=True)


def test_a_guide_clip_is_read_in_step(library, tmp_path):
    source, flags = library["plain.y4m"], ("--algorithm", "nlmeans", "--sigma", 8)
    guides = {
        "itself": library.make("same.mkv", "-i @plain.y4m -c:v ffv1"),
        "reversed": library.make("reversed.mkv", "-i @plain.y4m -vf reverse -c:v ffv1"),
    }
    succeed(source, tmp_path / "own.y4m", *flags, "--reference", source)
    for name, guide in guides.items():
        succeed(source, tmp_path / f"{name}.y4m", *flags, "--reference", guide)
    own, itself, other = picture_hashes(*(tmp_path / f"{n}.y4m" for n in ("own", *guides)))
    assert own == itself != other
    short = library.make("short.mkv", f"{SMALL} -frames:v 5 -pix_fmt yuv420p -c:v ffv1")
    code, detail = fail(source, tmp_path / "a.y4m", *flags, "--reference", short)
    assert code == "input_truncated" and "reference" in detail and "5 frames" in detail
    code, detail = fail(source, tmp_path / "a.y4m", *flags, "--reference", library["tiny.mkv"])
    assert code == "invalid_field" and "8x6" in detail


def peak_kilobytes(source, output):
    quiet_sanitizer = "quarantine_size_mb=0:" + os.environ.get("ASAN_OPTIONS", "")
    process = start(source, output, env={**os.environ, "ASAN_OPTIONS": quiet_sanitizer})
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_maxrss


def test_memory_does_not_grow_with_length(library, tmp_path):
    """The subtitle stream has one line, which makes a plain interleaver hoard all the rest."""
    library.make("second.nut", f"{picture('48x48')} -c:v rawvideo -pix_fmt yuv420p")
    peaks = []
    for frames in (1000, 10000):
        source = library.make(
            f"{frames}.mkv",
            "-stream_loop -1 -i @second.nut -f lavfi -i anullsrc=r=8000 -i @text.srt -map 0 -map 1"
            f" -map 2 -t {frames // 25} -c copy -c:a pcm_s16le",
        )
        peaks.append(peak_kilobytes(source, tmp_path / source.name))
    assert peaks[1] - peaks[0] < 4096  # the 9,000 further frames and their sound are 37 MB


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(library, tmp_path, number):
    with start("-", tmp_path / "a.mkv", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(library["plain.y4m"].read_bytes())
        process.stdin.flush()
        wait_for(lambda: list(tmp_path.iterdir()), "the temporary")
        process.send_signal(number)
        assert process.wait(60) == 1 and b"canceled" in process.stderr.read()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["plain.y4m", "plain.mp4", "grey-16bit.mkv"])
def test_a_full_disk_keeps_the_old_output(library, tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    (tmp_path / name).write_text("old")
    job = run(library[name], tmp_path / name, "--overwrite", preexec_fn=limit)
    assert job["error"]["code"] == "disk_full"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_plan_comes_before_any_work(library, daemon, media):
    library.copy("chapters-cover.mp4", media)
    request = {"input": "chapters-cover.mp4", "output": "a.mp4"}
    plan = daemon.post("/v1/jobs?dry_run=true", request).json["plan"]
    actions = sorted(stream["action"] for stream in plan["streams"])
    assert actions == ["copied", "copied", "copied", "denoised", "rebuilt"]
    assert (plan["frames"], plan["encoder"]) == (25, "libx264")
    refusal = daemon.post("/v1/jobs?dry_run=true", {**request, "output": "a.webm"})
    assert refusal.code == (422, "stream_not_storable")
    assert {path.name for path in media.iterdir()} == {"in.mkv", "chapters-cover.mp4"}


def test_jobs_stay_inside_the_media_roots(library, daemon, media, tmp_path):
    outside = tmp_path / "media-private"
    outside.mkdir()
    secret = library.copy("long.ts", outside)
    links = {"file.ts": secret, "folder": outside, "dangling.ts": outside / "new.ts"}
    for name, target in {**links, "inside.mkv": media / "in.mkv"}.items():
        (media / name).symlink_to(target)
    escapes = [secret, outside / "absent.ts", "../media-private/long.ts", "folder/long.ts"]
    for path in [*escapes, "file.ts", "dangling.ts", "absent/../../media-private/long.ts"]:
        for job in ({"input": path, "output": "a.ts"}, {"input": "in.mkv", "output": path}):
            reply = daemon.post("/v1/jobs", {**job, "overwrite": True})
            assert reply.code == (403, "path_not_allowed"), job
    same = {"input": "inside.mkv", "output": "./in.mkv", "overwrite": True}
    assert daemon.post("/v1/jobs", same).code == (422, "output_is_input")
    assert daemon.wait(daemon.submit("inside.mkv", "a.mkv"))["state"] == "succeeded"

    playlists = {
        "hls.mp4": f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{secret}\n#EXT-X-ENDLIST\n",
        "concat.mp4": "ffconcat version 1.0\nfile file.ts\n",
    }
    for name, text in playlists.items():
        (media / name).write_text(text)
        job = daemon.wait(daemon.submit(name, f"out-{name}"))
        assert job["error"]["code"] in ("unsupported_format", "input_unreadable")

    (media / "a.1.jpg").write_bytes(library["cover.jpg"].read_bytes())
    (media / "a.2.jpg").symlink_to(library.copy("cover.jpg", outside))
    job = daemon.wait(daemon.submit("a.%d.jpg", "b.%d.jpg", sequence=True))
    assert job["error"]["code"] == "path_not_allowed" and not list(media.glob("[.b]*"))
