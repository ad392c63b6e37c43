"""One node under faults: a bad job fails alone, and no fault loses a job or leaves a file."""

import os
import signal
import socket
from pathlib import Path

import pytest
from faults import QUICK, Folder, job_log, pictures, with_faults, workers
from harness import denoised, make_clip, wait_for


@pytest.fixture
def node(serve):
    def start(*flags):
        return serve("--retry-seconds", 0, "--streams", 2, *flags, env=with_faults())

    return start


def outcome(daemon, job):
    job = daemon.wait(job)
    return job["error"]["code"] if job["error"] else job["state"], job["attempt"]


def gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_a_file_that_is_not_video_fails_at_once_and_alone(node, media):
    daemon, out = node(), Folder(media / "out", "slow")
    (media / "notes.mkv").write_text("not a video\n" * 100)
    good = out.start(daemon)
    bad = daemon.submit("notes.mkv", "out/bad.mkv")
    assert outcome(daemon, bad) == ("input_unreadable", 1)
    out.fault(None)
    assert outcome(daemon, good) == ("succeeded", 1)
    assert out.files == ["out.mkv"]
    assert f"job {bad['id']}: failed with input_unreadable" in daemon.log
    assert "failed with input_unreadable" in job_log(daemon, bad)
    assert daemon.job(good)["progress"]["percent"] == 100


@pytest.mark.parametrize("victim", ["worker", "daemon"])
def test_a_job_runs_again_after_kill_9(node, media, victim):
    daemon, out = node("--lease-seconds", 3600), Folder(media / "out", "hang")
    job = out.start(daemon)
    children = workers(daemon)
    if victim == "worker":
        for pid in children:
            os.kill(pid, signal.SIGKILL)
    else:
        daemon.kill()
    wait_for(lambda: all(map(gone, children)), "the workers to end")
    out.fault(None)
    if victim == "daemon":
        daemon.start()
    assert outcome(daemon, job) == ("succeeded", 2)
    assert out.files == out.renames == ["out.mkv"]
    assert pictures(out.path / "out.mkv")


@pytest.mark.parametrize("moment", ["kill-before-rename", "kill-after-rename"])
def test_a_recorded_publication_is_finished_without_another_run(node, media, moment):
    daemon, out = node(), Folder(media / "out", "hang")
    (out.path / "out.mkv").write_text("the old output")
    job = out.start(daemon, overwrite=True)
    out.fault(moment)
    assert daemon.process.wait(60) == -signal.SIGKILL
    out.fault(None)
    assert outcome(daemon.start(), job) == ("succeeded", 1)
    assert daemon.job(job)["result"]["frames"] == 5
    assert out.files == out.renames == ["out.mkv"]
    assert pictures(out.path / "out.mkv")


def test_the_old_output_does_not_pass_for_a_temporary_file_that_was_removed(node, media):
    daemon, out = node(), Folder(media / "out", "slow")
    (out.path / "out.mkv").write_text("the old output")
    job = out.start(daemon, overwrite=True)
    (out.path / out.files[0]).unlink()
    out.fault(None)
    assert outcome(daemon, job) == ("succeeded", 2)
    assert "was removed while the job ran" in job_log(daemon, job)
    assert pictures(out.path / "out.mkv")


@pytest.mark.parametrize("fault", ["crash", "nonsense", "gpu-failure"])
def test_a_poison_job_fails_without_charging_its_neighbour(node, media, fault):
    daemon = node("--max-attempts", 1)
    good, bad = Folder(media / "good", "slow"), Folder(media / "bad", fault)
    neighbour = good.start(daemon)
    code = "gpu_failure" if fault == "gpu-failure" else "worker_crashed"
    assert outcome(daemon, bad.submit(daemon)) == (code, 2)
    good.fault(None)
    assert outcome(daemon, neighbour) == ("succeeded", 2)
    assert (good.files, bad.files) == (["out.mkv"], [])
    assert outcome(daemon, good.submit(daemon, "next.mkv")) == ("succeeded", 1)


def test_a_hung_job_fails_and_its_neighbour_is_not_even_restarted(node, media):
    daemon = node("--max-attempts", 1, "--stall-seconds", 1.5)
    good, bad = Folder(media / "good", "slow"), Folder(media / "bad", "hang")
    neighbour = good.start(daemon)
    first_workers = workers(daemon)
    assert outcome(daemon, bad.submit(daemon)) == ("stalled", 2)
    good.fault(None)
    assert outcome(daemon, neighbour) == ("succeeded", 1)
    assert (good.files, bad.files) == (["out.mkv"], [])
    wait_for(lambda: all(map(gone, first_workers)), "the stuck worker to end")


