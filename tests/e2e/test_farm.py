"""Several nodes on one PostgreSQL."""

import itertools
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import Folder, job_log, pictures, with_faults, workers
from harness import REPO, Daemon, denoised, wait_for

PASSWORD = "hunter2secret"
schema_numbers = itertools.count()


def postgres(*words):
    command = [REPO / "tests" / "postgres", *words]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@pytest.fixture(scope="module")
def server():
    folder = postgres("create")
    yield folder
    postgres("remove", folder)


@pytest.fixture
def url(server):
    """An empty queue."""
    url = f"postgresql://denoised:{PASSWORD}@/postgres?host={server}"
    schema = f"farm{next(schema_numbers)}"
    subprocess.run(["psql", "-Xqc", f"CREATE SCHEMA {schema}", url], check=True)
    return f"{url}&options=-csearch_path%3D{schema}"


@pytest.fixture
def farm(url, tmp_path, media):
    """farm(name=flags, ...) starts the nodes at the same moment, so their migrations race."""
    started = []

    def start(**nodes):
        for name, flags in nodes.items():
            flags = "--database", url, "--node-name", name, "--retry-seconds", 0, *flags
            started.append(Daemon(tmp_path / name, media, *flags, env=with_faults()))
        with ThreadPoolExecutor() as threads:
            return list(threads.map(Daemon.start, started[-len(nodes) :]))

    yield start
    with ThreadPoolExecutor() as threads:
        list(threads.map(Daemon.stop, [node for node in started if node.process]))
    assert not any(PASSWORD in node.log for node in started)


def node_states(daemon):
    return {node["name"]: node["state"] for node in daemon.get("/v1/nodes").json["nodes"]}


def signal_node(daemon, number):
    for pid in [daemon.process.pid, *workers(daemon)]:
        os.kill(pid, number)


def test_a_front_end_steers_jobs_that_run_on_another_node(farm, media):
    front, back = farm(front=["--device", "none"], back=["--streams", 2])
    wait_for(lambda: node_states(front) == {"front": "active", "back": "active"}, "both nodes")
    out = Folder(media / "out", "slow")
    canceled, finishing = out.start(front, "canceled.mkv"), out.start(front, "finishing.mkv")
    wait_for(lambda: front.job(canceled)["progress"]["phase"] != "starting", "progress")
    assert "started on cpu of back" in job_log(front, canceled)

    assert front.post("/v1/nodes/back/drain").json["state"] == "draining"
    held = out.submit(front, "held.mkv")
    front.post(f"/v1/jobs/{canceled['id']}/cancel")
    assert front.wait(canceled)["state"] == "canceled"
    out.fault(None)
    assert front.wait(finishing)["node"] == "back"
    assert front.job(held)["attempt"] == 0
    front.post("/v1/nodes/back/resume")
    assert front.wait(held)["state"] == "succeeded"
    assert out.files == ["finishing.mkv", "held.mkv"]
    back.stop()
    assert node_states(front)["back"] == "stopped"


