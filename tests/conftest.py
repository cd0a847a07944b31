import pytest

import fastloss as fl


@pytest.fixture(params=fl.info()["backends"])
def backend(request):
    """Runs a test under each backend that this machine can use."""
    with fl.use_backend(request.param):
        yield request.param
