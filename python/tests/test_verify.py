import pytest
from conftest import BIN, ease_port

import samebits

UNIT_RANGE = {"cases": 3000, "range": {"t": (0, 1)}}


def test_a_python_function(ease):
    report = ease.verify(ease_port, **UNIT_RANGE)
    assert (bool(report), report.verdict, report.cases) == (True, "match", 3000)
    report.assert_match()


def test_a_mismatch_has_its_cause(ease):
    report = ease.verify(lambda t: t * t * (3 - 2 * t), **UNIT_RANGE)
    assert not report
    assert report.causes[0].kind == "precision"
    assert "<iframe" in report._repr_html_()
    with pytest.raises(AssertionError, match="MISMATCH"):
        report.assert_match()


def test_a_port_writes_through_pointers(each_game):
    def random_next(state):
        state[0] = (state[0] * 214013 + 2531011) & 0xFFFFFFFF
        return state[0] >> 16 & 0x7FFF

    original = each_game.function("int random_next(unsigned *state)")
    assert original.verify(random_next, cases=1000)
    assert not original.verify(lambda state: random_next([*state]), cases=1000)


def test_a_port_that_raises_or_overflows_is_a_mismatch(game):
    tile_of = game.function("int tile_of(int position)")
    assert "ZeroDivisionError" in repr(tile_of.verify(lambda it: int(it * it / it / 24), cases=500))
    assert "cannot hold" in repr(tile_of.verify(lambda it: 2**32 + int(it / 24), cases=500))


def test_a_library_and_another_build(ease, libraries):
    assert ease.verify(libraries["port"], cases=50_000)
    assert not ease.verify(libraries["slipped_port"], cases=50_000)
    assert ease.verify(samebits.load(BIN / "libgame.so").function("float ease(float t)"), cases=50_000)


def test_bad_settings_are_named(ease):
    with pytest.raises(ValueError, match="`casez`"):
        ease.verify(ease_port, casez=5)
    with pytest.raises(TypeError, match="`port`"):
        ease.verify(5)


def test_hooks_work_in_verify_and_record(game, tmp_path):
    session = game.session()
    session.stub("int audio_play(int sound)", lambda guest, sound: sound // 2)
    play_sound = session.snapshot().function("int play_sound(int sound)")

    def port(sound):
        return sound and sound // 2 + 1

    assert play_sound.verify(port, cases=2000)
    play_sound.record(tmp_path / "sounds.jsonl", cases=2000)
    assert samebits.replay(tmp_path / "sounds.jsonl", port).verdict == "match"
    assert samebits.replay(tmp_path / "sounds.jsonl", lambda sound: sound // 2 + 1).verdict == "mismatch"


def test_named_inputs_and_outputs(each_game):
    next_id = each_game.session().bind(
        "int next_id(void)",
        inputs={"last": "last_id: int = 0..1000"},
        outputs={"id": "return", "kept": "last_id: int"},
    )
    assert next_id.verify(lambda last: {"id": last + 1, "kept": last + 1})
    assert not next_id.verify(lambda last: {"id": last + 1, "kept": last})
    assert "kept" in repr(next_id.verify(lambda last: {"id": last + 1}))


def test_a_project(project):
    assert ("spawn", "x87") in project.checks
    spawn = project.function("spawn", "x87")
    assert spawn.verify(cases=2000)

    def port(level, count, rand, draws=3):
        enemies = [{}] * 4
        enemies[count] = {"x": rand[0] % 640, "y": rand[1] % 480, "health": 10 * level + rand[2] % 8}
        return {"enemies": enemies, "count": count + 1, "calls": {"count": draws, "order": [1] * draws}}

    spawn.verify(port, cases=2000).assert_match()
    assert spawn.verify(lambda **inputs: port(**inputs, draws=2), cases=2000).causes[0].kind == "call-order"


def test_a_whole_project(project, libraries):
    reports = project.check(cases=50)
    assert list(reports) == project.checks
    reports.assert_match()
    reports["spawn", "x87"] = project.function("spawn", "x87").verify(
        libraries["logic"], symbol="spawn_slipped", cases=500
    )
    assert not reports
    with pytest.raises(AssertionError, match="MISMATCH"):
        reports.assert_match()


def test_bindings_with_stubs_and_addresses():
    session = samebits.load(BIN / "logic-x64.exe", names=BIN / "logic-x64.map").session()
    draws = {"rand": {"function": "int game_rand(void)", "returns": "0..32767", "compare": False}}

    def spawn(**marks):
        bound = session.bind("void spawn(int level)", calls=draws, outputs={"x": "g_enemies: int"}, **marks)
        return bound.verify(lambda level, rand: {"x": rand[0] % 640}, cases=500).verdict

    assert spawn(avoids="out_of_room") == "match"
    assert spawn(reaches=[session.address_of("out_of_room")]) == "astray"
    with pytest.raises(TypeError, match="`reach`"):
        spawn(reach="game_rand")
