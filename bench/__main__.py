"""Runs the benchmarks and writes their tables into docs/performance.md: python -m bench [section ...]"""

import re
import sys
from pathlib import Path

from .harness import in_new_process

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
# The page marks each table with the module and function that make it.
TABLE = re.compile(r"(<!-- (\w+\.\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

sections = [match[2] for match in TABLE.finditer(PAGE.read_text())]
for wanted in sys.argv[1:] or sections:
    matching = [section for section in sections if wanted in (section, section.split(".")[0])]
    if not matching:
        sys.exit(f"No section is called {wanted}. There are: {', '.join(sections)}")
    for section in matching:
        text = in_new_process(section)
        print(f"{section}\n{text}\n", flush=True)
        page = PAGE.read_text()
        old = next(match for match in TABLE.finditer(page) if match[2] == section)
        PAGE.write_text(f"{page[: old.end(1)]}{text}\n{page[old.start(3) :]}")
