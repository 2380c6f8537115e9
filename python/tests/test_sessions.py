from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BIN

import samebits

PLAY_SOUND, AUDIO_PLAY = "int play_sound(int sound)", "int audio_play(int sound)"


def test_memory_and_snapshots(each_game):
    session = each_game.session()
    assert [session.call("int next_id(void)") for _ in range(2)] == [42, 43]
    before = session.snapshot()
    session["last_id: int"] = 100
    assert session.read(session.address_of("last_id"), 4) == b"d\0\0\0"
    session.write(session.address_of("last_id"), b"\7")
    assert session["last_id: int"] == 7
    assert [before.function("int next_id(void)")() for _ in range(2)] == [44, 44]
    session.restore(before)
    assert session["last_id: int"] == 43


def test_objects_have_their_methods():
    session = samebits.load(BIN / "game-x87.dll", structs="Unit[8]: 0 = int gold; 4 = int morale").session()
    unit = session.construct("Unit{100, 50}")
    assert [unit.pay(30), unit.pay(30), unit.pay(50)] == [70, 40, 40]
    assert (unit["gold"], unit["morale"]) == (40, 25)
    unit["gold"] = 90
    assert unit.pay(50) == 40


def test_a_stub_calls_back_into_the_guest(each_game):
    session = each_game.session()
    session.stub(AUDIO_PLAY, lambda guest, sound: sound + guest.call(guest.address_of("next_id")))
    assert [session.call(PLAY_SOUND, 100) for _ in range(2)] == [143, 144]


def test_a_hook_reads_and_writes_registers(game):
    session, seen = game.session(), []

    def double(guest):
        seen.append((guest.address, guest["ecx: int"]))
        guest["ecx: int"] *= 2

    session.hook("tile_of", double)
    assert session.call("int tile_of(int)", -48) == -4
    assert seen == [(session.address_of("tile_of"), -48)]


def test_an_exception_in_a_hook_comes_out_and_the_guest_stays_usable(game):
    session, guests = game.session(), []

    def divide(guest, sound):
        guests.append(guest)
        return 60 // (sound - 1)

    session.stub(AUDIO_PLAY, divide)
    play_sound = session.snapshot().function(PLAY_SOUND)
    for call in (play_sound, lambda sound: session.call(PLAY_SOUND, sound)):
        with pytest.raises(ZeroDivisionError):
            call(1)
        assert call(3) == 31
    with pytest.raises(ZeroDivisionError):
        play_sound.map([2, 1])
    with pytest.raises(ZeroDivisionError):
        play_sound.verify(lambda sound: 0, range={"sound": (0, 3)})
    assert play_sound.map([2, 3]).tolist() == [61, 31]
    with pytest.raises(RuntimeError, match="only in the hook"):
        guests[0]["eax"]


def test_a_stubs_bad_answer_is_named(game):
    session = game.session()
    session.stub(AUDIO_PLAY, lambda guest, sound: "loud")
    with pytest.raises(TypeError, match="`return`"):
        session.call(PLAY_SOUND, 1)


def test_a_hook_cannot_use_its_busy_session(game):
    session = game.session()
    session.hook("tile_of", lambda guest: session["last_id: int"])
    with pytest.raises(RuntimeError, match="uses its Guest"):
        session.call("int tile_of(int)", 1)


def test_a_guest_is_refused_on_another_thread(game):
    session = game.session()
    with ThreadPoolExecutor(1) as pool:
        session.hook("tile_of", lambda guest: pool.submit(guest.read, guest.address, 1).result())
        with pytest.raises(RuntimeError, match="on its thread"):
            session.call("int tile_of(int)", 1)


def test_a_session_that_is_full_of_arguments_says_what_to_do(game):
    session, random_next = game.session(), game.function("int random_next(unsigned *state)")
    greedy = game.function(f"int random_next({', '.join(['unsigned *'] * 32)})")
    state = session.new_object("state", "unsigned", 1)
    with pytest.raises(samebits.InputError, match="make one object"):
        for _ in range(10_000):
            session.call(greedy, *[[1]] * 32)
    assert [session.call(random_next, state) for _ in range(2)] == [41, 18467]
