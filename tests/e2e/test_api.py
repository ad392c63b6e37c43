"""The HTTP API as a client sees it. Most daemons here have no device, so that jobs stay queued."""

import json
import re
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from harness import REPO, Daemon, denoised

JOB = {"input": "in.mkv", "output": "out.mkv"}
CONTRACT = json.loads((REPO / "api-docs" / "openapi.json").read_text())


def conforms(value, name):
    schema = {"$ref": f"#/components/schemas/{name}", "components": CONTRACT["components"]}
    jsonschema.Draft202012Validator(schema).validate(value)
    return value


def ids(api, query=""):
    return [job["id"] for job in conforms(api.get(f"/v1/jobs?{query}").json, "JobList")["jobs"]]


def test_the_committed_contract_is_the_served_one(api):
    assert api.get("/openapi.json").json == json.loads(denoised("openapi").stdout)
    assert api.get("/openapi.json").json == CONTRACT, "stale: run make openapi"


def test_a_job_runs_and_every_reply_keeps_the_contract(daemon, media):
    plan = daemon.post("/v1/jobs?dry_run=true", JOB)
    assert plan.status == 200 and conforms(plan.json, "DryRun")["plan"]
    assert ids(daemon) == [] and not (media / "out.mkv").exists()

    reply = daemon.post("/v1/jobs", JOB, {"Idempotency-Key": "k"})
    assert reply.status == 201
    assert reply.headers["Location"] == f"/v1/jobs/{conforms(reply.json, 'Job')['id']}"
    job = conforms(daemon.wait(reply.json), "Job")
    assert (job["state"], job["progress"]["percent"]) == ("succeeded", 100)
    assert job["result"]["size_bytes"] == (media / "out.mkv").stat().st_size

    # The output exists by now, which refuses a new job but not the repeat of this one.
    assert daemon.post("/v1/jobs", JOB).code == (409, "output_exists")
    assert daemon.post("/v1/jobs", JOB, {"Idempotency-Key": "k"}).json == job

    (media / "text.mkv").write_text("not video")
    bad = {"input": "text.mkv", "output": "bad.mkv"}
    assert daemon.post("/v1/jobs?dry_run", bad).code == (422, "input_unreadable")
    failed = conforms(daemon.wait(daemon.post("/v1/jobs", bad).json), "Job")
    assert failed["error"]["code"] == "input_unreadable"
    log = daemon.get(f"/v1/jobs/{failed['id']}/log")
    assert log.headers["Content-Type"].startswith("text/plain") and b"input_unreadable" in log.body

    for path, name in [("/v1/info", "Info"), ("/v1/nodes", "NodeList"), ("/v1/queue", "Queue")]:
        conforms(daemon.get(path).json, name)
    assert daemon.get("/readyz").json == daemon.get("/healthz").json == {"status": "ok"}
    metrics = daemon.get("/metrics").body.decode().splitlines()
    for line in [
        'denoised_jobs{state="succeeded"} 1',
        'denoised_attempts_total{code="input_unreadable"} 1',
        'denoised_device_up{device="cpu"} 1',
        "denoised_frames_total 5",
        'denoised_http_refusals_total{code="output_exists"} 1',
        'denoised_http_request_seconds_count{method="POST",path="/v1/jobs"} 6',
    ]:
        assert line in metrics
    sample = r'# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [-+.e\d]+'
    assert [line for line in metrics if not re.fullmatch(sample, line)] == []


def test_every_default_that_info_names_is_accepted_and_returned(api, media):
    info = api.get("/v1/info").json

    def defaults(rows):
        return {row["name"]: row["default"] for row in rows}

    for algorithm in info["algorithms"]:
        name = algorithm["name"]
        denoise = defaults(info["parameters"]["denoise"] + algorithm["parameters"])
        paths = {"input": f"{media}/in.mkv", "output": f"{media}/{name}.mkv"}
        request = defaults(info["parameters"]["job"]) | paths
        request["denoise"] = denoise | {"algorithm": name}
        request["encode"] = defaults(info["parameters"]["encode"])
        job = api.post("/v1/jobs", conforms(request, "JobRequest")).json
        assert {key: job.get(key) for key in request} == request


