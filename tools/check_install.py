"""Installs the committed package as users do, into new environments, and runs the README's example in each."""

import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = "\n".join(re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE))
REPORT = "import numpy; print('Ran with NumPy', numpy.__version__, 'on', loeve.cpu_variant(), 'from', loeve.__file__)"

with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([sys.executable, "-m", "build", "--outdir", scratch, ROOT], check=True, stdout=subprocess.DEVNULL)
    sources = [*Path(scratch).glob("*.whl"), *Path(scratch).glob("*.tar.gz"), f"git+{ROOT.as_uri()}"]
    for number, source in enumerate(sources):
        print(f"Installing {source}", flush=True)
        venv.create(home := Path(scratch, f"env{number}"), with_pip=True)
        python = home / "bin" / "python"
        for requirements in ([source, "numpy==1.26.*"], ["--upgrade", "numpy"]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
            output = subprocess.check_output([python, "-c", f"{EXAMPLE}\n{REPORT}"], cwd=scratch, text=True)
            print(output.splitlines()[-1], flush=True)
