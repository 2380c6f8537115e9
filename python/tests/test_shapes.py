"""Nested pointers, containers and classes, with the types of a library's debug information."""

import functools
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import samebits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs g++ and its libraries")


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    library, source = tmp_path_factory.mktemp("shapes") / "shapes.so", Path(__file__).with_name("shapes.cpp")
    subprocess.run(["g++", "-g", "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
    runtime = subprocess.check_output(["g++", "-print-file-name=libc.so.6"], text=True)
    return samebits.load(library, lib=Path(runtime.strip()).resolve().parent)


def test_changes_behind_nested_pointers_come_back(shapes):
    function = functools.cache(shapes.function)
    # The first call of a function takes another way than later ones.
    for call in [lambda name, *given: function(name)(*given)] * 2 + [shapes.session().call]:
        last = SimpleNamespace(value=3, next=None)
        middle = {"value": 2, "next": last}
        head = {"value": 1, "next": middle}
        call("count_up", head)
        assert head == {"value": 2, "next": {"value": 3, "next": SimpleNamespace(value=4, next=None)}}
        call("swap_next_two", head)
        assert (head["next"] is last, last.next is middle, middle["next"]) == (True, True, None)
        for data in ([2, 4], np.array([2, 4], "f4")):
            call("halve", (2, data))
            assert list(data) == [1, 2]


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "words"),
    [
        ("count_up", ["head"], TypeError, "`node`"),
        ("count_up", [-1], OverflowError, "`node`"),
        ("halve", [5], TypeError, "`span`"),
        ("doubled", [5], TypeError, "`text`"),
        ("push", ["all", 1], TypeError, "`all`"),
        ("apply", [abs, 1], TypeError, "`function`.*`callback`"),
    ],
)
def test_a_bad_argument_is_named(shapes, name, arguments, kind, words):
    with pytest.raises(kind, match=words):
        shapes.function(name)(*arguments)


def test_a_python_port_takes_strings_and_vectors(shapes):
    doubled, push = shapes.function("doubled"), shapes.function("push")
    doubled.verify(lambda text: text + text, cases=500).assert_match()
    assert not doubled.verify(lambda text: (text + text)[:9], cases=500)
    push.verify(lambda all, n: all.append(n), cases=500).assert_match()
    assert not push.verify(lambda all, n: all.insert(0, n), cases=500)


def test_a_python_port_takes_c_strings(shapes):
    def cut(text):
        length = len(text.encode(errors="surrogateescape"))
        text.memory[length // 2] = 0
        return length

    shapes.function("cut").verify(cut, cases=500).assert_match()
    assert not shapes.function("cut").verify(lambda text: cut(samebits.CString(text, text.memory)), cases=500)
    shapes.function("units").verify(lambda text: min(len(text), 4), cases=500).assert_match()


def test_map_takes_nested_records_and_large_integers(shapes):
    mixed = np.dtype([("tag", "i1"), ("marks", "i2", 2), ("at", [("x", "f4"), ("y", "f4")])])
    assert shapes.function("total").map(np.array([(1, [9, 2], (9, 0.5))], mixed)).tolist() == [21.5]
    successor = shapes.function("successor")
    assert successor.map([1, 2**64 - 2]).tolist() == [2, 2**64 - 1]
    assert successor.map([]).tolist() == []
    with pytest.raises(OverflowError, match="`n`"):
        successor.map([2**64])
    with pytest.raises(ValueError, match=r"`a` \(2,\), `b` \(3,\)"):
        shapes.function("int successor(int a, int b)").map([1, 2], [1, 2, 3])


def test_an_object_has_the_members_of_its_debug_information(shapes):
    session = shapes.session()
    dog = session.construct("Dog", 3)
    assert (dog["age"], dog.legs()) == (3, 4)
    dog["age"] = 20
    assert session.call(shapes.function("int Dog::legs() const", slot=0), dog) == 3
    with pytest.raises(AttributeError, match="keys"):
        dog.age = 1


def test_memory_takes_the_bytes_of_any_buffer(shapes):
    session = shapes.session()
    address = session.allocate(8)
    session.write(address, np.array([1, 2], "<i4"))
    assert session.read(address, 8) == b"\1\0\0\0\2\0\0\0"
    with pytest.raises(TypeError, match="`data`"):
        session.write(address, [1, 2])


def test_a_long_double_is_pickled_whole():
    assert pickle.loads(pickle.dumps(samebits.LongDouble(1.0, "bits:3fff8000000000000001"))).text.endswith(
        "1"
    )
