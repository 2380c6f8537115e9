"""Time samebits as it is used, beside its peers. `cargo xtask bench` builds what this needs, and runs it."""

import random
import shutil
import struct
import sys
from pathlib import Path

import commands
import numpy as np
import peer
import unicorn
from timing import FOLDER, SAMEBITS, SAMPLE, UCRT, compiled, cost, output, rate, row

import samebits

KERNELS = FOLDER / "kernels-x64-sse"
EASE = "float leaf_ease(float t)"
DUMPED_MODULE, DUMPED_HEAP = 0x1_8000_0000, 0x200_1000_0000
STATIC = ["-O2", "-static", "-nostdlib", "-ffreestanding", "-fno-pic", "-fuse-ld=lld"]


def icicle_calls(address: int) -> float:
    """Return Icicle's calls a second."""
    call = peer.prepare(KERNELS.read_bytes(), address, 0, 0x1F80_037F)
    machine, stack = peer.prepare_icicle(call), call.registers["RSP"]

    def once() -> None:
        machine.reg_write("RSP", stack)
        machine.reg_write("XMM0_Da", 0x3E80_0000)
        machine.pc = address
        machine.run_until(peer.RETURN_ADDRESS)
        assert machine.reg_read("XMM0_Da") == 0x3E20_0000

    return rate(once, 100_000)


def calls() -> None:
    """A one-line function, through every interface."""
    binary = samebits.load(KERNELS)
    ease, wheel = binary.function(EASE), Path(unicorn.__file__).parent
    flags = ["-O2", "benches/unicorn_calls.c", f"-I{wheel}/include", wheel / "lib/libunicorn.so.2"]
    bare = float(
        output(compiled("unicorn-calls", None, *flags, f"-Wl,-rpath,{wheel}/lib"), KERNELS, ease.address)
    )
    icicle = icicle_calls(ease.address)
    port = compiled("libgame.so", None, "-O2", "-shared", "-fpic", "benches/kernels/game.c")
    rust = dict(line.split() for line in output("target/release/examples/call_rate").splitlines())
    inputs, session = np.random.default_rng(0).random(10**7, np.float32), binary.session()
    session.hook(ease.address, lambda guest: None)
    hooked = session.snapshot().function(EASE)

    def verify(jobs: int) -> float:
        words = [SAMEBITS, "verify", KERNELS, EASE, "--against", port, "--any-nan", f"--jobs={jobs}"]
        return 10**8 / cost(*words, "--cases=1e8").wall

    row("\ncalls", "million/s", "x Unicorn", "x Icicle")
    for label, speed in [
        ("Unicorn, from C", bare),
        ("Icicle, from Python", icicle),
        ("Python: a call", rate(lambda: ease(0.25), 10**6)),
        ("Python: a call with a hook", rate(lambda: hooked(0.25), 10**5)),
        ("Python: a session's call", rate(lambda: session.call(ease, 0.25), 1000)),
        ("Python: map, one core", rate(lambda: ease.map(inputs, jobs=1), 1, len(inputs))),
        ("Python: map, all cores", rate(lambda: ease.map(inputs), 1, len(inputs))),
        ("Rust: a typed call", float(rust["call"])),
        ("Rust: a typed call with a hook", float(rust["hook"])),
        ("Rust: verify a closure, one core", float(rust["verify"])),
        ("verify a library, one core", verify(1)),
        ("verify a library, two cores", verify(2)),
    ]:
        row(label, f"{speed / 1e6:.2f}", f"{speed / bare:.1f}", f"{speed / icicle:.1f}")


def sinf() -> None:
    """Every input of ucrtbase's `sinf`, against the port that `port` writes."""
    crate, prototype = FOLDER / "sinf", "float sinf(float x)"
    shutil.rmtree(crate, ignore_errors=True)
    output(SAMEBITS, "port", UCRT, prototype, "--out", crate)
    output("cargo", "build", "--quiet", "--release", "--manifest-path", crate / "Cargo.toml")
    (port,) = crate.glob("target/release/*.so")
    output("x86_64-w64-mingw32-gcc", "-O2", "benches/all_floats.c", "-o", FOLDER / "all-floats.exe")
    # Under its own name, Wine would load its built-in one.
    original = float(
        output("wine", FOLDER / "all-floats.exe", shutil.copy(UCRT, FOLDER / "runtime.dll"), "sinf")
    )
    native = float(output(compiled("all-floats", None, "-O2", "benches/all_floats.c"), port, "sinf"))
    run = cost(SAMEBITS, "verify", UCRT, prototype, "--against", port, "--exhaustive", "--jobs=1", runs=1)
    row("\nall inputs of sinf", "original, s", "port, s", "verify, s", "ratio")
    row("one core", *(f"{it:.1f}" for it in (original, native, run.wall, run.wall / (original + native))))


