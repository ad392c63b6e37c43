"""Who gets an answer, and the limits on clients. Every daemon here is the test's own."""

import http.client
import json
import os
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from harness import PROGRAM, denoised, wait_for

TOKEN = "a-token-for-these-tests"
JOB = {"input": "in.mkv", "output": "out.mkv"}


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    return tmp_path / "token"


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=30)


def raw_status(daemon, request):
    with connect(daemon) as connection:
        connection.sendall(request)
        return int(connection.makefile("rb").readline().split()[1])


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_everything_but_the_open_routes_needs_the_token(serve, token_file):
    daemon = serve("--device", "none", "--token-file", token_file)
    contract = daemon.get("/openapi.json").json
    open_paths = set()
    for path, operations in contract["paths"].items():
        for method, operation in operations.items():
            reply = daemon.request(method.upper(), path.format(id="1", name="1"))
            assert (reply.status != 401) == (operation.get("security") == []), path
            open_paths |= {path} if reply.status != 401 else set()
    assert open_paths - {"/"} == {"/healthz", "/readyz", "/openapi.json"}

    for wrong in ["", "Bearer", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN]:
        reply = daemon.post("/v1/jobs", JOB, {"Authorization": wrong})
        assert reply.code == (401, "unauthorized")
        assert reply.headers["WWW-Authenticate"].startswith("Bearer")
    assert daemon.get("/v1/jobs", {"Authorization": f"bearer  {TOKEN}"}).json["jobs"] == []
    daemon.stop()
    assert TOKEN[:-1] not in daemon.log


def test_it_does_not_start_unprotected(tmp_path, media):
    def refusal(*flags):
        done = denoised("serve", "--state-dir", tmp_path / "s", *flags, check=False, cwd=media)
        assert done.returncode == 1
        return done.stderr

    assert "needs a token" in refusal("--listen", "0.0.0.0:0")
    assert "token_file is empty" in refusal("--listen", "127.0.0.1:0", "--token-file", "")
    for text in ["", "short", "two words that are long enough"]:
        (tmp_path / "token").write_text(text)
        assert "one word of 16" in refusal("--token-file", tmp_path / "token")
    assert "ADDRESS:PORT" in refusal("--listen", "8420")
    assert not (tmp_path / "s").exists()


def test_other_sites_and_rebound_names_get_nothing(serve):
    daemon = serve("--device", "none", "--allow-host", "proxy.test")
    for headers in [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{daemon.port + 1}"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.test", "Origin": "http://rebound.test"},
        {"Host": "127.0.0.1.rebound.test"},
        {"Host": "localhost.rebound.test:80"},
    ]:
        for reply in [daemon.post("/v1/jobs", JOB, headers), daemon.get("/healthz", headers)]:
            assert reply.code == (403, "origin_not_allowed"), headers
            assert "Access-Control-Allow-Origin" not in reply.headers
    for headers in [
        {"Origin": daemon.url, "Sec-Fetch-Site": "same-origin"},
        {"Host": "LOCALHOST:1"},
        {"Host": "[::1]:1"},
        {"Host": "proxy.test", "Origin": "https://proxy.test"},
    ]:
        assert daemon.get("/v1/jobs", headers).json["jobs"] == []
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert (daemon.get("/healthz", link).status, daemon.get("/v1/jobs", link).status) == (200, 403)


