"""What packaging/windows makes, as users would install it, under Wine on the CPU."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from wine import BUILD, ROOT, WINE, as_on_windows, run

TOOLS = ROOT / "build/tools"
CMAKE = Path(sys.executable).with_name("cmake")
PYTHON = TOOLS / "windows-python/python.exe"
# Wine's own C library lacks the complex functions that NumPy calls.
FOR_PYTHON = {"WINEDLLOVERRIDES": WINE["WINEDLLOVERRIDES"] + ";ucrtbase=n", "PYTHONUTF8": "1"}
# To Wine, a .NET assembly needs mscoree.
FOR_DOTNET = {"WINEDLLOVERRIDES": "winedbg.exe,mshtml=d"}
COMPILER = ["nvidia-cuda-nvrtc==13.*", "nvidia-cuda-cccl==13.*", "nvidia-cuda-runtime==13.*"]
LEFT_OUT = [
    line
    for line in Path(__file__).with_name("not_on_windows.txt").read_text().splitlines()
    if line and not line.startswith("#")
]
JUDGED_ON_LINUX = [f"test_formula_{name}.py" for name in ("extremes", "functions", "random")]
PYTHON_TESTS = [
    path.name for path in sorted(ROOT.glob("tests/python/test_*.py")) if path.name not in LEFT_OUT
]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "packaging/windows", BUILD, folder)
    return folder


# ---- The wheel ----


@pytest.fixture(scope="module")
def site(packages, tmp_path_factory):
    """Linux's pip installs for Windows's Python, at the versions that the other tests have."""
    folder = tmp_path_factory.mktemp("site") / "Пакеты und so"
    pins = [f"-c{ROOT}/packaging/requirements-{name}.txt" for name in ("build", "test")]
    pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--only-binary=:all:", *pins]
    pip += ["--platform=win_amd64", "--python-version=3.11", f"--target={folder}"]
    run(*pip, *packages.glob("*.whl"), "scipy", "pytest", "hypothesis", "colorama", *COMPILER)
    return folder


def python(site, *arguments, cwd=None):
    path = as_on_windows(site)
    variables = FOR_PYTHON | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "2"}
    return run("wine", PYTHON, *arguments, cwd=cwd or site.parent, **variables)


def test_the_wheel_checks_the_machine_and_is_a_prefix(site):
    printed = python(site, "-W", "error", "-m", "towline", "--check")
    assert printed.index("Package: Z:") < printed.index("10 right, 0 wrong and 0 not run")
    assert python(site, "-m", "towline", "--prefix").strip() == as_on_windows(site / "towline")
    for name in ("include/towline.f90", "lib/towline.lib", "share/doc/towline/MinGW-w64.txt"):
        assert (site / "towline" / name).exists()


def test_the_extension_serves_every_python_and_needs_nothing_of_mingws(site):
    dump = run("x86_64-w64-mingw32-objdump", "-p", site / "towline/_native.pyd")
    needed = set(re.findall(r"DLL Name: (\S+)", dump))
    assert needed == {"KERNEL32.dll", "msvcrt.dll", "python3.dll", "towline.dll"}


@pytest.mark.parametrize("name", PYTHON_TESTS)
def test_the_wheel_passes_the_packages_tests(site, name):
    options = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "-m", "not gpu"]
    options += [f"tests/python/{name}", *(f"--deselect=tests/python/{each}" for each in LEFT_OUT)]
    if name in JUDGED_ON_LINUX:
        variables = FOR_PYTHON | {"PYTHONPATH": str(Path(__file__).parent)}
        variables |= {"WINDOWS_PYTHON": str(PYTHON), "WINDOWS_PYTHONPATH": as_on_windows(site)}
        options += ["--noconftest", "-p", "judged_on_linux"]
        assert " passed" in run(sys.executable, *options, cwd=ROOT, **variables)
    else:
        assert " passed" in python(site, *options, cwd=ROOT)


def test_the_accelerator_takes_all_but_products(site, tmp_path):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-m", "not gpu"]
    options += ["-k", "not (product or a_kept_name)"]
    assert " passed" in python(
        site, "-m", "pytest", *options, "tests/accel/test_results.py", cwd=ROOT
    )
    (tmp_path / "job.py").write_text("""
import multiprocessing, numpy, towline
def method():
    with towline.Context(device="cpu"):
        numpy.linalg.cholesky(numpy.eye(1536))
    return towline.last_report().method
