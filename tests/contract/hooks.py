"""Gives Schemathesis real paths and ids, so that most requests get past the first checks."""

import itertools
import json

import schemathesis

numbers = itertools.count()
job_ids = []


@schemathesis.hook
def before_call(_context, case, _kwargs):
    number = next(numbers)
    body = case.body
    if isinstance(body, dict) and number % 4:
        for name, path in [("input", "in.mkv"), ("output", f"{number}.mkv")]:
            if (
                isinstance(body.get(name), str)
                and 0 < len(body[name]) < 4096
                and "\0" not in body[name]
            ):
                body[name] = path
    if not case.meta.generation.mode.is_positive:
        return
    # The contract forbids this in words, since client generators fail on a recursive schema.
    if isinstance(body, dict) and "\\u0000" in json.dumps(body.get("metadata")):
        del body["metadata"]
    if "{id}" in case.path and case.meta.phase.name == "fuzzing" and job_ids:
        case.path_parameters["id"] = job_ids[-1 - number % min(len(job_ids), 200)]


@schemathesis.hook
def after_call(_context, case, response):
    if response.status_code == 201:
        job_ids.append(response.json()["id"])
    elif response.status_code == 204 and case.path_parameters["id"] in job_ids:
        job_ids.remove(case.path_parameters["id"])
