"""The served contract, held against tools that know nothing else. Run by make test-contract."""

import importlib
import os
import subprocess
from pathlib import Path

from harness import wait_for

TOKEN = "a-token-for-these-tests"

# No schema can say that a file exists, that two settings agree, or that a page token is real.
CONFIG = """
[[operations]]
include-operation-id = ["submit_job", "list_jobs", "submit_preview"]
checks.positive_data_acceptance.expected-statuses = ["2xx", "403", "409", "422"]
"""


def test_schemathesis_finds_no_fault(serve, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    daemon = serve("--token-file", tmp_path / "token", token=TOKEN)
    command = ["schemathesis", "run", f"{daemon.url}/openapi.json", "--checks", "all"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--no-color"]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("hooks.py")), "no_proxy": "*"}
    subprocess.run(command, cwd=tmp_path, env=os.environ | hooks, check=True)
    assert daemon.log.count(": succeeded") > 20


def test_a_generated_client_runs_a_job(daemon, media, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    command = ["openapi-python-client", "generate", "--url", f"{daemon.url}/openapi.json"]
    # The generator knows bytes by one type only.
    (tmp_path / "g.yaml").write_text(
        "content_type_overrides: {image/png: application/octet-stream}"
    )
    command += ["--config", "g.yaml", "--meta", "none", "--fail-on-warning"]
    subprocess.run(command, cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    client = importlib.import_module("denoised_client").Client(daemon.url)
    models = importlib.import_module("denoised_client.models")

    def call(operation, *words, **options):
        module = importlib.import_module(f"denoised_client.api.default.{operation}")
        return module.sync(*words, client=client, **options)

    denoise = models.DenoiseKnn(algorithm="knn", radius=2)
    job = call("submit_job", body=models.JobRequest("in.mkv", "out.mkv", denoise=denoise))
    wait_for(lambda: call("get_job", job.id).finished_at)
    (job,) = call("list_jobs", state=[models.ListJobsStateItem.SUCCEEDED]).jobs
    assert (job.result.frames, job.denoise.radius) == (5, 2)
    assert job.result.size_bytes == (media / "out.mkv").stat().st_size
    assert call("get_info").algorithms and call("list_nodes").nodes
