"""What one process compiles, the next one loads."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import main
from cayley_pallas.runtime import cache, hardware
from cayley_pallas.runtime.native import compiling

PACKAGE = Path(cp.__file__).parent
SEARCH = """
import json, sys
import cayley_pallas as cp
result = cp.bfs(cp.families.lrx(4), engine=sys.argv[1], max_diameter=1)
assert result.layer_sizes == [1, 3]
print(json.dumps({**result.metrics, "jax": "jax" in sys.modules}))
"""


def search_in_new_process(engine, root=PACKAGE.parent, *, before="", **variables):
    inherited = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    done = subprocess.run(
        [sys.executable, "-B", "-c", before + SEARCH, engine],
        env={**inherited, "PYTHONPATH": str(root), **{k: str(v) for k, v in variables.items()}},
        cwd=root,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def damage(path, length, change):
    data = bytearray(path.read_bytes())
    stretch = slice(len(data) // 3, len(data) // 3 + length)
    data[stretch] = map(change, data[stretch])
    path.write_bytes(data)


@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's folders")
def test_the_folder_is_as_documented(monkeypatch, tmp_path):
    for name in "CAYLEY_PALLAS_CACHE_DIR", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    for name, inside in (
        ("HOME", ".cache/cayley-pallas"),
        ("XDG_CACHE_HOME", "cayley-pallas"),
        ("CAYLEY_PALLAS_CACHE_DIR", ""),
    ):
        monkeypatch.setenv(name, str(tmp_path / name))
        assert cache.cache_folder() == tmp_path / name / inside
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs pwd")
def test_a_user_without_a_home_has_no_cache(monkeypatch):
    for name in "CAYLEY_PALLAS_CACHE_DIR", "XDG_CACHE_HOME", "HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert cache.cache_folder() == Path(os.devnull)


def test_a_seal_fails_for_any_flipped_bit_any_cut_and_another_name():
    entry = cache.sealed("name", b"machine code")
    assert cache.unsealed("name", entry) == b"machine code"
    assert cache.unsealed("other", entry) is None
    number = int.from_bytes(entry)
    for bit in range(8 * len(entry)):
        assert cache.unsealed("name", (number ^ 1 << bit).to_bytes(len(entry))) is None
        assert cache.unsealed("name", entry[: bit // 8]) is None


def test_the_fingerprint_of_machine_code_covers_every_file(monkeypatch, tmp_path):
    """In a copy that has the package's folders, and the last source file of each."""
    sources = {path.parent: path for path in sorted(PACKAGE.rglob("*.py"))}.values()
    copies = [tmp_path / "copy" / path.relative_to(PACKAGE) for path in sources]
    copies += [tmp_path / "copy" / name for name in ("__init__.py", "_only_compiled.pyc")]
    for path in copies:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    own = tmp_path / "copy" / Path(cache.__file__).relative_to(PACKAGE)
    monkeypatch.setattr(cache, "__file__", own)
    prints = [cache._fingerprint.__wrapped__()]
    for path in [*copies, tmp_path / "outside.py"]:
        path.write_bytes(b"\n")
        prints.append(cache._fingerprint.__wrapped__())
    assert len(set(prints)) == len(copies) + 1 > 20 and prints[-1] == prints[-2]


@pytest.mark.parametrize("locator", ["InTreeCacheLocator", "UserWideCacheLocator", "no.Such"])
def test_numba_s_choice_of_locator_does_not_lose_the_fingerprint(locator, monkeypatch):
    monkeypatch.setattr("numba.core.config.CACHE_LOCATOR_CLASSES", locator, raising=False)
    stem = compiling._Cache(files_in)._cache_file._stem
    assert stem.parent == cache.machine_code_folder() / cache._fingerprint()


@pytest.mark.slow
def test_machine_code_is_cached_outside_the_install_and_survives_damage(tmp_path):
    install, folder = tmp_path / "install", tmp_path / "cache"
    shutil.copytree(PACKAGE, install / "cayley_pallas", ignore=shutil.ignore_patterns("__py*"))
    installed = files_in(install)

    def search():
        return search_in_new_process("cpu", install, CAYLEY_PALLAS_CACHE_DIR=folder)

    first, said = search()
    assert first["cache_misses"] > 0 == first["cache_hits"]
    assert said.count("Compiling the cpu engine") == 1
    assert "Compiling took" in first["bottleneck"]
    assert files_in(install) == installed

    (cut,), (flipped,), (zeroed,) = (
        folder.rglob(f"{name}-*") for name in ("pool.most_pages", "pool.gather", "expand.expand")
    )
    cut.write_bytes(cut.read_bytes()[:40])
    damage(flipped, 1, lambda byte: byte ^ 4)
    damage(zeroed, 512, lambda _: 0)
    assert search()[0]["cache_misses"] == 3
    again, said = search()
    assert (again["cache_hits"], again["cache_misses"], said) == (first["cache_misses"], 0, "")

    # The entry points are in another folder, whose changes alone Numba would notice.
    source = install / "cayley_pallas/runtime/native/intrinsics.py"
    source.write_text(source.read_text() + "# changed\n")
    assert search()[0]["cache_hits"] == 0


