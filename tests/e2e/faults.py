"""Faults provoked from outside the daemon: faults.c has their names."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

from harness import wait_for

# The cheapest filter, with nothing to measure.
QUICK = {"denoise": {"algorithm": "knn", "sigma": 5}}


@functools.cache
def build_folder():
    folder = tempfile.TemporaryDirectory()
    source = Path(__file__).with_name("faults.c")
    command = ["cc", "-D_GNU_SOURCE", "-O1", "-shared", "-fPIC", source, "-o", "faults.so"]
    subprocess.run(command, cwd=folder.name, check=True)
    return folder


def with_faults():
    """The environment in which a daemon and its workers heed Folder.fault."""
    sanitizer = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return {"LD_PRELOAD": f"{build_folder().name}/faults.so", "ASAN_OPTIONS": sanitizer}


class Folder:
    """A folder for outputs, or the state folder, to which a fault can apply."""

    def __init__(self, path, fault=None):
        self.path = path
        path.mkdir(exist_ok=True)
        self.fault(fault)

    def fault(self, name):
        Path(f"{self.path}.next").write_text(name or "")
        Path(f"{self.path}.next").replace(f"{self.path}.fault")

    @property
    def files(self):
        """Hidden ones too."""
        return sorted(os.listdir(self.path))

    @property
    def renames(self):
        record = Path(f"{self.path}.renames")
        return record.read_text().split() if record.exists() else []

    def submit(self, daemon, name="out.mkv", **settings):
        return daemon.submit("in.mkv", self.path / name, **QUICK, **settings)

    def start(self, daemon, name="out.mkv", **settings):
        """Submits a job, and returns once its temporary file exists."""
        job = self.submit(daemon, name, **settings)
        wait_for(lambda: any(job["id"] in file for file in self.files), "a temporary file")
        return job


def workers(daemon):
    """The process ids of the daemon's children."""
    found = subprocess.run(["pgrep", "-P", str(daemon.process.pid)], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


def pictures(path):
    """A digest of the decoded frames; fails unless the whole file decodes."""
    command = ["ffmpeg", "-v", "error", "-xerror", "-nostdin", "-i", path, "-f", "md5", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def job_log(daemon, job):
    return daemon.get(f"/v1/jobs/{job['id']}/log").body.decode()
