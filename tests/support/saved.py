"""The saved samples of every format."""

from pathlib import Path

import loeve

SAVED = Path(__file__).parent.parent / "saved"
PATIENT, ROW = loeve.Curves([1, 1], [0, 400], [3.5, 3.0]), [[0.5, -1, 2]]
# What is asked of each saved sample. The answers that it gave when it was saved are beside it.
ANSWERS = {
    "fpca": lambda fit: fit.predict(PATIENT, [0, 1000]).upper,
    "fpca_sketch": lambda sketch: sketch.fit(mean_bandwidth=2000, covariance_bandwidth=5000).covariance([0, 1000]),
    "online_fpca": lambda stream: stream.mean_interval([0, 1000]).value,
    "online_local_linear": lambda stream: stream.estimate([0, 1000]).value,
    "local_linear": lambda fit: fit.sd,
    "pls": lambda fit: fit.forecast(ROW, (ROW, [1.0])),
    "functional_regression": lambda fit: fit.predict(PATIENT, {"sex": {1: "f"}}).upper,
    "banded_covariance": lambda fit: fit.solve(ROW[0]),
    "quadro": lambda fit: fit.decision_function(ROW),
    "robust_covariance": lambda fit: fit.covariance,
    "multivariate_fpca": lambda fit: fit.predict({"albumin": PATIENT}, [0, 1000])["bili"].upper,
    "fpca.covariates": lambda fit: fit.predict(PATIENT, [0, 1000], covariates={"sex": {1: "f"}}).upper,
    "fpca.robust": lambda fit: fit.predict(PATIENT, [0, 1000], noise=True).upper,
    "online_fpca.few_times": lambda stream: stream.fit().covariance([0, 1000]),
    "multivariate_fpca.robust": lambda fit: fit.predict({"albumin": PATIENT}, [0, 1000])["bili"].upper,
    "bootstrap": lambda boot: boot.mean([0, 1000]).upper,
    "functional_regression.markers": lambda fit: fit.predict({"albumin": PATIENT}).upper,
}
