"""The tests of scipy.linalg's functions that are taken, and of those that rest on them."""

import pytest
from upstream import check

from towline.accel._scipy import TAKERS

FILES = ("basic", "batch", "decomp", "decomp_cholesky", "decomp_lu")
# Those files' tests of other functions. SciPy's own runs leave out the last too.
OTHERS = ("Banded", "Tridiagonal", "TestRQ", "Schur", "Hessenberg", "QZ", "Circulant", "Balance")
OTHERS += ("CDF2RDF", "expm", "xslow")


@pytest.mark.large
def test_they_pass_with_every_size_taken(device, tmp_path):
    modules = [f"scipy.linalg.tests.test_{name}" for name in FILES]
    taken = {f"scipy.linalg.{name}": 30 for name in TAKERS}
    check(modules, f"not ({' or '.join(OTHERS)})", 3000, taken, device, tmp_path)
