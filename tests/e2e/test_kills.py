"""kill -9 at random moments under load. KILLS=200 makes the long run; SEED varies it."""

import collections
import contextlib
import http.client
import os
import random
import signal
import threading
import time

from faults import QUICK, Folder, pictures, with_faults, workers
from harness import make_clip, wait_for

KILLS = int(os.environ.get("KILLS", "8"))
SEED = int(os.environ.get("SEED", "1"))
BACKLOG = 12


class Client(threading.Thread):
    """Keeps the queue busy, and repeats an unanswered submission under the same key."""

    def __init__(self, daemon, folder):
        super().__init__(daemon=True)
        self.server, self.folder = daemon, folder
        self.acknowledged, self.refusals = {}, []
        self.finishing = False

    def run(self):
        unanswered = False
        while unanswered or not self.finishing:
            if not unanswered and len(self.acknowledged) > len(self.folder.renames) + BACKLOG:
                time.sleep(0.01)
                continue
            name = f"{len(self.acknowledged)}.mkv"
            body = {"input": "load.mkv", "output": self.folder.path / name, **QUICK}
            body["overwrite"] = len(self.acknowledged) % 2 == 0
            try:
                reply = self.server.post("/v1/jobs", body, {"Idempotency-Key": name})
            except (OSError, http.client.HTTPException):
                unanswered = True
                time.sleep(0.01)
                continue
            unanswered = False
            if reply.status not in (200, 201):
                self.refusals.append(reply.body)
                return
            self.acknowledged[name] = reply.json["id"]


def all_jobs(daemon):
    jobs, query = [], ""
    while True:
        page = daemon.get(f"/v1/jobs?page_size=1000{query}").json
        jobs += page["jobs"]
        if not page["next_page_token"]:
            return jobs
        query = f"&page_token={page['next_page_token']}"


def test_no_job_is_lost_or_published_twice_and_no_file_strays(serve, media):
    make_clip(media / "load.mkv", frames=12, size="96x64")
    # A kill from outside looks like a job's own crash, so jobs get attempts to spare.
    flags = "--streams", 3, "--max-attempts", 100, "--retry-seconds", 0
    daemon, out = serve(*flags, env=with_faults()), Folder(media / "out")
    client = Client(daemon, out)
    client.start()
    chance, victims = random.Random(SEED), collections.Counter()
    try:
        for _ in range(KILLS):
            # Some kills fall in recovery, but not so many in a row that no job can finish.
            if chance.random() < 0.6:
                published = len(out.renames)
                wait_for(lambda least=published: len(out.renames) > least, "a job to finish")
            time.sleep(chance.uniform(0, 0.2))
            victim = chance.choice(["daemon", "workers", "both"])
            victims[victim] += 1
            for pid in wait_for(lambda: workers(daemon), "a worker") if victim != "daemon" else []:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            if victim != "workers":
                daemon.kill()
                daemon.start()
    finally:
        client.finishing = True
    client.join(60)
    assert not client.refusals

    names = sorted(client.acknowledged)
    for job in client.acknowledged.values():
        assert daemon.wait(job)["state"] == "succeeded"
    jobs = all_jobs(daemon)
    assert sorted(job["id"] for job in jobs) == sorted(client.acknowledged.values())
    assert out.files == names
    assert len(out.renames) == len(set(out.renames))
    assert len({(out.path / name).stat().st_size for name in names}) == 1
    assert all(job["result"]["frames"] == 12 for job in jobs)
    assert pictures(out.path / names[0]) == pictures(out.path / names[-1])
    rerun = sum(job["attempt"] > 1 for job in jobs)
    finished = daemon.log.count("vanished while publishing")
    print(f"kills: {dict(victims)}; {len(jobs)} jobs, {rerun} rerun, {finished} cut in publishing")
