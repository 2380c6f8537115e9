"""`info`, `classes`, `explain`, `trace` and `port`, which answer as the command does."""

import json
import subprocess

import pytest
from conftest import BIN, VEC3

import samebits
from samebits.commands import PROGRAM

X87, NORMALIZE = BIN / "game-x87.dll", VEC3 + "float vec_normalize(Vec3 *v)"


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda game: game.info(), ["info"]),
        (lambda game: game.info("vec_*"), ["info", "vec_*"]),
        (lambda game: game.classes("200c"), ["classes", "200c"]),
        (lambda game: game.explain(0x100013D0), ["explain", "0x100013d0"]),
        (lambda game: game.function("int tile_of(int)").explain(), ["explain", "tile_of"]),
        (lambda game: game.function(NORMALIZE).trace([0, 3, 4]), ["trace", NORMALIZE, "{0, 3, 4}"]),
        (
            lambda game: game.function(NORMALIZE).trace({"z": 4}, watch="v.z", provenance=True),
            ["trace", NORMALIZE, "{.z = 4}", "--watch=v.z", "--provenance"],
        ),
    ],
)
def test_the_same_words_and_json_as_the_command(ask, words):
    answer, line = ask(samebits.load(X87)), [*PROGRAM, words[0], X87, *words[1:]]
    assert repr(answer) == subprocess.check_output(line, encoding="utf-8")
    assert answer.json == json.loads(subprocess.check_output([*line, "--json"]))
    assert all(getattr(answer, key) == value for key, value in answer.json.items())


def test_a_trace_has_a_limit_and_shows_a_failure(game):
    assert len(game.function("float wrap_angle(float)").trace(1e30, limit=50).steps) == 50
    failed = game.function("int play_sound(int)").trace(1)
    assert failed.steps
    assert "audio_play" in failed.error.message
    assert "audio_play" in repr(failed)


def test_a_trace_runs_hooks_and_raises_their_exceptions(game):
    session = game.session()
    session.stub("int audio_play(int sound)", lambda guest, sound: 60 // (sound - 1))
    play_sound = session.snapshot().function("int play_sound(int sound)")
    with pytest.raises(ZeroDivisionError):
        play_sound.trace(1)
    assert "return  31" in repr(play_sound.trace(3))


def test_two_traces_are_compared():
    usual, short = (samebits.load(X87, fpu=it).function("float ease(float t)") for it in (None, "d3d9"))
    assert "fmul" in repr(usual.trace(0.1, against=short))
    assert usual.trace(0.1, against=usual).difference is None


def test_a_port_is_written_from_a_sessions_state(game, tmp_path):
    session = game.session()
    session.stub("int audio_play(int sound) = 4")
    assert session.call("int play_sound(int)", 1) == 5
    ported = session.snapshot().function("int tile_of(int position)").port(tmp_path / "tiles", cases=1000)
    assert ported
    assert ported.verify.cases == 1000
    assert "pub fn tile_of(position: i32)" in (tmp_path / "tiles/src/lib.rs").read_text()
