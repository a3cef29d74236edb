import pytest
from harness.programs import AS_NOBODY


@pytest.fixture(params=["root", "user"])
def prefix(request):
    """As root script frames are exact, and as a user approximate."""
    return AS_NOBODY if request.param == "user" else []
