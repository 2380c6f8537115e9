import json
import os
import signal
import subprocess

import distributed
import pytest
from conftest import BIN, ease_port

import samebits
from samebits import cluster
from samebits.commands import PROGRAM


class Saboteur(distributed.WorkerPlugin):
    """Kills the first worker that starts a third shard."""

    def __init__(self, mark):
        self.mark, self.started = mark, 0

    def transition(self, key, start, finish, **details):
        self.started += finish == "executing"
        if self.started == 3 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as local, distributed.Client(local) as client:
        yield client


def findings(report):
    return {key: value for key, value in report.json.items() if key != "seconds"}


def test_a_project(client, project):
    reports = cluster.check(client, project, cases=100, shards=2)
    assert list(reports) == project.checks
    for key, report in reports.items():
        assert report
        assert findings(report) == findings(project.function(*key).verify(cases=100))


def test_a_killed_worker_changes_nothing(client, ease, libraries, tmp_path):
    client.register_plugin(Saboteur(tmp_path / "killed"))
    report = cluster.verify(client, ease, libraries["slipped_port"], cases=400_000, shards=16)
    assert (tmp_path / "killed").exists()
    assert report.verdict == "mismatch"
    assert findings(report) == findings(ease.verify(libraries["slipped_port"], cases=400_000))


def test_a_python_port_and_another_build(client, ease, monkeypatch):
    monkeypatch.chdir(BIN)
    other = samebits.load("logic-x87.exe", names="logic-x87.map").function("int game_rand(void)")
    assert cluster.verify(client, other, other)
    for port in (ease_port, lambda t: t * t * (3 - 2 * t)):
        settings = {"cases": 3000, "range": {"t": (0, 1)}}
        report = cluster.verify(client, ease, port, shards=3, **settings)
        assert bool(report) == (port is ease_port)
        assert findings(report) == findings(ease.verify(port, **settings))


def test_what_cannot_be_spread_is_named(client, game, ease):
    with pytest.raises(TypeError, match="session's state"):
        cluster.verify(client, game.session().snapshot().function("float ease(float)"), ease_port)
    with pytest.raises(ValueError, match="`shards`"):
        cluster.verify(client, ease, ease_port, shards=0)


def command(folder, *words):
    """Its status, and its JSON without the times."""
    done = subprocess.run([*PROGRAM, *words, "--json"], cwd=folder, capture_output=True)
    timeless = json.loads(done.stdout, object_hook=lambda it: {k: it[k] for k in it if k != "seconds"})
    return done.returncode, timeless


def test_the_commands_verify_outlives_a_worker(client, libraries, tmp_path):
    words = ["verify", BIN / "game-x64.dll", "float ease(float t)", "--cases=4e5"]
    words += ["--against", libraries["slipped_port"]]
    client.register_plugin(Saboteur(tmp_path / "killed"), name="verify")
    spread = command(tmp_path, *words, "--dask", client.scheduler.address, "--dask-shards=9")
    assert (tmp_path / "killed").exists()
    assert spread[0] == 1
    assert spread == command(tmp_path, *words)


def test_the_commands_check_outlives_a_worker(client, project, tmp_path):
    text = (tmp_path / "samebits.toml").read_text()
    slipped = text.replace("[checks.spawn]", '[checks.spawn]\nsymbol = "spawn_slipped"')
    (tmp_path / "samebits.toml").write_text(slipped)
    words = ["check", "spawn", "next_goal", "--cases=2000"]
    client.register_plugin(Saboteur(tmp_path / "killed"), name="check")
    status, spread = command(tmp_path, *words, f"--dask={client.scheduler.address}", "--dask-shards=3")
    assert (tmp_path / "killed").exists()
    assert (status, spread["passed"], spread["failed"]) == (1, 2, 2)
    assert (status, spread) == command(tmp_path, *words)


def test_the_command_refuses_a_program(client, tmp_path):
    words = ["verify", BIN / "game-x64.dll", "float ease(float t)", "--against-command", "python3 port.py"]
    status, answer = command(tmp_path, *words, "--dask", client.scheduler.address)
    assert status == 2
    assert "this kind of port" in answer["error"]["message"]


def test_the_command_names_a_bad_address(libraries, tmp_path):
    words = ["verify", BIN / "game-x64.dll", "float ease(float t)", "--against", libraries["port"]]
    status, answer = command(tmp_path, *words, "--dask=tpc://127.0.0.1")
    assert (status, answer["error"]["kind"]) == (2, "cluster")
    assert "tpc" in answer["error"]["message"]
