"""The single file: what it needs from the machine, how it unpacks, and `kernhost python`."""

import os
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from servers import wait_until

MAPPED_LIBRARIES = "{line.split()[-1] for line in open('/proc/self/maps') if '.so' in line}"
GLIBC = ("ld-", "libc.", "libc-", "libm.", "libm-", "libdl", "librt", "libutil", "libpthread")


@dataclass
class Launcher:
    """Starts a file in `folder`, with nothing in its environment but the cache."""

    file: Path
    cache: Path
    folder: Path

    def run(self, *words: str | Path, stdin: str = "", **variables: str) -> tuple[int, str, str]:
        result = subprocess.run(
            [self.file, *words],
            env={"KERNHOST_CACHE": str(self.cache), **variables},
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout.strip(), result.stderr

    def output(self, *words: str | Path, stdin: str = "", **variables: str) -> str:
        status, output, errors = self.run(*words, stdin=stdin, **variables)
        assert status == 0, errors
        return output

    def code(self, text: str, **variables: str) -> str:
        return self.output("python", "-c", textwrap.dedent(text), **variables)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path


@pytest.fixture(scope="module")
def warm_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    folder = tmp_path_factory.mktemp("warm")
    yield folder / "cache"
    shutil.rmtree(folder)


@pytest.fixture
def warm(kernhost_file: Path, warm_cache: Path, tmp_path: Path) -> Launcher:
    return Launcher(kernhost_file, warm_cache, tmp_path)


@pytest.fixture
def cold(kernhost_file: Path, tmp_path: Path) -> Iterator[Launcher]:
    yield Launcher(kernhost_file, tmp_path / "cache", tmp_path)
    shutil.rmtree(tmp_path)  # pytest would keep the large runtime.


def runtimes(cache: Path) -> list[Path]:
    return [path for path in (cache / "runtimes").iterdir() if path.is_dir()]


def test_the_file_is_at_most_90_mb(kernhost_file: Path) -> None:
    assert kernhost_file.stat().st_size <= 90_000_000


def test_a_renamed_copy_runs_with_no_environment(cold: Launcher) -> None:
    copy = shutil.copy(cold.file, cold.folder / "an app")
    command = [copy, "python", "-c", "import numpy; print(numpy.eye(3).sum(), 'é')"]
    assert subprocess.check_output(command, env={}, cwd="/").decode() == "3.0 é\n"


def test_other_pythons_have_no_effect(warm: Launcher) -> None:
    trap = "import os; os._exit(77)"
    for prefix in ("other", "home/.local"):
        for name in ("numpy.py", "sitecustomize.py", "usercustomize.py", "trap.pth"):
            warm.write(f"{prefix}/lib/python3.12/site-packages/{name}", trap)
    warm.write("other/pyvenv.cfg", "home = /usr/bin")
    warm.write("other/bin/python3", "").chmod(0o755)
    for library in (Path(sys.base_prefix) / "lib").glob("*.so*"):
        warm.write(f"other/lib/{library.name}", "not a library")
    other = warm.folder / "other"
    variables = {
        "HOME": f"{warm.folder}/home",
        "PATH": f"{other}/bin",
        "LD_LIBRARY_PATH": f"{other}/lib",
        "PYTHONPATH": f"{other}/lib/python3.12/site-packages",
        "PYTHONOPTIMIZE": "2",
        "PYTHONPLATLIBDIR": "nowhere",
    }
    for name in ("PYTHONHOME", "PYTHONUSERBASE", "VIRTUAL_ENV", "CONDA_PREFIX"):
        variables[name] = str(other)
    code = "import sys, numpy, ssl, sqlite3, ctypes; print(sys.path, sys.prefix, __debug__)"
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {code!r}], check=True)"
    expected = warm.code(code)
    assert warm.code(code, **variables) == expected
    assert warm.code(child, **variables) == expected