def test_passing_faults_get_three_attempts_and_leave_nothing(node, media):
    daemon = node()
    codes = {"full": "disk_full", "sync-fails": "io_error", "rename-fails": "io_error"}
    for fault, code in codes.items():
        out = Folder(media / fault, fault)
        (out.path / "out.mkv").write_text("the old output")
        assert outcome(daemon, out.submit(daemon, overwrite=True)) == (code, 3)
        assert out.files == ["out.mkv"]
        assert (out.path / "out.mkv").read_text() == "the old output"


def test_a_retry_waits_and_says_why(node, media):
    daemon, out = node("--retry-seconds", 1000), Folder(media / "out", "full")
    job = out.submit(daemon)
    wait_for(lambda: daemon.job(job)["retry_at"], "a retry to be planned")
    assert outcome(daemon, Folder(media / "other").submit(daemon)) == ("succeeded", 1)
    job = daemon.job(job)
    assert (job["state"], job["attempt"], job["error"]) == ("queued", 1, None)
    assert job["last_error"]["code"] == "disk_full"


@pytest.mark.parametrize("fault", ["full", "sync-fails"])
def test_a_state_disk_that_cannot_commit_refuses_jobs_and_loses_none(node, media, fault):
    daemon, out = node(), Folder(media / "out", "slow")
    job = out.start(daemon)
    state = Folder(daemon.state_dir, fault)
    refused = daemon.post("/v1/jobs", {"input": "in.mkv", "output": "refused.mkv"})
    assert refused.code == (503, "store_unavailable")
    out.fault(None)
    wait_for(lambda: daemon.get("/readyz").status == 503, "the node to be unready")
    assert daemon.job(job)["state"] == "running"
    state.fault(None)
    assert outcome(daemon, job) == ("succeeded", 1)
    assert len(daemon.get("/v1/jobs").json["jobs"]) == 1


def test_jobs_wait_for_a_media_root_that_has_gone_but_not_for_a_deleted_input(node, media):
    daemon, out = node("--max-attempts", 1, "--retry-seconds", 0.1), Folder(media / "out")
    wait_for(lambda: daemon.get("/readyz").status == 200, "the worker")
    daemon.post("/v1/queue/pause")
    job = out.submit(daemon)
    orphan = daemon.submit(make_clip(media / "deleted.mkv"), "never.mkv")
    (media / "deleted.mkv").unlink()
    away = media.rename(media.with_name("away"))
    daemon.post("/v1/queue/resume")
    assert wait_for(lambda: daemon.job(job)["last_error"])["code"] == "storage_unavailable"
    daemon.post("/v1/queue/pause")
    wait_for(lambda: daemon.get("/v1/queue").json["jobs"]["queued"] == 2, "both jobs to wait")
    away.rename(media)
    daemon.post("/v1/queue/resume")
    assert outcome(daemon, job)[0] == "succeeded"
    assert outcome(daemon, orphan)[0] == "input_not_found"


def test_an_empty_root_for_outputs_does_not_hold_a_bad_job_back(node, media, tmp_path):
    (tmp_path / "empty").mkdir()
    daemon = node("--media-root", tmp_path / "empty")
    (media / "notes.mkv").write_text("not a video")
    job = daemon.submit("notes.mkv", tmp_path / "empty" / "out.mkv")
    assert outcome(daemon, job) == ("input_unreadable", 1)


def test_a_job_that_does_not_fit_waits_for_room(node, media):
    daemon = node("--max-attempts", 1)
    first, second = Folder(media / "first", "slow"), Folder(media / "second", "no-memory")
    first.start(daemon)
    large = second.submit(daemon)
    wait_for(lambda: daemon.job(large)["progress"]["phase"] == "waiting_for_memory", "the wait")
    second.fault(None)
    first.fault(None)
    assert outcome(daemon, large) == ("succeeded", 1)


@pytest.mark.parametrize("fault", ["slow", "hang"])
def test_cancel_stops_a_running_job(node, media, fault):
    daemon, out = node(), Folder(media / "out", fault)
    job = out.start(daemon)
    assert daemon.post(f"/v1/jobs/{job['id']}/cancel").json["cancel_requested"]
    assert outcome(daemon, job) == ("canceled", 1)
    assert out.files == []


