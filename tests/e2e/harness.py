"""What the end-to-end tests share: the program, tiny clips, a daemon and waiting."""

import http.client
import json
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("DENOISED", str(REPO / "build" / "denoised"))
LEAKS = f"suppressions={REPO}/tests/e2e/library-leaks.txt:print_suppressions=0"
os.environ.setdefault("LSAN_OPTIONS", LEAKS)
FINAL_STATES = ("succeeded", "failed", "canceled")


def wait_for(condition, what="the condition", seconds=60):
    """Calls condition until it returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {seconds} s"
        time.sleep(0.02)
    return value


def denoised(*words, check=True, **options):
    """Runs the program to its end, with its output captured as text."""
    options = {"text": True, "timeout": 120, "errors": "replace", **options}
    if not options["text"]:
        del options["errors"]
    done = subprocess.run([PROGRAM, *map(str, words)], capture_output=True, **options)
    assert not check or done.returncode == 0, done.stderr
    return done


def make_clip(path, frames=5, size="64x48", options=("-c:v", "ffv1"), pixel_format="yuv420p"):
    """Writes a noisy test picture at 25 frames a second."""
    source = f"testsrc2=size={size}:rate=25,noise=alls=12:allf=t,format={pixel_format}"
    command = ["ffmpeg", "-v", "error", "-nostdin", "-f", "lavfi", "-i", source]
    subprocess.run([*command, "-frames:v", str(frames), *options, f"file:{path}"], check=True)
    return Path(path)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def code(self):
        """The HTTP status and the problem's code."""
        return self.status, self.json.get("code")


class Daemon:
    """`denoised serve` on a free loopback port. Flags given here override the harness's own."""

    def __init__(self, state_dir, media_root, *flags, token=None, env=None):
        self.state_dir, self.media_root, self.token = Path(state_dir), Path(media_root), token
        self.log_path = Path(f"{state_dir}.log")
        self.env = {**os.environ, **(env or {})}
        self.flags = ["--listen", "127.0.0.1:0", "--state-dir", state_dir]
        self.flags += ["--media-root", media_root, "--settle-seconds", 0]
        self.flags += [] if "--device" in flags else ["--device", "cpu"]
        self.flags += flags
        self.process = None

    def start(self):
        """Starts it, or starts it again on the same state. The port changes each time."""
        earlier = len(self.log) if self.log_path.exists() else 0
        with self.log_path.open("ab") as log:
            command = [PROGRAM, "serve", *map(str, self.flags)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)

        def listening():
            assert self.process.poll() is None, self.log
            return re.search(r"listening on (https?://\S+:(\d+))\s", self.log[earlier:])

        found = wait_for(listening, "the daemon to listen")
        self.url, self.port = found[1], int(found[2])
        return self

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Ends it without waiting for running jobs, and requires a clean exit."""
        if self.process.poll() is not None:
            return
        # Two different signals, because two of one kind can arrive as one.
        for number in (signal.SIGCONT, signal.SIGTERM, signal.SIGINT):
            self.process.send_signal(number)
        try:
            assert self.process.wait(60) == 0, self.log
        finally:
            self.kill()

    def request(self, method, path, body=None, headers=None):
        """body is sent as it is if it is bytes, and otherwise as JSON."""
        headers = dict(headers or {})
        if self.token:
            headers.setdefault("Authorization", f"Bearer {self.token}")
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body, default=str).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def submit(self, source, output, **settings):
        """Returns the accepted job."""
        reply = self.post("/v1/jobs", {"input": source, "output": output, **settings})
        assert reply.status == 201, reply.body
        return reply.json

    def job(self, job):
        """The latest state of a job, given as an earlier one or as its id."""
        reply = self.get(f"/v1/jobs/{job if isinstance(job, str) else job['id']}")
        assert reply.status == 200, reply.body
        return reply.json

    def wait(self, job, states=FINAL_STATES, seconds=60):
        """Returns the job once it is in one of the states."""

        def arrived():
            latest = self.job(job)
            return latest if latest["state"] in states else None

        return wait_for(arrived, f"a job to be in {states}", seconds)
