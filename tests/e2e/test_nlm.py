"""nlmeans and fastnlm as a user meets them; the kernel suites check their mathematics."""

import subprocess

import pytest
from harness import denoised, make_clip

NLMEANS = ("--algorithm", "nlmeans", "--h", "8")


def result(source, *flags):
    return denoised("run", source, "-", *flags, text=False).stdout


@pytest.mark.parametrize("motion", [(), ("--motion",)])
def test_patches_are_compared_in_the_reference(tmp_path, motion):
    source, blurred = make_clip(tmp_path / "in.mkv"), tmp_path / "blurred.mkv"
    blur = ["-i", source, "-vf", "gblur=sigma=2", "-c:v", "ffv1", blurred]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *blur], check=True)
    plain = result(source, *NLMEANS, *motion)
    assert result(source, *NLMEANS, *motion, "--reference", source) == plain
    guided = result(source, *NLMEANS, *motion, "--reference", blurred)
    assert len(guided) == len(plain)
    assert guided != plain


@pytest.mark.parametrize(
    ("algorithm", "name", "value"),
    [
        ("nlmeans", "search_radius", 9),
        ("nlmeans", "h", 0),
        ("nlmeans", "template_size", 7),
        ("nlmeans", "motion_overlap", 16),
        ("fastnlm", "temporal_size", 2),
        ("fastnlm", "template_size", 33),
        ("fastnlm", "patch_radius", 3),
    ],
)
def test_a_wrong_setting_is_refused_by_name(tmp_path, algorithm, name, value):
    source, flag = make_clip(tmp_path / "in.mkv", frames=1), "--" + name.replace("_", "-")
    done = denoised("run", source, "-", "--algorithm", algorithm, flag, value, check=False)
    assert done.returncode != 0
    assert f"{name} " in done.stderr.replace("-", "_")
    assert not done.stdout
