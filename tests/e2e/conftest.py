"""Fixtures for every end-to-end test. Plain helpers are in harness.py."""

import contextlib
import shutil

import pytest

pytest.register_assert_rewrite("harness")

from awkward import Library  # noqa: E402
from harness import Daemon, make_clip  # noqa: E402


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """Five frames of noisy 64x48 FFV1, made once. Do not change it."""
    return make_clip(tmp_path_factory.mktemp("clips") / "in.mkv")


@pytest.fixture
def media(tmp_path, tiny_clip):
    """A media root that holds in.mkv."""
    root = tmp_path / "media"
    root.mkdir()
    shutil.copy2(tiny_clip, root)
    return root


@pytest.fixture
def serve(tmp_path, media):
    """serve(*flags) starts a daemon on media, and stops it after the test.

    Daemons with different names have different state folders.
    """
    with contextlib.ExitStack() as running:

        def start(*flags, name="state", **options):
            daemon = Daemon(tmp_path / name, media, *flags, **options)
            running.callback(lambda: daemon.process and daemon.stop())
            return daemon.start()

        yield start


@pytest.fixture
def daemon(serve):
    return serve()


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """library["plain.mp4"] is one of the files in awkward.py."""
    return Library(tmp_path_factory.mktemp("awkward"))
