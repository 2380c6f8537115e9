"""Threads, processes, signals and memory."""

import gc
import multiprocessing
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BIN, VEC3

import samebits

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


def test_the_type_stubs_fit_the_module(tmp_path):
    (tmp_path / "allowed").write_text("samebits._native.__all__")
    words = [sys.executable, "-m", "mypy.stubtest", "samebits._native", "--allowlist=allowed"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_threads_share_a_function(game):
    dot = game.function(VEC3 + "float vec_dot(const Vec3 *a, const Vec3 *b)")
    tile_of = game.function("int tile_of(int)")
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: (dot([n, 1, 0], [1, n, 0]), tile_of(n)), range(5000))
    assert list(results) == [(2 * n, n // 24) for n in range(5000)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_function_goes_to_other_processes(game, method):
    tile_of = game.function("int tile_of(int)")
    assert tile_of(48) == 2
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(tile_of, range(0, 2400, 24)) == list(range(100))
        with pytest.raises(samebits.GuestError, match="audio_play"):
            pool.apply(game.function("int play_sound(int)"), [1])


@only_linux
@pytest.mark.parametrize(
    "endless",
    [
        "wrap(1e30)",
        "wrap.call(1e30)",
        "wrap.map([1e30] * 1000)",
        "wrap.trace(1e30, calls=True)",
        "game.session().call(wrap, 1e30)",
        "ease.verify(ease, exhaustive=True)",
        "ease.verify(lambda t: t, exhaustive=True)",
    ],
)
def test_ctrl_c(endless):
    script = f"""
import numpy, samebits, signal
game = samebits.load({str(BIN / "game-x64.dll")!r}, budget=10**18)
wrap, ease = game.function("float wrap_angle(float)"), game.function("float ease(float)")
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    {endless}
except KeyboardInterrupt:
    print(wrap(400), ease.map([0.5]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("40.0 [0.5]\n", "")


def pages():
    """Those of the address space, and those in memory."""
    return [int(it) for it in Path("/proc/self/statm").read_text().split()[:2]]


@only_linux
def test_nothing_leaks(ease):
    def work(loads):
        for _ in range(loads):
            game = samebits.load(BIN / "game-x87.dll")
            assert game.function(VEC3 + "float vec_normalize(Vec3 *v)")({"x": 2}) == 2
            session = game.session()
            session.hook("tile_of", lambda guest, session=session: None)
            assert sum(ease(0.5) for _ in range(1000)) == 500

    work(100)
    gc.collect()
    before = pages()
    work(1000)
    gc.collect()
    assert all(now - then < 2048 for now, then in zip(pages(), before, strict=True))


def test_the_command_is_installed(libraries):
    command = Path(sysconfig.get_path("scripts")) / "samebits"
    words = [command, "verify", BIN / "game-x64.dll", "float ease(float t)", "--cases=999", "--against"]
    done = subprocess.run([*words, libraries["port"]], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[0]) == (0, "MATCH")
    assert subprocess.run([*words, libraries["slipped_port"]], capture_output=True).returncode == 1


def test_the_command_imports_nothing_from_the_current_folder(libraries, ease, tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    assert ease.verify(libraries["port"], cases=100)
    assert samebits.run("info", BIN / "game-x87.dll").format == "PE"
