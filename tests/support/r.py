import os
import shutil
import subprocess

import pytest


def run_r(script):
    """Return what an R script prints. Without R or its packages a test is skipped, except in CI."""
    done = shutil.which("Rscript") and subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True)
    if not os.environ.get("CI") and (not done or "there is no package called" in done.stderr):
        pytest.skip("needs R and the packages that .ci/run installs")
    assert done, "R is not installed"
    assert done.returncode == 0, done.stderr
    return done.stdout
