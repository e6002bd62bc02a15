"""Runs the tutorial in docs/figures, which redraws its figures."""

import contextlib
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"

with contextlib.chdir(DOCS / "figures"):
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", (DOCS / "tutorial.md").read_text("utf-8"), re.S | re.M)))
