"""Runs clang-tidy on each folder of cpp/ as one unit, so that Eigen is parsed once a folder and not once a file."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import pybind11

ROOT = Path(__file__).resolve().parent.parent
HEADERS = [distribution("eigency").locate_file("eigency/eigen"), pybind11.get_include(), sysconfig.get_path("include")]


def tidy(folder: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        unit = Path(scratch, "unit.cpp")
        unit.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sorted(folder.glob("*.cpp"))))
        flags = ["-std=c++17", "-DLOEVE_MODULE=_engine", f"-I{ROOT / 'cpp'}", *(f"-isystem{path}" for path in HEADERS)]
        program = Path(sysconfig.get_path("scripts"), "clang-tidy")
        return subprocess.call([program, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", unit, "--", *flags])


with ThreadPoolExecutor(os.cpu_count()) as pool:
    sys.exit(any(list(pool.map(tidy, sorted((ROOT / "cpp").glob("*/"))))))
