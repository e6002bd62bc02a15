"""Real data to try the package on."""

import csv
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["pbc"]


def pbc() -> dict[str, NDArray[Any]]:
    """Return the 1945 visits of 312 patients in the Mayo Clinic's trial in primary biliary cirrhosis.

    The result is a dict of columns, with NaN for missing values.

    - Each visit: ``id``, ``day`` (since enrolment), ``bili`` (bilirubin), ``albumin``, ``chol``, ``alk.phos``,
      ``ast``, ``platelet``, ``protime``, ``ascites``, ``hepato``, ``spiders``, ``edema`` and ``stage``.
    - Each patient: ``futime`` (days of follow-up), ``status`` (0 censored, 1 transplant, 2 dead), ``trt``, ``age``
      and ``sex``.

    This is the table ``pbcseq`` of Terry Therneau's R package survival, under its licence, the LGPL (version 2 or
    later). Source: Murtaugh et al. (1994), Hepatology 20, 126-134.

    Examples
    --------
    >>> len(loeve.datasets.pbc()["day"])
    1945
    """
    names, *rows = csv.reader(files(__name__).joinpath("pbcseq.csv").read_text("ascii").splitlines())
    types = {"id": int, "futime": int, "status": int, "trt": int, "day": int, "sex": str}
    return {
        name: np.array([types.get(name, float)(cell or "nan") for cell in cells])
        for name, cells in zip(names, zip(*rows, strict=True), strict=True)
    }