REFUSALS = [
    (b"", 400, "invalid_json", None, "line 1"),
    (b'{"input": "in.mkv",\n "output": "o.mkv",}', 400, "invalid_json", None, "line 2"),
    (b'{"input": "a", "input": "b"}', 400, "invalid_json", None, "duplicate"),
    (b'{"input": "in.mkv\\u0000x"}', 400, "invalid_json", None, "\\u0000"),
    (b'{"input": "caf\xe9.mkv"}', 400, "invalid_json", None, "0xe9"),
    (json.dumps(JOB).encode("utf-16"), 400, "invalid_json", None, "UTF-16"),
    (b"[]", 422, "invalid_field", None, "object"),
    (b'{"input": "in.mkv"}', 422, "invalid_field", "/output", "required"),
    ({"a/b~": 1}, 422, "invalid_field", "/a~1b~0", "a/b~"),
    ({"strength": 2}, 422, "invalid_field", "/strength", 'inside "denoise"'),
    ({"priority": 2**32 + 1}, 422, "invalid_field", "/priority", "0 to 100"),
    ({"priority": "7"}, 422, "invalid_field", "/priority", "use a number"),
    ({"overwrite": "false"}, 422, "invalid_field", "/overwrite", "true or false"),
    ({"denoise": "knn"}, 422, "invalid_field", "/denoise", "object"),
    ({"denoise": {"algorithm": "x"}}, 422, "invalid_field", "/denoise/algorithm", "nlmeans"),
    (
        {"denoise": {"algorithm": "knn", "patch_radius": 2}},
        *(422, "invalid_field", "/denoise/patch_radius", "of nlmeans"),
    ),
    ({"encode": {"quality": 9, "bitrate": 1e6}}, 422, "invalid_field", "/encode/bitrate", "both"),
    ({"metadata": {"a": "x" * 40000}}, 422, "invalid_field", "/metadata", "limit"),
    ({"metadata": {"a": json.loads("[" * 40 + "]" * 40)}}, 422, "invalid_field", "/metadata", "32"),
    ({"input": "none.mkv"}, 422, "input_not_found", "/input", "none.mkv"),
    ({"output": "./in.mkv", "overwrite": True}, 422, "output_is_input", "/output", "in.mkv"),
    ({"input": "../outside.mkv"}, 403, "path_not_allowed", "/input", "outside"),
    ({"input": "link.mkv"}, 403, "path_not_allowed", "/input", "outside"),
    ({"output": "../new.mkv"}, 403, "path_not_allowed", "/output", "outside"),
    (
        {"denoise": {"algorithm": "nlmeans", "reference": "link.mkv"}},
        *(403, "path_not_allowed", "/denoise/reference", "outside"),
    ),
]


def test_a_bad_job_is_refused_with_its_cause_and_place(api, media):
    (media.parent / "outside.mkv").write_bytes(b"private")
    (media / "link.mkv").symlink_to("../outside.mkv")
    for body, status, code, pointer, words in REFUSALS:
        reply = api.post("/v1/jobs", body if isinstance(body, bytes) else JOB | body)
        problem = conforms(reply.json, "Problem")
        assert (reply.code, problem.get("pointer")) == ((status, code), pointer), problem
        assert words in problem["detail"]
        assert reply.headers["Content-Type"] == "application/problem+json"
    assert api.post("/v1/jobs?dryrun=true", JOB).code == (422, "invalid_field")
    assert ids(api) == []