def test_300_jobs_survive_a_killed_node_a_paused_node_and_a_database_restart(farm, server, media):
    flags = ["--streams", 2, "--lease-seconds", 2]
    steady, killed, paused = nodes = farm(steady=flags, killed=flags, paused=flags)
    out = Folder(media / "out", "hang")
    first = [out.start(nodes[n % 3], f"{n}.mkv") for n in range(6)]
    jobs = first + [out.submit(nodes[n % 3], f"{n}.mkv") for n in range(6, 100)]
    late = wait_for(lambda: [job for job in first if steady.job(job)["node"] == "paused"])
    killed.kill()
    signal_node(paused, signal.SIGSTOP)
    try:
        out.fault(None)
        redone = [steady.wait(job) for job in late]
        assert all(job["node"] == "steady" for job in redone)
        wait_for(lambda: node_states(steady)["paused"] == "lost", "the node to count as lost")
    finally:
        signal_node(paused, signal.SIGCONT)
    wait_for(lambda: paused.log.count("result is dropped") >= len(late), "the late results")

    long = Folder(media / "long", "slow")
    jobs.append(long.start(steady, priority=100))
    jobs += [out.submit(paused, f"{n}.mkv") for n in range(100, 299)]
    postgres("crash", server)
    try:
        refused = steady.post("/v1/jobs", {"input": "in.mkv", "output": "refused.mkv"})
        assert refused.code == (503, "store_unavailable")
        assert refused.headers["Retry-After"]
        wait_for(lambda: steady.get("/readyz").status == 503, "the node to be unready")
        assert steady.get("/healthz").status == 200
        wait_for(lambda: "could not renew its lease" in steady.log + paused.log, "work to stop")
        long.fault(None)
    finally:
        postgres("start", server)
    for node in steady, paused:
        wait_for(lambda node=node: node.get(f"/v1/jobs/{jobs[0]['id']}").status == 200, "recovery")

    assert {paused.wait(job)["state"] for job in jobs} == {"succeeded"}
    assert [steady.job(job) for job in late] == redone
    names = sorted(f"{n}.mkv" for n in range(299))
    wait_for(lambda: out.files == names, "the last temporary file to go")
    assert sorted(out.renames) == names
    assert len({(out.path / name).stat().st_size for name in names}) == 1
    assert long.files == long.renames == ["out.mkv"]
    assert pictures(out.path / "0.mkv") == pictures(long.path / "out.mkv")


def test_clones_of_a_machine_are_told_apart_by_name(farm, tmp_path):
    """Both have one host name and one path for their state."""
    (first,) = farm(first=["--device", "none", "--state-dir", tmp_path / "state"])
    (tmp_path / "state").rename(tmp_path / "state of the first")
    farm(second=["--device", "none", "--state-dir", tmp_path / "state"])
    wait_for(lambda: node_states(first) == {"first": "active", "second": "active"}, "both nodes")


def test_a_node_starts_before_its_media_is_mounted(farm, media):
    (front,) = farm(front=["--device", "none"])
    jobs = [front.submit("in.mkv", f"{n}.mkv") for n in range(20)]
    share = media.rename(media.with_name("share"))
    media.mkdir()
    farm(early=["--max-attempts", 1])
    waiting = wait_for(lambda: (job := front.job(jobs[0]))["last_error"] or job["error"])
    assert waiting["code"] == "storage_unavailable" and "is empty" in waiting["detail"]
    share.replace(media)
    assert {front.wait(job)["state"] for job in jobs} == {"succeeded"}


def test_a_node_starts_before_its_database(farm, server):
    postgres("crash", server)
    try:
        (node,) = farm(early=[])
        assert node.get("/v1/jobs").code == (503, "store_unavailable")
    finally:
        postgres("start", server)
    wait_for(lambda: node.get("/readyz").status == 200, "the node to be ready")
    assert node.wait(node.submit("in.mkv", "out.mkv"))["state"] == "succeeded"


@pytest.mark.parametrize(
    ("bad_url", "cause"),
    [
        ("postgresql://denoised:{0}%zz@/postgres?host={1}", "malformed"),
        ("postgresql://denoised:x@{0}@/postgres?host={1}", "malformed"),
        ("postgresql://denoised:{0}/x@/postgres?host={1}", "malformed"),
        ("postgresql://denoised:{0}@/absent?host={1}", 'database "absent" does not exist'),
        ("host={1} password={0}", "must start with postgresql://"),
    ],
)
def test_a_bad_database_is_refused_without_showing_the_password(server, tmp_path, bad_url, cause):
    flags = "--listen", "127.0.0.1:0", "--state-dir", tmp_path / "state"
    done = denoised("serve", *flags, "--database", bad_url.format(PASSWORD, server), check=False)
    assert done.returncode == 1
    assert cause in done.stderr
    assert PASSWORD not in done.stderr