def test_only_glibc_is_loaded_from_outside(warm: Launcher) -> None:
    libraries = warm.code(f"""
        import ctypes, os, sys, numpy.linalg, numpy.random
        for name in os.listdir(sys.base_prefix + "/lib/python3.12/lib-dynload"):
            __import__(name.split(".")[0])
        print(*{MAPPED_LIBRARIES})
    """).split()
    outside = [Path(path) for path in libraries if not path.startswith(str(warm.cache.resolve()))]
    allowed = (*GLIBC, "libstdc++", "libgcc_s")  # The system's are used when they are newer.
    assert outside
    assert [path for path in outside if not path.name.startswith(allowed)] == []
    assert sum("/libstdc++" in path for path in libraries) == 1


def test_first_starts_at_once_share_one_runtime(cold: Launcher) -> None:
    command = [str(cold.file), "python", "-c", "import sys, numpy; print(sys.prefix)"]
    variables = {"KERNHOST_CACHE": str(cold.cache)}
    copies = [subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) for _ in range(6)]
    prefixes = {copy.communicate()[0].decode().strip() for copy in copies}
    assert [copy.returncode for copy in copies] == [0] * 6
    assert [root.resolve() / "bundled" for root in runtimes(cold.cache)] == [*map(Path, prefixes)]


def test_a_start_killed_while_unpacking_does_no_harm(cold: Launcher) -> None:
    with subprocess.Popen([cold.file, "python"], env={"KERNHOST_CACHE": str(cold.cache)}) as first:
        wait_until(lambda: any(cold.cache.glob("runtimes/scratch-*/*")), "unpacking")
        first.kill()
    (leftover,) = runtimes(cold.cache)
    assert cold.code("import numpy; print('whole')") == "whole"
    assert not leftover.exists()


def test_a_cache_that_others_can_write_is_refused(cold: Launcher) -> None:
    cold.cache.mkdir()
    cold.cache.chmod(0o777)
    status, _, errors = cold.run("python", "-c", "pass")
    assert status == 2
    assert "other users can write it" in errors
    assert "KERNHOST_CACHE" in errors
    assert not any(cold.cache.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [("noexec", "mounted noexec"), ("size=4m", "free 200 MB"), ("ro", "Read-only file system")],
)
def test_an_unusable_cache_is_explained(cold: Launcher, options: str, message: str) -> None:
    cold.cache.mkdir()
    shell = Launcher(Path(shutil.which("unshare") or "/bin/false"), cold.cache, cold.folder)
    mount = f'mount -t tmpfs -o mode=700,{options} none "$KERNHOST_CACHE"'
    if shell.run("-rm", "sh", "-c", mount, PATH=os.defpath)[0] != 0:
        pytest.skip("this machine allows no private mounts")
    script = f'{mount} && exec "$0" python -c pass'
    status, _, errors = shell.run("-rm", "sh", "-c", script, cold.file, PATH=os.defpath)
    assert status == 2
    assert message in errors
    assert "set KERNHOST_CACHE" in errors


