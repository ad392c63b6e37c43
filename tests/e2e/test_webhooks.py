"""Webhooks, sent to receivers that the test starts on loopback."""

import base64
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import denoised, wait_for

KEY = b"a key of at least 24 bytes"


class Receiver(ThreadingHTTPServer):
    """Records what it gets, and answers with its status; None holds the request open."""

    def __init__(self, status):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.got, self.location = status, [], ""
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status = self.server.status
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.got.append((status, self.headers, body))
        if status is None:
            self.server.closing.wait()
            return
        self.send_response(status)
        self.send_header("Location", self.server.location)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    started = []

    def start(status):
        started.append(Receiver(status))
        return started[-1]

    yield start
    for server in started:
        server.closing.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def hooked(serve, tmp_path):
    (tmp_path / "secret").write_bytes(b"whsec_" + base64.b64encode(KEY) + b"\n")

    def start(*receivers, device="none", **options):
        flags = ["--webhook-secret-file", tmp_path / "secret", "--webhook-retry-seconds", 0.02]
        flags += [f"--webhook={server.url}" for server in receivers]
        return serve("--device", device, *flags, **options)

    return start


def verified(delivery):
    _, headers, body = delivery
    content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    signature = base64.b64encode(hmac.digest(KEY, content, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{signature}"
    return json.loads(body)


def cancel_one(daemon, output="out.mkv"):
    return daemon.post(f"/v1/jobs/{daemon.submit('in.mkv', output)['id']}/cancel").json


def pending(daemon):
    return daemon.get("/v1/queue").json["webhooks_pending"]


def test_each_final_state_is_sent_once_and_signed(hooked, receiver, media):
    server = receiver(204)
    daemon = hooked(server, device="cpu")
    daemon.post("/v1/queue/pause")
    jobs = [cancel_one(daemon)]
    daemon.post("/v1/queue/resume")
    (media / "text.mkv").write_text("not video")
    jobs += [daemon.wait(daemon.submit(name, f"out-{name}")) for name in ["in.mkv", "text.mkv"]]
    wait_for(lambda: not pending(daemon))
    assert {event["type"]: event for event in map(verified, server.got)} == {
        f"job.{state}": {"type": f"job.{state}", "timestamp": job["finished_at"], "data": job}
        for state, job in zip(["canceled", "succeeded", "failed"], jobs, strict=True)
    }
    assert len({headers["webhook-id"] for _, headers, _ in server.got}) == len(server.got) == 3


def test_a_delivery_is_retried_and_survives_a_restart(hooked, receiver):
    server = receiver(500)
    daemon = hooked(server)
    job = cancel_one(daemon)
    wait_for(lambda: len(server.got) >= 3, "retries")
    daemon.stop()
    server.status = 200
    daemon.start()
    wait_for(lambda: not pending(daemon))
    assert server.got[-1][0] == 200
    assert {verified(delivery)["data"]["id"] for delivery in server.got} == {job["id"]}
    assert len({headers["webhook-id"] for _, headers, _ in server.got}) == 1
    assert "HTTP 500" in daemon.log and "secret-path" not in daemon.log


def test_only_configured_addresses_hear_and_a_hung_one_holds_up_no_other(hooked, receiver):
    hung, moved, gone, good, stranger = map(receiver, [None, 307, 410, 200, 200])
    moved.location = stranger.url
    daemon = hooked(hung, moved, gone, good, env={"http_proxy": stranger.url, "no_proxy": ""})
    for i in range(20):
        cancel_one(daemon, f"{i}.mkv")
    wait_for(lambda: pending(daemon) == 40 and len(moved.got) > 20 and hung.got)
    daemon.stop()
    assert (len(good.got), len(gone.got), stranger.got) == (20, 20, [])


def test_a_bad_webhook_setting_stops_the_start(tmp_path, media):
    def refusal(url, secret):
        (tmp_path / "secret").write_text(secret)
        flags = ["--webhook", url, "--webhook-secret-file", tmp_path / "secret", "--device=none"]
        flags += ["--listen", "127.0.0.1:0", "--state-dir", tmp_path / "state"]
        return denoised("serve", *flags, check=False, cwd=media).stderr

    assert "not an http" in refusal(f"file://{tmp_path}/x", "whsec_" + "A" * 32)
    assert "must hold whsec_" in refusal("http://127.0.0.1:1/", "A" * 32)