def cold_source() -> str:
    """Return a megabyte of functions that all differ, each of which `run_cold` calls once."""
    choose, text = random.Random(1), "static unsigned t[256];\n"
    steps = [
        "a += t[b & 255] ^ N;",
        "b = b * N + (a >> 3);",
        "t[N & 255] = a - b;",
        "if (a > N) t[b >> 24]++;",
    ]
    for index in range(4650):
        body = "".join(choose.choice(steps).replace("N", f"{choose.getrandbits(31)}u") for _ in range(14))
        text += f"__attribute__((noinline)) unsigned f{index}(unsigned a, unsigned b)"
        text += f"{{ {body} return a ^ b; }}\n"
    each = "".join(f"a = f{index}(a, n);\n" for index in range(4650))
    return text + f"unsigned run_cold(unsigned n) {{ unsigned a = 1; if (n) {{ {each} }} return a; }}\n"


def cold() -> None:
    """One call through code that has never run."""
    elf, prototype = (
        compiled("cold", cold_source(), *STATIC, "-Wl,-e,run_cold"),
        "unsigned run_cold(unsigned)",
    )
    function = samebits.load(elf).function(prototype)
    answers = [
        peer.run_unicorn(peer.prepare(elf.read_bytes(), function.address, 1, 0x1F80_037F)) for _ in range(3)
    ]
    assert answers[0][0] == function(1)
    empty, full = (cost(SAMEBITS, "call", elf, prototype, count) for count in (0, 1))
    ours, theirs = full.cpu - empty.cpu, min(seconds for _, seconds in answers)
    code = sum(len(it.contents) for it in peer.segments(elf.read_bytes(), True) if it.is_code)
    row("\ncold code", "Unicorn, s", "samebits, s", "ratio", "MiB")
    row(
        f"{code >> 10} KiB, once",
        f"{theirs:.3f}",
        f"{ours:.3f}",
        f"{ours / theirs:.2f}",
        f"{full.megabytes:.0f}",
    )


def write_dump(path: Path, code: bytes, megabytes: int) -> None:
    """Write a minidump of the sample game's headers, `code` in its first section, and a heap of zeros."""
    headers = (SAMPLE / "game-x64.dll").read_bytes()[:0x400]
    module = headers.ljust(0x1000, b"\0") + code.ljust(0xF000, b"\0")
    head, name = bytearray(0x1000), "game.dll".encode("utf-16-le")
    # The header; where its streams are; the processor; the module and its name; two stretches of memory.
    struct.pack_into("<4s5IQ", head, 0, b"MDMP", 0xA793, 3, 0x20, 0, 0, 2)
    struct.pack_into("<9I", head, 0x20, 7, 56, 0x80, 4, 112, 0x100, 9, 48, 0x400)
    struct.pack_into("<I", head, 0x80, 9)
    struct.pack_into("<IQ4I", head, 0x100, 1, DUMPED_MODULE, len(module), 0, 0, 0x300)
    struct.pack_into("<I16s", head, 0x300, len(name), name)
    struct.pack_into("<6Q", head, 0x400, 2, 0x1000, DUMPED_MODULE, len(module), DUMPED_HEAP, megabytes << 20)
    with path.open("wb") as file:
        file.write(head + module)
        file.truncate(file.tell() + (megabytes << 20))


def reset() -> None:
    """A call that writes a byte in so many KiBs of the heap, in a small dump and in a huge one."""
    # again: inc byte [rcx]; add rcx, 1024; dec edx; jnz again; ret
    code, path = bytes.fromhex("fe014881c100040000ffca75f3c3"), FOLDER / "game.dmp"
    counts = (1, 16, 256, 4096)
    row("\nµs a call that writes in", *(f"{it} KiB" for it in counts))
    for megabytes in (8, 2048):
        write_dump(path, code, megabytes)
        write = samebits.load(path).function("void f(uint64_t, int)", at=DUMPED_MODULE + 0x1000)
        rates = (rate(lambda: write(DUMPED_HEAP, it), 50_000 // it) for it in counts)  # noqa: B023
        row(f"a dump of {megabytes} MiB", *(f"{1e6 / it:.2f}" for it in rates))
        path.unlink()


if __name__ == "__main__":
    PARTS = {"calls": calls, "sinf": sinf, "cold": cold, "reset": reset, "commands": commands.time_all}
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
