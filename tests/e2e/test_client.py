"""The command line: flags, the submit, status and cancel commands, and the demo."""

import json
import os
import pty
import subprocess

import pytest
from harness import PROGRAM, REPO, denoised, wait_for


def test_submit_takes_every_setting_as_a_flag(serve, media):
    daemon = serve("--device", "none")
    (media / "in.mkv").rename(media / "-in.mkv")
    words = "--search-radius 3 --overwrite --codec=h264 --algorithm nlmeans --no-motion"
    words += ' --reference=-in.mkv --metadata {"a":1} --json -- -in.mkv out.mp4'
    job = json.loads(denoised("submit", "--url", daemon.url, *words.split(), cwd=media).stdout)
    assert job["input"] == job["denoise"]["reference"] == str(media / "-in.mkv")
    assert (job["denoise"]["search_radius"], job["encode"]["codec"]) == (3, "h264")
    assert (job["overwrite"], job["metadata"]) == (True, {"a": 1})


def test_a_wrong_command_line_is_refused_by_name():
    for words, cause in [
        ("submit a", "needs IN OUT"),
        ("submit a b c", '"c" is one argument too many'),
        ("submit a b --strenght 2", "strenght"),
        ("submit a b --strength --wait", "--strength needs a value"),
        ("submit a b --strength=11", "from 0 to 10"),
        ("submit a b --algorithm knn --patch-radius 2", "a setting of nlmeans"),
        ("submit a b -y", "-y is not a flag"),
        ("cancel --codec h264", "cancel has no flag --codec"),
        ("render", 'no command "render"'),
    ]:
        done = denoised(*words.split(), check=False)
        assert done.returncode == 2 and cause in done.stderr, words
    assert "--search-radius N" in denoised("submit", "--help").stdout
    assert denoised("help", "submit").stdout == denoised("submit", "--help").stdout


def test_submit_waits_with_a_bar_through_a_restart(serve, media):
    first = serve("--device", "none")
    screen, terminal = pty.openpty()
    command = [PROGRAM, "submit", "in.mkv", "out.mkv", "--wait", "--url", first.url]
    with subprocess.Popen(command, cwd=media, stdout=subprocess.PIPE, stderr=terminal) as client:
        try:
            job_id = client.stdout.readline().decode().strip()
            assert b"0%  queued" in os.read(screen, 4096)
            first.kill()
            wait_for(lambda: b"trying again" in os.read(screen, 4096))
            second = serve("--listen", f"127.0.0.1:{first.port}")
            assert client.wait(60) == 0
        finally:
            client.kill()
            os.close(screen)
            os.close(terminal)
    assert second.job(job_id)["state"] == "succeeded"

    (media / "text.mkv").write_text("not video")
    words = ["submit", "text.mkv", "x.mkv", "--wait", "--url", second.url]
    failed = denoised(*words, check=False, cwd=media)
    assert failed.returncode == 1 and "input_unreadable" in failed.stderr


def test_status_and_cancel(serve, media, tmp_path):
    (tmp_path / "token").write_text("a-token-for-these-tests")
    daemon = serve("--device", "none", "--token-file", tmp_path / "token")
    assert "--token-file" in denoised("status", "--url", daemon.url, check=False).stderr
    names = {"DENOISED_URL": daemon.url + "/", "DENOISED_TOKEN_FILE": str(tmp_path / "token")}

    def client(*words, **options):
        return denoised(*words, env=os.environ | names, cwd=media, **options)

    job_id = client("submit", "in.mkv", "red\x1b[31m.mkv").stdout.strip()
    assert client("status").stdout.split() == [job_id, "queued", "0%", f"{media}/red?[31m.mkv"]
    assert "canceled" in client("cancel", job_id).stdout
    assert "state        canceled" in client("status", job_id).stdout
    assert client("status", job_id, "--wait", check=False).returncode == 1
    assert "job_not_found" in client("cancel", "../queue/pause?", check=False).stderr
    daemon.stop()
    assert "unreachable" in client("status", check=False).stderr


@pytest.mark.parametrize("name", ['it\'s a "clip" at $5 $(each).mkv', "no extension", "reel.001"])
def test_the_demo_denoises_a_given_file(media, tmp_path, name):
    clip = (media / "in.mkv").rename(media / name)
    # The rule's last line, as make runs it, without the installing and building before it.
    rule = f'last-line: ; @tests/demo {PROGRAM} "$$IN"'
    command = ["make", "--eval", rule, "last-line", f"IN={clip}", f"DEMO_FOLDER={tmp_path}/demo"]
    done = subprocess.run(command, cwd=REPO, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Denoised 5 frames" in done.stdout, done.stderr
    assert os.path.getsize(done.stdout.split("After:")[1].splitlines()[0].strip()) > 1000
