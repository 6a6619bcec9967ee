"""The tests of numpy.linalg."""

import pytest
from programs import PRODUCTS
from upstream import check

FUNCTIONS = ("solve", "inv", "det", "slogdet", "cholesky", "qr", "eigh", "eigvalsh", "eig")
FUNCTIONS += ("eigvals", "svd", "svdvals", "lstsq")


@pytest.mark.large
def test_they_pass_with_every_size_taken(device, tmp_path):
    taken = dict.fromkeys([PRODUCTS, *(f"numpy.linalg.{name}" for name in FUNCTIONS)], 40)
    check(["numpy.linalg.tests"], "", 440, taken, device, tmp_path)
