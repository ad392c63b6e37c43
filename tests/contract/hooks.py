"""Gives Schemathesis real paths, so that most of its jobs get past the media checks."""

import itertools

import schemathesis

numbers = itertools.count()


@schemathesis.hook
def before_call(_context, case, _kwargs):
    number = next(numbers)
    body = case.body
    if isinstance(body, dict) and number % 4:
        for name, path in [("input", "in.mkv"), ("output", f"{number}.mkv")]:
            if isinstance(body.get(name), str) and 0 < len(body[name]) < 4096:
                body[name] = path