def test_a_body_as_people_save_it_is_the_same_job(api):
    metadata = {"take": 0.1 + 0.2, "big": 2**62, "name": "<b>é\n"}
    key = {"Idempotency-Key": "same"}
    first = api.post("/v1/jobs", JOB | {"priority": 3, "metadata": metadata}, key)
    assert first.json["metadata"] == metadata and "Idempotent-Replayed" not in first.headers
    saved = {"metadata": dict(reversed(metadata.items())), "priority": 3.0, "encode": None} | JOB
    text = "\ufeff" + json.dumps(saved, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    again = api.post("/v1/jobs", text.encode(), key)
    assert (again.status, again.json) == (201, first.json)
    assert again.headers["Idempotent-Replayed"] == "true"
    assert api.post("/v1/jobs", JOB, key).code == (422, "idempotency_mismatch")
    assert api.post("/v1/jobs", JOB, {"Idempotency-Key": "k" * 256}).code == (400, "bad_request")


def test_clients_that_race_get_one_job_for_one_key_or_output(api):
    with ThreadPoolExecutor(16) as pool:
        keyed = pool.map(lambda _: api.post("/v1/jobs", JOB, {"Idempotency-Key": "k"}), range(32))
        assert len({reply.json["id"] for reply in keyed}) == 1
        other = pool.map(lambda _: api.post("/v1/jobs", JOB | {"output": "b.mkv"}), range(32))
        assert sorted(reply.status for reply in other) == [201] + [409] * 31


def test_priority_cancel_retry_and_delete(api, media):
    job = api.submit("in.mkv", "out.mkv")
    path = f"/v1/jobs/{job['id']}"
    assert api.request("PATCH", path, {"priority": 90}).json["priority"] == 90
    for body in [{}, {"priority": None}, {"priority": 101}, {"priority": 1, "output": "x"}, []]:
        assert api.request("PATCH", path, body).code == (422, "invalid_field")
    assert api.request("DELETE", path).code == api.post(f"{path}/retry").code
    assert api.request("DELETE", path).code == (409, "wrong_state")
    assert api.post(f"/v1/jobs/{job['id'].upper()}/cancel").json["state"] == "canceled"

    retry = api.post(f"{path}/retry")
    assert (retry.status, retry.json["retry_of"]) == (201, job["id"])
    assert api.get(retry.headers["Location"]).json["state"] == "queued"
    deleted = api.request("DELETE", path)
    assert (deleted.status, deleted.body) == (204, b"") and (media / "in.mkv").exists()
    for gone in [job["id"], uuid.uuid4(), "1", "%ff", "x" * 500]:
        assert api.get(f"/v1/jobs/{gone}").code == (404, "job_not_found")


def test_a_relative_path_keeps_its_meaning_when_the_first_root_changes(serve, media, tmp_path):
    other = shutil.copytree(media, tmp_path / "other")
    first = serve("--device", "none")
    guided = {"algorithm": "nlmeans", "reference": "in.mkv"}
    job = first.submit("in.mkv", "out.mkv", denoise=guided)
    preview = first.post("/v1/previews", {"input": "in.mkv"}).json
    assert job["input"] == job["denoise"]["reference"] == preview["input"] == str(media / "in.mkv")
    first.stop()
    second = Daemon(first.state_dir, other, "--media-root", media).start()
    try:
        assert second.wait(job)["state"] == "succeeded"
    finally:
        second.stop()
    assert (media / "out.mkv").exists() and not (other / "out.mkv").exists()


def test_lists_filter_and_page(api):
    jobs = [api.submit("in.mkv", f"{i}.mkv", external_id=f"a&b {i % 2}") for i in range(5)]
    newest = [job["id"] for job in reversed(jobs)]
    time.sleep(0.005)  # times are stored to the millisecond, and the cancel must come out later
    canceled = api.post(f"/v1/jobs/{newest[1]}/cancel").json
    assert ids(api) == ids(api, "state=queued,canceled") == newest
    assert ids(api, "state=failed&state=canceled") == [newest[1]]
    assert ids(api, "external_id=a%26b%200") == newest[::2]
    assert ids(api, "updated_after=1969-01-01T00:00:00Z")[-1] == newest[1]
    assert ids(api, f"updated_after={canceled['updated_at']}") == []
    assert ids(api, f"updated_after={canceled['updated_at'][:-1]}+00:01")[-1] == newest[1]

    seen, token = [], ""
    while token is not None:
        page = api.get(f"/v1/jobs?page_size=2&page_token={token}").json
        seen, token = seen + [job["id"] for job in page["jobs"]], page["next_page_token"]
    assert seen == newest
    for query in [
        *("state=done", "status=failed", "page_size=0", "page_size=1&page_size=2", "page_token=x"),
        *("external_id=", "external_id=%ff", "updated_after=2030-01-01T00:00:00"),
    ]:
        assert api.get(f"/v1/jobs?{query}").code == (422, "invalid_field"), query


def test_the_queue_pauses_and_fills_and_a_node_drains(serve):
    api = serve("--device", "none", "--max-queued", 1, "--node-name", "one")
    assert api.post("/v1/queue/pause").json == {"paused": True}
    assert api.get("/v1/queue").json["paused"]
    assert api.post("/v1/queue/resume").json == {"paused": False}
    api.submit("in.mkv", "a.mkv")
    full = api.post("/v1/jobs", JOB)
    assert full.code == (429, "queue_full") and int(full.headers["Retry-After"]) > 0
    assert conforms(api.post("/v1/nodes/one/drain").json, "Node")["state"] == "draining"
    assert api.post("/v1/nodes/one/resume").json["state"] == "active"
    assert api.post("/v1/nodes/two/drain").code == (404, "node_not_found")


@pytest.fixture
def api(serve):
    return serve("--device", "none")
