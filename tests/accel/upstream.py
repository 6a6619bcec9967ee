"""Runs the tests that come with NumPy and SciPy under the command, with every size taken."""

import re
from collections import Counter
from xml.etree import ElementTree

from programs import ACCEL, EVERY_SIZE, profile, python

ROUNDING = "it compares an entry whose exact value is 0 with LAPACK's rounding error, relatively"
LAST_BIT = "it allows no rounding at all, and a GPU's determinant differs in the last bit"
FORWARD = "it holds Q to 1e-6 in float32, which LAPACK's own misses for 1 in 60 of such matrices"
NOT_SPOILT = "it insists that overwrite_a=True leave rubbish in a, which SciPy's manual only allows"
# A test may fail only in the statement that is quoted, so its other checks still count.
EXCEPTIONS = {
    **dict.fromkeys(
        ["TestLUFactor.test_hrectangular", "TestLUFactor.test_hrectangular_complex"],
        (ROUNDING, "assert_allclose(l_and_u1, l_and_u2)"),
    ),
    "TestDet.test_1x1_all_singleton_dims": (LAST_BIT, "assert_equal(deta, [1.+3.j])"),
    "TestBatch.test_qr_multiply[float32": (FORWARD, "assert_allclose(res[0], ref, atol=atol)"),
    # From SciPy 1.18.
    "TestLstsq.test_overwrite": (NOT_SPOILT, "assert np.all(a_ref == a) != overwrite_a"),
    **dict.fromkeys(
        [
            "TestEig.test_overwrite_reg",
            "TestSVD_GESDD.test_overwrite",
            "TestSVD_GESVD.test_overwrite",
        ],
        (NOT_SPOILT, "assert (a == a_ref).all() != a_inplace"),
    ),
}


def name_of(case):
    return f"{case.get('classname').rpartition('.')[2]}.{case.get('name')}"


def is_excused(case):
    test, with_type = (name_of(case).partition(end)[0] for end in "[-")
    reason, statement = EXCEPTIONS.get(test) or EXCEPTIONS.get(with_type, (None, None))
    text = "".join(each.text or "" for each in case.findall("failure"))
    return reason and re.search(rf"(?m)^    {re.escape(statement)}", text)


def check(modules, selection, least_passed, least_taken, device, folder):
    """Each function in `least_taken` must have run on the device so many times."""
    (folder / "pytest.ini").write_text("[pytest]\n")
    words = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "--junitxml=cases.xml"]
    words += ["-c", "pytest.ini", "-k", selection, "--pyargs", *modules]
    variables = EVERY_SIZE | {"TOWLINE_DEVICE": device, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = python(*ACCEL, "--profile", *words, status=None, cwd=folder, **variables)
    assert done.returncode in (0, 1), done.stdout[-3000:] + done.stderr[-3000:]

    cases = list(ElementTree.parse(folder / "cases.xml").iter("testcase"))
    failed = [case for case in cases if {"failure", "error"} & {each.tag for each in case}]
    passed = len(cases) - len(failed) - sum(case.find("skipped") is not None for case in cases)
    taken, others = Counter(), Counter()
    for row in profile(done):
        if row.place == f"Towline, {device}":
            taken[row.function] += row.calls
        elif row.function in least_taken:
            others[row.why] += row.calls
    print(f"{passed} passed, {len(failed)} failed; {taken.total()} calls taken: {dict(taken)}")
    print(f"{others.total()} calls of those functions were not: {dict(others)}")

    unexcused = [case for case in failed if not is_excused(case)]
    assert not unexcused, "\n\n".join(f"{name_of(case)}\n{case[0].text}" for case in unexcused)
    assert passed >= least_passed and len(failed) <= len(cases) / 100
    assert not {name: taken[name] for name, least in least_taken.items() if taken[name] < least}
