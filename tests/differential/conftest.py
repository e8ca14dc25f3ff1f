import importlib.util

import pytest
from runner import Runner


@pytest.fixture(scope="session")
def runner():
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs torch")
    with Runner() as started:
        yield started
