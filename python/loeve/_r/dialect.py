"""Errors and warnings in R's words, and as the fields of R's conditions."""

import math
from typing import Any

import numpy as np

from .._base.messages import Api, ColumnName, Dialect, LoeveError, LoeveWarning, Row

_API = {
    Api.FPCA: "fpca()",
    Api.FPCA_OR_DASK: "fpca()",
    Api.FPCA_WITH_COVARIATES: "fpca(data, covariates = ...)",
    Api.BETWEEN: "only the visits within it",
    Api.SELECT: "subset()",
    Api.BY_ID: "a data frame",
    Api.FEATURE_NAMES: "fit$feature_names",
    Api.PARSE_DATES: "as.Date and its format =",
    Api.SEVERAL_IDS: 'id = c("site", "patient")',
    Api.SAVE_EXACT: "save_fit(stream, path, exact = TRUE)",
}


class RDialect(Dialect):
    def row(self, row: Row) -> str:
        column = "" if row.column is None else f", column {row.column + 1}"
        return f" in row {row.index + 1}{column}"

    def index(self, index: int) -> int:
        return index + 1

    def value(self, value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return str(value).upper()
        if isinstance(value, float | np.floating) and not math.isfinite(value):
            return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
        return "NULL" if value is None else super().value(value)

    def api(self, api: Api) -> str:
        return _API[api]


def condition_of(problem: Any) -> dict[str, Any]:
    if not isinstance(problem, LoeveError | LoeveWarning):
        return {"message": str(problem)}
    is_named = any(isinstance(part, ColumnName) for part in problem.message.parts)
    return {
        "message": RDialect().word(problem.message),
        "row": None if problem.row is None else problem.row + 1,
        "column": problem.column if is_named or problem.column is None else problem.column + 1,
        "option": problem.option,
    }
