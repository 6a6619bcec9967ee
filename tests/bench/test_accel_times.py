"""The benchmark of the accelerator runs, and has a row for each thing that it times."""

import subprocess
import sys

import accel_times


def test_each_table_is_printed():
    options = ["--n=64", "--rounds=1", "--orders=10", "--functions=cholesky"]
    text = subprocess.check_output([sys.executable, accel_times.__file__, *options], text=True)
    rows = [line.split(" | ")[0][2:] for line in text.splitlines() if line.startswith("| ")]
    assert rows[2:6] == [*(f"`{name}`" for name in accel_times.PEERS), "The first solve"]
    assert "`a @ a`" in rows and "10" in rows and rows.count("`cholesky`") == 4
