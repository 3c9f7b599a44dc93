import pytest

_ABOUT_ANSWERS = ("test_edge_sets", "test_recent")


@pytest.fixture(autouse=True)
def _as_for_users(request):
    """Most tests here are about the store's files, locks and pins, so no index stays open between their questions."""
    if request.path.stem not in _ABOUT_ANSWERS:
        request.getfixturevalue("opening_anew")