@pytest.mark.parametrize(
    ("name", "codec", "boundary", "kept_open"),
    [
        ("arriving.mkv", "ffv1", b"", False),
        ("arriving.y4m", "wrapped_avframe", b"FRAME\n", True),
        ("arriving.ts", "mpeg2video", b"\x47\x41\x00", False),
    ],
)
def test_an_input_still_being_copied_is_waited_for(node, media, name, codec, boundary, kept_open):
    """Half a Matroska file fails, but whole frames of the others would pass for a shorter clip."""
    whole = make_clip(media / name, frames=20, options=("-c:v", codec)).read_bytes()
    cut = whole.index(boundary, len(whole) // 2)
    daemon = node("--settle-seconds", 3600, "--max-attempts", 1)
    assert outcome(daemon, daemon.submit("in.mkv", "whole.mkv", **QUICK)) == ("succeeded", 1)
    (media / name).write_bytes(whole[:cut])
    with (media / name).open("ab" if kept_open else "rb"):
        job = daemon.submit(name, "out.mkv", **QUICK)
        wait_for(lambda: daemon.job(job)["progress"]["phase"] == "waiting_for_input", "the wait")
        with (media / name).open("ab") as copy:
            copy.write(whole[cut:])
    wait_for(lambda: daemon.job(job)["attempt"] == 2, "the change to be seen")
    assert daemon.job(job)["last_error"]["code"] == "input_changed"
    daemon.stop()
    assert node().wait(job)["result"]["frames"] == 20


def test_sigterm_lets_jobs_finish_and_then_requeues_without_charge(node, media):
    daemon = node("--max-attempts", 1)
    short, long = Folder(media / "short", "slow"), Folder(media / "long", "slow")
    finishing, requeued = short.start(daemon), long.start(daemon)
    waiting = short.submit(daemon, "waiting.mkv")
    daemon.process.send_signal(signal.SIGTERM)
    wait_for(lambda: daemon.get("/readyz").code == (503, "shutting_down"), "the drain")
    late = daemon.post("/v1/jobs", {"input": "in.mkv", "output": "late.mkv"})
    assert late.code == (503, "shutting_down") and "Retry-After" in late.headers
    short.fault(None)
    assert outcome(daemon, finishing) == ("succeeded", 1)
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(60) == 0
    assert (short.files, long.files) == (["out.mkv"], [])
    long.fault(None)
    assert outcome(daemon.start(), requeued) == ("succeeded", 2)
    assert outcome(daemon, waiting) == ("succeeded", 1)


def test_a_gpu_that_vanished_is_out_of_service_and_its_work_stays_queued(serve, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "gpus").write_text("1\n")
    daemon = serve("--device", "auto", env={"CUDA_VISIBLE_DEVICES": ""})
    job = daemon.submit("in.mkv", "out.mkv")

    def devices():
        return daemon.get("/v1/info").json["devices"]

    wait_for(lambda: devices()[0]["state"] == "out_of_service", "the GPU to leave service")
    assert [device["name"] for device in devices()] == ["cuda:0"]
    assert "cuda:0" in devices()[0]["error"]
    assert daemon.get("/readyz").code == (503, "not_ready")
    assert daemon.job(job)["attempt"] == 0


def test_a_device_that_fails_every_job_leaves_service(node, media):
    daemon, out = node("--max-attempts", 10), Folder(media / "out", "gpu-failure")
    job = out.submit(daemon)
    wait_for(lambda: "cpu is out of service" in daemon.log, "the device to leave service")
    assert daemon.get("/readyz").code == (503, "not_ready")
    assert daemon.wait(job, ["queued"])["last_error"]["code"] == "gpu_failure"
    assert out.files == []


def test_finished_jobs_expire_but_failures_stay_longer(node, media):
    daemon, out = node(), Folder(media / "out")
    (media / "empty.mkv").write_text("x")
    done, failed = out.submit(daemon), daemon.submit("empty.mkv", "never.mkv")
    assert [daemon.wait(job)["state"] for job in (done, failed)] == ["succeeded", "failed"]
    daemon.stop()
    daemon = node("--keep-days", 0)
    wait_for(lambda: daemon.get(f"/v1/jobs/{done['id']}").status == 404, "the job to expire")
    assert daemon.job(failed)["state"] == "failed"
    assert out.files == ["out.mkv"]


def test_systemd_hears_of_readiness_life_and_stopping(serve, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(60)
        address = "@" + systemd.getsockname()[1:].decode()
        daemon = serve(env={"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "300000"})
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
        daemon.process.terminate()
        wait_for(lambda: systemd.recv(99).startswith(b"STOPPING=1"), "the notice")
        assert daemon.process.wait(60) == 0


def test_a_second_daemon_on_one_state_folder_is_refused(daemon):
    second = denoised("serve", *daemon.flags, check=False)
    assert second.returncode == 1
    assert "another daemon uses the state folder" in second.stderr