def test_malformed_and_oversized_requests(serve):
    daemon = serve("--device", "none")
    assert daemon.get("/v2/jobs").code == (404, "not_found")
    wrong = daemon.request("PUT", "/v1/jobs")
    assert (wrong.code, wrong.headers["Allow"]) == ((405, "method_not_allowed"), "POST, GET")
    assert daemon.request("HEAD", "/healthz").status == 200
    assert daemon.get("/healthz%00x").code == daemon.get("/v1%2Fjobs").code == (400, "bad_request")

    body = json.dumps(JOB).encode()
    assert daemon.post("/v1/jobs", body.ljust(65537)).code == (413, "body_too_large")
    assert daemon.post("/v1/jobs", body.ljust(4 << 20)).code == (413, "body_too_large")
    assert daemon.post("/v1/jobs", body.ljust(65536)).status == 201

    post = b"POST /v1/queue/resume HTTP/1.1\r\nHost: localhost\r\n"
    chunked = post + b"Transfer-Encoding: chunked\r\n\r\n"
    for request, status in [
        (chunked + b"1\r\n{\r\n1\r\n}\r\n0\r\n\r\n", 200),
        (chunked + (b"1000\r\n" + b" " * 4096 + b"\r\n") * 17 + b"0\r\n\r\n", 413),
        (post + b"Content-Length: 99999999999\r\n\r\n", 413),
        (post + b"Content-Length: 70000\r\nExpect: 100-continue\r\n\r\n", 413),
        (post + b"Content-Length: 0\r\nContent-Length: 2\r\n\r\n", 400),
        (post + b"Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
        (post + b"X-Long: " + b"x" * 33000 + b"\r\n\r\n", 431),
    ]:
        assert raw_status(daemon, request) == status, request[:120]


def test_a_client_that_leaves_before_its_reply_does_no_harm(serve):
    daemon = serve("--device", "none", "--request-seconds", 1)
    for i in range(30):
        body = json.dumps(JOB | {"output": f"{i}.mkv"})
        head = f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        with connect(daemon) as connection:
            connection.sendall((head + body)[: -1 if i % 2 else None].encode())
    wait_for(lambda: b"\ndenoised_http_connections 1\n" in daemon.get("/metrics").body)
    assert all(int(job["output"][-5]) % 2 == 0 for job in daemon.get("/v1/jobs").json["jobs"])


def test_a_client_that_trickles_is_cut_off(serve):
    daemon = serve("--device", "none", "--request-seconds", 0.3)
    with connect(daemon) as silent, connect(daemon) as slow:
        with pytest.raises(ConnectionError):
            slow.sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
            for _ in range(1000):
                slow.sendall(b"x")
                time.sleep(0.03)
        assert is_closed(silent)


def test_idle_connections_make_way_for_new_ones(serve):
    daemon = serve("--device", "none", "--max-connections", 4, "--request-seconds", 3600)
    idle = [connect(daemon) for _ in range(100)]
    assert daemon.post("/v1/jobs", JOB).status == 201
    assert all(is_closed(connection) for connection in idle[:90])
    for connection in idle:
        connection.close()


def test_tls(serve, tmp_path, token_file, media):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    flags = ["--tls-cert-file", cert, "--token-file", token_file, "--device", "none"]
    daemon = serve(*flags, "--tls-key-file", key)
    assert daemon.url.startswith("https://")

    trust = ssl.create_default_context(cafile=cert)
    connection = http.client.HTTPSConnection("127.0.0.1", daemon.port, context=trust)
    for i in range(2):
        body = json.dumps(JOB | {"output": f"{i}.mkv"}).ljust(60000)
        connection.request("POST", "/v1/jobs", body, {"Authorization": f"Bearer {TOKEN}"})
        assert json.load(connection.getresponse())["state"] == "queued"
    connection.close()

    # A handshake that stalls must leave the loop asleep between its looks at the connection.
    with connect(daemon) as stalled:
        stalled.sendall(b"\x16\x03\x01\x02\x00\x01")
        with pytest.raises((ConnectionError, http.client.HTTPException)):
            daemon.get("/healthz")  # plain HTTP, refused once the stalled bytes have been read
        stat = Path(f"/proc/{daemon.process.pid}/stat")
        wait_for(lambda: stat.read_text().split()[2] == "S", "the loop to sleep", seconds=20)

    status = ["status", "--url", daemon.url, "--token-file", token_file]
    assert "1.mkv" in denoised(*status, "--ca-file", cert).stdout
    assert "certificate" in denoised(*status, check=False).stderr
    unpaired = denoised("serve", *flags, "--tls-key-file", cert, check=False, cwd=media)
    assert "not a PEM certificate and its unencrypted key" in unpaired.stderr


def test_socket_activation_keeps_clients_waiting_across_a_restart(tmp_path, media):
    # As systemd does: the socket is descriptor 3, and LISTEN_PID names the process.
    activate = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
    command = ["sh", "-c", activate, "sh", PROGRAM, "serve", "--device", "none"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for _ in range(2):
            early = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
            early.request("GET", "/healthz")
            environment = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
            with subprocess.Popen(command, stdin=listener, cwd=media, env=environment) as process:
                try:
                    assert early.getresponse().status == 200
                finally:
                    process.terminate()
                    early.close()
            assert process.returncode == 0
    assert (tmp_path / "denoised").is_dir()
