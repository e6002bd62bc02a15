import os

import pytest
from hypothesis import settings

import loeve
from support.simulation import simulate

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample():
    return simulate(rank=3, n=80, m=(1, 9), noise_variance=0.04)


@pytest.fixture(scope="session")
def curves(sample):
    return loeve.Curves(*sample.columns)


@pytest.fixture(scope="session")
def fit(curves):
    return loeve.fpca(curves, domain=(0, 1))