@pytest.mark.parametrize("damage", ["truncated", "changed"])
def test_a_damaged_copy_is_refused_even_with_its_runtime_unpacked(
    warm: Launcher, damage: str
) -> None:
    warm.code("pass")
    content = bytearray(warm.file.read_bytes())
    if damage == "truncated":
        del content[len(content) // 2 :]
    else:
        content[len(content) // 2] ^= 1
    warm.file = warm.folder / "damaged"
    warm.file.write_bytes(content)
    warm.file.chmod(0o755)
    status, output, errors = warm.run("python", "-c", "print('ran')")
    warm.file.unlink()
    assert (status, output) == (2, "")
    assert f"{warm.file.resolve()} is damaged" in errors


def test_python_runs_code_scripts_modules_and_stdin(warm: Launcher) -> None:
    show = "import sys; print(__name__, sys.argv)"
    script = warm.write("tool.py", show)
    words = ["--device", "-x", "two words", ""]
    assert warm.output("python", "-c", show, *words) == f"__main__ {['-c', *words]}"
    assert warm.output("python", "tool.py", *words) == f"__main__ {['tool.py', *words]}"
    assert warm.output("python", "-m", "tool", *words) == f"__main__ {[str(script), *words]}"
    assert warm.output("python", "-", *words, stdin=show) == f"__main__ {['-', *words]}"
    assert warm.output("python", stdin=show) == "__main__ ['']"


def test_a_script_imports_from_its_own_folder_only(warm: Launcher) -> None:
    warm.write("app/beside.py", "print('beside')")
    warm.write("in_working_folder.py", "")
    warm.write("app/main.py", "import beside, in_working_folder")
    _, output, errors = warm.run("python", "app/main.py")
    assert output == "beside"
    assert "No module named 'in_working_folder'" in errors


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-c", "raise SystemExit(7)"], 7, ""),
        (["-c", "raise SystemExit('stopped')"], 1, "stopped"),
        (["-c", "1 / 0"], 1, "ZeroDivisionError"),
        (["-c", "import atexit, sys; atexit.register(print, 'end', file=sys.stderr)"], 0, "end"),
        (["missing.py"], 2, "missing.py"),
    ],
)
def test_python_exit_statuses(warm: Launcher, words: list[str], status: int, message: str) -> None:
    result = warm.run("python", *words)
    assert result[0] == status
    assert message in result[2]


def test_sys_executable_is_the_same_python(warm: Launcher) -> None:
    executable = warm.code("import sys; print(sys.executable)")
    code = "import sys, numpy; print(sys.executable, sys.argv)"
    output = subprocess.check_output([executable, "-u", "-c", code, "a"], env={}, text=True)
    assert output == f"{executable} ['-c', 'a']\n"


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_multiprocessing(warm: Launcher, method: str) -> None:
    script = f"""
        import multiprocessing, numpy

        def total(count):
            return int(numpy.arange(count).sum())

        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                print(pool.map_async(total, [3, 5]).get(timeout=120))
    """
    assert warm.output("python", warm.write("pool.py", script)) == "[3, 10]"


def test_the_standard_library_finds_its_data(warm: Launcher) -> None:
    warm.code("""
        import ctypes, datetime, inspect, json, os, sqlite3, ssl, sys, sysconfig, zoneinfo

        assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 0
        assert os.path.isfile(ssl.get_default_verify_paths().cafile)
        assert sqlite3.connect(":memory:").execute("select 6 * 7").fetchone() == (42,)
        assert ctypes.pythonapi.Py_IsInitialized() == 1
        zoneinfo.reset_tzpath([path for path in zoneinfo.TZPATH if path.startswith(sys.prefix)])
        tokyo = datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo"))
        assert tokyo.utcoffset() == datetime.timedelta(hours=9)
        assert inspect.getsource(json.dumps).startswith("def dumps(")
        assert sysconfig.get_config_var("LIBDIR") == sys.prefix + "/lib"
        assert os.path.isfile(sysconfig.get_config_h_filename())
    """)


def test_starting_compiles_nothing(cold: Launcher) -> None:
    _, _, trace = cold.run("python", "-v", "-c", "import numpy, json, argparse")
    loaded = [line for line in trace.splitlines() if line.startswith("# code object from")]
    assert loaded
    assert [line for line in loaded if not line.endswith(".pyc'")] == []


def test_site_adds_outside_packages(warm: Launcher) -> None:
    site = warm.write("site/outside.py", "print('found')").parent
    command = ["-c", "import outside"]
    assert warm.run("python", *command)[0] == 1
    assert warm.output("--site", site, "python", *command) == "found"
    assert warm.output("python", "--site", site, *command) == "found"
    assert warm.output("python", *command, KERNHOST_SITE=str(site)) == "found"
    child = f"import subprocess, sys; subprocess.run([sys.executable, *{command}], cwd='/')"
    assert warm.output("--site", "site", "python", "-c", child) == "found"
