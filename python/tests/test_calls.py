import array
import dataclasses
import struct

import numpy as np
import pytest
from conftest import BIN, VEC3, ease_port, single

import samebits


@dataclasses.dataclass
class Vec3:
    x: float
    y: float
    z: float


def test_numbers(each_game):
    ease = each_game.function("float ease(float t)")
    assert [ease(0.25), ease(0.5), ease(1), ease(t=0.25)] == [0.15625, 0.5, 1.0, 0.15625]
    damage = each_game.function("int damage(int base, float multiplier, int armour)")
    assert [damage(10, 1.5, 20), damage(10, armour=1, multiplier=0.25)] == [-5, 1]
    assert damage(np.int32(4), np.float32(2), True) == 7


@pytest.mark.parametrize(
    "vector",
    [
        {"x": 1, "y": 2, "z": 3},
        samebits.Struct(x=1, y=2, z=3),
        Vec3(1, 2, 3),
        (1, 2, 3),
        [1, 2, 3],
        np.array([1, 2, 3], np.float32),
        samebits.Literal("{1, 2, 3}"),
    ],
    ids=lambda it: type(it).__name__,
)
def test_structures_in_any_form(each_game, vector):
    dot = each_game.function(VEC3 + "float vec_dot(const Vec3 *a, const Vec3 *b)")
    assert dot(vector, vector) == 14
    difference = each_game.function(VEC3 + "Vec3 vec_sub(Vec3 a, Vec3 b)")(vector, {"y": 5})
    assert difference == {"x": 1, "y": -3, "z": 3}
    assert difference.y == -3


def test_what_a_pointer_leads_to_is_changed_in_place(each_game):
    normalize = each_game.function(VEC3 + "float vec_normalize(Vec3 *v)")
    forms = [{"z": 4}, Vec3(0, 0, 4), [0, 0, 4], np.array([0, 0, 4], "f4"), array.array("f", [0, 0, 4])]
    assert [normalize(it) for it in forms] == [4] * 5
    assert [forms[0]["z"], forms[1].z, forms[2][2], forms[3][2], forms[4][2]] == [1] * 5

    state = [1]
    random_next = each_game.function("int random_next(unsigned *state)")
    assert [random_next(state) for _ in range(3)] == [41, 18467, 6334]


def test_call_tells_all_and_changes_nothing(game):
    state = [1]
    outcome = game.function("int random_next(unsigned *state)").call(state)
    assert (outcome.result, state) == (41, [1])
    assert outcome.out.state in (2745024, [2745024])
    assert outcome.instructions > 0


def test_texts_and_bytes(tmp_path):
    # xor eax, eax; loop: cmp byte [rdi+rax], 0; je end; xor byte [rdi+rax], 32; inc eax; jmp loop; end: ret
    (tmp_path / "code").write_bytes(bytes.fromhex("31c0803c0700740880340720ffc0ebf2c3"))
    code = samebits.load(tmp_path / "code", raw="linux64", base=0x400000)
    swap_case = code.function("int f(char *text)")
    buffer = bytearray(b"aB\0c")
    assert [swap_case("héllo"), swap_case(b"ab"), swap_case(buffer), swap_case("")] == [6, 2, 2, 0]
    assert buffer == b"Ab\0c"


@pytest.mark.parametrize("bits", [0x7FC00001, 0xFFC12345, 0x7F800001, 0xFFA00000])
def test_the_bits_of_a_nan_survive(tmp_path, bits):
    # movd eax, xmm0; ret; movd xmm0, edi; ret
    (tmp_path / "code").write_bytes(bytes.fromhex("660f7ec0c3660f6ec7c3"))
    code = samebits.load(tmp_path / "code", raw="linux64", base=0x400000)
    to_bits = code.function("unsigned f(float x)", at=0x400000)
    from_bits = code.function("float f(unsigned x)", at=0x400005)
    assert [to_bits(from_bits(bits)) for _ in range(2)] == [bits] * 2
    assert to_bits.call(from_bits.call(bits).result).result == bits
    assert to_bits.map(from_bits.map(np.array([bits], "u4"))).tolist() == [bits]
    assert to_bits.map([from_bits(bits), 0.0]).tolist() == [bits, 0]
    assert to_bits(np.frombuffer(struct.pack("I", bits), "f4")[0]) == bits


def test_options():
    def third(**options):
        game = samebits.load(BIN / "game-x87.dll", **options)
        return game.function("double ease(float t)")(1 / 3)

    assert third(fpu="d3d9") == third(fpu=0x7F) == single(ease_port(single(1 / 3))) != third()
    with pytest.raises(ValueError, match="`fpu`"):
        third(fpu="wide")
    with pytest.raises(ValueError, match="speed"):
        third(speed=3)


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (("1", 1, 1), TypeError, "`base`.*str"),
        ((1.5, 1, 1), TypeError, "`base`.*float"),
        ((1, None, 1), TypeError, "`multiplier`"),
        ((2**31, 1, 1), OverflowError, "`base`"),
        ((1, 1e39, 1), OverflowError, "`multiplier`"),
        ((1, 1, -(10**50)), OverflowError, "`armour`"),
        ((1, 1), TypeError, "`armour`"),
        ((1, 1, 1, 1), TypeError, "base, multiplier, armour"),
    ],
)
def test_a_bad_argument_is_named(game, arguments, kind, words):
    damage = game.function("int damage(int base, float multiplier, int armour)")
    # The first call takes another way than later ones.
    for _ in range(2):
        with pytest.raises(kind, match=words):
            damage(*arguments)
        assert damage(2, 2, 1) == 3


def test_a_bad_member_is_named(game):
    dot = game.function(VEC3 + "float vec_dot(const Vec3 *a, const Vec3 *b)")
    with pytest.raises(TypeError, match=r"`b\.y`"):
        dot({}, {"y": "up"})
    with pytest.raises(ValueError, match='`a`.*"w"'):
        dot({"w": 1}, {})
    with pytest.raises(TypeError, match="`a`"):
        dot(np.zeros(3), {})


def test_exceptions(game):
    with pytest.raises(samebits.InputError, match="missing.dll") as caught:
        samebits.load("missing.dll")
    assert caught.value.kind == "file"
    with pytest.raises(samebits.InputError, match="ease"):
        game.function("float eaze(float)")
    with pytest.raises(samebits.GuestError, match="audio_play") as caught:
        game.function("int play_sound(int)")(1)
    assert caught.value.details["stack"]
    with pytest.raises(samebits.GuestError) as caught:
        samebits.load(BIN / "game-x64.dll", budget=20_000_000).function("float wrap_angle(float)")(1e30)
    assert caught.value.kind == "budget"


def test_any_command():
    assert samebits.run("info", BIN / "game-x87.dll").format.startswith("PE")
    answer = samebits.run("call", BIN / "game-x87.dll", "int tile_of(int)", -48, fpu=0x7F)
    assert answer["return"]["value"] == -2
    with pytest.raises(samebits.InputError, match="missing.dll"):
        samebits.run("classes", "missing.dll")
