"""The linters, each with warnings as errors."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from report import ROOT

Command = tuple[str | Path, ...]  # its name, and then its words


def project_files(*patterns: str) -> list[str]:
    """Files that git tracks or would add, relative to the root."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return sorted(name for name in set(names.splitlines()) if (ROOT / name).is_file())


def is_shell_script(name: str) -> bool:
    with (ROOT / name).open("rb") as file:
        return file.readline().rstrip().endswith((b"env bash", b"/sh"))


def linters(build: Path) -> Iterator[Command]:
    c_family = project_files("*.c", "*.h", "*.cpp", "*.hpp", "*.cu", "*.cuh")
    yield ("clang-format", "clang-format", "--dry-run", "--Werror", *c_family)
    yield ("ruff check", "ruff", "check", "--output-format=concise")
    yield ("ruff format", "ruff", "format", "--diff")
    yield ("fortitude", "fortitude", "check", "bindings", "examples", "tests")
    yield ("shellcheck", "shellcheck", *filter(is_shell_script, project_files()))
    programs = {
        "package": ["bindings/*.py", "bindings/*.pyi"],
        "examples and benchmarks": ["examples/*.py", "tests/bench/*.py"],
        "manual": ["docs/hooks/*.py"],
        "runner": ["tests/runner/*.py", "packaging/*.py"],
    }
    for name, patterns in programs.items():
        sources = [f for f in project_files(*patterns) if not re.search("/(test_|conftest)", f)]
        cache = build / "mypy" / name
        yield (f"mypy {name}", "mypy", "--strict", "--cache-dir", cache, *sources)


def tidiers(build: Path) -> Iterator[Command]:
    """One command for each unit that the compiler sees. Clang cannot read CUDA 13's .cu files."""
    commands = json.loads((build / "compile_commands.json").read_text())
    # Clang cannot read GCC's precompiled headers, and without them it sees a missing include.
    for entry in commands:
        entry["command"] = re.sub(r" -include \S*/cmake_pch\.hxx", "", entry["command"])
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy/compile_commands.json").write_text(json.dumps(commands))
    has_cuda = any(entry["file"].endswith(".cu") for entry in commands)
    unities = [Path(entry["file"]) for entry in commands if "/Unity/" in entry["file"]]
    united = "".join(unity.read_text() for unity in unities)
    units = {unity.parents[1].stem: unity for unity in unities}
    others = (":!tests/support/catch_main.cpp", ":!*windows*", ":!tests/packages")
    for name in project_files("*.c", "*.cpp", *others):
        needs_cuda = name.startswith(("core/backend/cuda/", "kernels/")) and not has_cuda
        if f'/{name}"' not in united and not needs_cuda:
            units[name] = ROOT / name
    tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", f"-p={build}/tidy"]
    for name, unit in units.items():
        yield (f"clang-tidy {name}", *tidy, unit)