if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        print(method(), pool.apply(method))
""")
    assert python(site, "-m", "towline.accel", "job.py", cwd=tmp_path) == "cholesky cholesky\n"


# ---- The zip ----


@pytest.fixture(scope="module")
def prefix(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip")
    (path,) = packages.glob("towline-*-windows-x86_64.zip")
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    return folder / path.stem


def configure(source, built, prefix, *options):
    ninja = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={CMAKE.with_name('ninja')}"]
    return run(CMAKE, "-S", source, "-B", built, *ninja, f"-DCMAKE_PREFIX_PATH={prefix}", *options)


def test_fortrans_examples_run_from_the_zip(prefix, tmp_path):
    toolchain = ["--toolchain", ROOT / "packaging/cmake/mingw.cmake"]
    configure(Path(__file__).with_name("examples"), tmp_path, prefix, *toolchain)
    run(CMAKE, "--build", tmp_path)
    path = {"WINEPATH": as_on_windows(prefix / "bin"), "cwd": tmp_path}
    squares = run("wine", tmp_path / "formula.exe", **path).splitlines()[0]
    assert [float(word) for word in squares.split()] == [0, 2, 4, 0, -9, 0]
    # Each fails unless it agrees with the exact series.
    assert "Fortran: n = 256" in run("wine", tmp_path / "scattering.exe", "256", "8", **path)
    assert "Conducting sphere" in run("wine", tmp_path / "sphere.exe", "1920", **path)


def test_a_linker_like_microsofts_takes_the_library_that_cmake_names(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(User NONE)
        find_package(Towline REQUIRED)
        file(GENERATE OUTPUT library CONTENT $<TARGET_LINKER_FILE:Towline::towline>)""")
    configure(tmp_path, tmp_path / "built", prefix, "-DCMAKE_SYSTEM_NAME=Windows")
    library = Path((tmp_path / "built/library").read_text())
    assert library == prefix / "lib/towline.lib"
    exports = run("x86_64-w64-mingw32-objdump", "-p", prefix / "bin/towline.dll")
    every = [f"/include:{name}" for name in re.findall(r"(?m)^\t\[ *\d+\] (\w+)$", exports)]
    assert len(every) > 50
    source = Path(__file__).with_name("bare.c")
    compiler = "x86_64-w64-mingw32-gcc-posix"
    run(compiler, "-c", f"-I{prefix}/include", source, cwd=tmp_path)
    system = run(compiler, "-print-file-name=libkernel32.a").strip()
    link = ["/nodefaultlib", "/subsystem:console", "/entry:solve", "/opt:ref", *every]
    run("lld-link", *link, "bare.o", library, system, cwd=tmp_path)
    run("wine", tmp_path / "bare.exe", status=12, WINEPATH=as_on_windows(prefix / "bin"))


# ---- NuGet ----


@pytest.fixture(scope="module")
def runtime():
    folder = TOOLS / "windows-dotnet"
    if not (folder / "dotnet/dotnet.exe").exists():
        wanted = ["--no-deps", "dotnet-runtime=8"]
        run(ROOT / "packaging/from-conda", folder, *wanted, CONDA_SUBDIR="win-64")
    return folder / "dotnet/dotnet.exe"


# Published for one system, the native libraries lie in the folder of Towline.dll.
@pytest.mark.parametrize(
    ("example", "options", "printed"),
    [
        ("formula/Formula.cs", [], "<0; 2> <4; 0> <-9; 0>\n1000 x 1000: cpu, formula"),
        ("scattering/Scattering.cs", ["--runtime=win-x64", "--no-self-contained"], "C#: n = 512"),
    ],
)
def test_csharps_examples_run_from_nuget(packages, runtime, tmp_path, example, options, printed):
    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(ROOT / "tests/packages/dotnet/User.csproj", project)
    shutil.copy(ROOT / "examples" / example, project)
    (package,) = packages.glob("*.nupkg")
    (dotnet,) = re.findall(r"(?m)^DOTNET:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())
    options = [*options, f"-p:Wanted={package.stem.partition('.')[2]}", "-p:UseAppHost=false"]
    options += ["-p:ImplicitUsings=enable", "-p:InvariantGlobalization=true"]
    variables = {"HOME": os.fspath(tmp_path), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    variables |= {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false"}
    publish = [dotnet, "publish", project, "--source", packages, "--disable-build-servers"]
    run(*publish, *options, "-o", tmp_path / "published", **variables)
    assert printed in run("wine", runtime, "published/User.dll", cwd=tmp_path, **FOR_DOTNET)
