import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.r import run_r

PACKAGE = Path(__file__).parent.parent.parent / "r"


@pytest.fixture(scope="session")
def checked(tmp_path_factory):
    """The folder in which R CMD check has built, installed and tested the package."""
    run_r(
        "library(reticulate); library(testthat); library(tibble); library(knitr); library(markdown); library(survival)"
    )
    folder, settings = (
        tmp_path_factory.mktemp("check"),
        os.environ | {"RETICULATE_PYTHON": sys.executable, "CI": "true"},
    )
    (folder / "profile").write_text("options(repos = character())")  # or the check would ask CRAN about dependencies
    settings["R_PROFILE_USER"] = str(folder / "profile")
    subprocess.run(["R", "CMD", "build", PACKAGE], cwd=folder, env=settings, check=True)
    subprocess.run(["R", "CMD", "check", "--no-manual", *folder.glob("*.tar.gz")], cwd=folder, env=settings)
    return folder / "loeve.Rcheck"


@pytest.fixture
def by_reticulate(checked, tmp_path):
    def run(script):
        settings = os.environ | {"RETICULATE_PYTHON": sys.executable, "R_LIBS": str(checked)}
        subprocess.run(
            ["Rscript", "-"], input=f"library(loeve)\n{script}", text=True, cwd=tmp_path, env=settings, check=True
        )

    return run


@pytest.fixture
def beside_rpy2(tmp_path):
    """Runs Python in a process of its own, since an embedded R takes over the signals."""
    if not os.environ.get("CI") and not find_spec("rpy2"):
        pytest.skip("needs R and rpy2")
    return lambda *arguments: subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)


@pytest.fixture
def by_rpy2(beside_rpy2):
    script = "import sys, loeve, rpy2.robjects as R; loeve.rpy2.register(); R.r(sys.argv[1])"
    return lambda code: beside_rpy2("-c", script, f'{code}\nstopifnot(!isNamespaceLoaded("reticulate"))')
