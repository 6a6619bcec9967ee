import os
import shutil

import pytest

from scenarios import BUILD, ask, gpu_count


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and gpu_count() == 0:
        if os.environ.get("TOWLINE_TEST_REQUIRE_GPU") == "1":
            pytest.fail(f"no GPU:\n{ask('system_info')}")
        pytest.skip("no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def first_on_path(tmp_path):
    """Puts a fake under a real library's name, and gives the environment that finds it first."""

    def place(fake, *names):
        for name in names:
            if fake == "unreadable":
                (tmp_path / name).write_text("not a library")
            else:
                shutil.copy(BUILD / f"lib/libfake_{fake}.so", tmp_path / name)
        return {"LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', tmp_path)}"}

    return place