CALLER = """
from cayley_pallas.runtime import timing
from cayley_pallas.runtime.native.compiling import entry_point
double = entry_point(lambda x: 2 * x)
def more(x):
    return double(x) + 1
print(double(3), timing.totals().cache_hits, entry_point(more)(4), timing.totals().cache_misses)
"""


def test_new_code_can_call_what_was_loaded(tmp_path):
    (script := tmp_path / "script.py").write_text(CALLER)
    variables = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(PACKAGE.parent)}
    assert subprocess.check_output([sys.executable, script], env=variables).split()[1] == b"0"
    (caller,) = tmp_path.rglob("script.more*")
    caller.unlink()
    assert subprocess.check_output([sys.executable, script], env=variables).strip() == b"6 1 9 1"


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["cpu", "xla"])
def test_it_works_with_no_writable_folder(engine, tmp_path):
    (tmp_path / "file").touch()
    _, said = search_in_new_process(engine, CAYLEY_PALLAS_CACHE_DIR=tmp_path / "file")
    assert said.count("Cannot write to") == 1


@pytest.mark.slow
def test_kernels_persist_and_survive_damage(tmp_path):
    used_jax = "import jax; jax.jit(lambda x: x + 1)(1)"
    first, _ = search_in_new_process("xla", before=used_jax, XDG_CACHE_HOME=tmp_path)
    assert first["cache_misses"] > 0 == first["cache_hits"]
    entries = files_in(tmp_path / "cayley-pallas" / "cayley-pallas-jax-kernels")
    assert entries
    for entry in entries:
        damage(entry, 1, lambda byte: byte ^ 4)
    damaged, said = search_in_new_process("xla", XDG_CACHE_HOME=tmp_path)
    assert (damaged["cache_hits"], said) == (0, "")
    second, said = search_in_new_process("xla", XDG_CACHE_HOME=tmp_path)
    assert second["cache_hits"] > 0
    assert said == ""


@pytest.mark.slow
@pytest.mark.parametrize("enabled", [True, False])
def test_the_users_cache_settings_are_respected(enabled, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    settings = {"JAX_COMPILATION_CACHE_DIR": theirs}
    if not enabled:
        settings = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    search_in_new_process(
        "xla",
        CAYLEY_PALLAS_CACHE_DIR=ours,
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0,
        **settings,
    )
    assert not ours.exists()
    assert bool(files_in(theirs)) == enabled


@pytest.mark.skipif(
    bool(hardware.attached_accelerators()), reason="this machine has an accelerator"
)
def test_without_an_accelerator_auto_never_loads_jax():
    kept = {name: value for name, value in os.environ.items() if name.endswith("CACHE_DIR")}
    metrics, _ = search_in_new_process("auto", JAX_PLATFORMS="", **kept)
    assert not metrics["jax"]
    assert metrics["layers"][0]["engine"] == "cpu"
    bought = "from cayley_pallas.runtime.native import rent; rent.buy()\n"
    metrics, _ = search_in_new_process("auto", before=bought, JAX_PLATFORMS="", **kept)
    assert not metrics["jax"]
    assert metrics["layers"][0]["reason"] == "no accelerator was found"


@pytest.fixture
def filled(monkeypatch, tmp_path):
    monkeypatch.setenv("CAYLEY_PALLAS_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "their-jax"))
    ours = [cache.machine_code_folder() / "abc/code", cache.kernel_folder() / "kernel"]
    theirs = [
        tmp_path / "notes.txt",
        tmp_path / "numba/cayley-pallas/README",
        tmp_path / "their-jax/kernel",
    ]
    for path in [*ours, cache.timings_file(), cache.tables_folder() / "table", *theirs]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(2500))
    return theirs


def test_the_command_shows_the_cache(filled, tmp_path, capsys):
    assert main(["cache"]) == 0
    shown = capsys.readouterr().out
    assert shown.count("1 file, 2.5 kB") == 5
    assert str(tmp_path / "numba" / "cayley-pallas-cpu-code") in shown
    assert len(files_in(tmp_path)) == 7


def test_the_command_clears_only_what_is_ours(filled, tmp_path, capsys):
    (cache.kernel_folder() / "link").symlink_to(tmp_path / "their-jax")
    assert main(["cache", "clear"]) == 0
    assert capsys.readouterr().out.count("cleared") == 4
    assert files_in(tmp_path) == filled
    assert main(["cache"]) == 0
    assert capsys.readouterr().out.count(" empty ") == 4
