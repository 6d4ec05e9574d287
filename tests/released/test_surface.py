"""Every name, parameter, command and flag of a release is still there. More may be added."""

import argparse
import importlib.util
import json
from pathlib import Path

import pytest

import cayley_pallas as cp
from cayley_pallas.cli.main import RELEASED_BEGINNINGS, main
from tests.released import surface

PINS = sorted(Path(__file__).parent.glob("*/surface.json"))


@pytest.mark.parametrize("part", surface.PARTS)
@pytest.mark.parametrize("pin", PINS, ids=lambda pin: pin.parent.name)
def test_nothing_that_was_released_has_changed(pin, part):
    if part == "cp.interop" and not importlib.util.find_spec("cayleypy"):
        pytest.skip("needs the cayleypy extra")
    released = json.loads(pin.read_text())[part]
    assert released
    assert surface.breaks(released, surface.describe(part)) == []


def meanings(entries):
    """The flag that each (command, beginning of a flag) stands for, if there is only one."""
    flags = [name.split()[1:] for name in entries if name.count(" ") == 2 and " --" in name]
    found = {}
    for command, flag in flags:
        for end in range(3, len(flag)):
            found.setdefault((command, flag[:end]), []).append(flag)
    return {key: each[0] for key, each in found.items() if len(each) == 1}


@pytest.mark.parametrize("pin", PINS, ids=lambda pin: pin.parent.name)
def test_a_flag_that_is_cut_short_keeps_its_meaning(pin):
    today, lost = meanings(surface.describe("command line")), {}
    for (command, word), flag in meanings(json.loads(pin.read_text())["command line"]).items():
        if today.get((command, word)) != flag:
            lost.setdefault(command, {})[word] = flag
    assert lost == RELEASED_BEGINNINGS
    assert main(["solve", "lrx", "4", "--state", "1023", "--e=cpu"]) == 0


def test_attributes_that_only_instances_show():
    assert [layer.depth for layer in cp.bfs_layers(cp.families.lrx(3))] == [0, 1, 2]
    (cpu,) = (group for group in cp.devices.report().platforms if group.name == "cpu")
    assert {"kind", "count", "hosts", "free_bytes", "engine"} <= set(dir(cpu))


@pytest.mark.parametrize(
    ("today", "broken"),
    [
        (lambda a, b=1, *, c=2, d=3: 0, False),
        (lambda a, b=1, new=0, *, c=2, newer=0, d=3, **more: 0, False),
        (lambda a, b=1, *, c=2: 0, True),
        (lambda x, b=1, *, c=2, d=3: 0, True),
        (lambda a, new=0, b=1, *, c=2, d=3: 0, True),
        (lambda a, b=1, *, d=3, c=2: 0, True),
        (lambda a, b=True, *, c=2, d=3: 0, True),
        (lambda a, b=1, *, c, d=3: 0, True),
        (lambda a, *, b=1, c=2, d=3: 0, True),
        (lambda a, /, b=1, *, c=2, d=3: 0, True),
        (lambda a, b=1, *, c=2, d=3, new: 0, True),
        (None, True),
    ],
)
def test_a_changed_signature_is_noticed(today, broken):
    released = surface.describe_object("f", lambda a, b=1, *, c=2, d=3: 0)
    assert bool(surface.breaks(released, surface.describe_object("f", today))) == broken


def test_a_lost_name_or_base_is_noticed():
    released = surface.describe_object("Error", cp.CheckpointError)
    assert surface.breaks(released, {}) == ["Error is gone"]
    (line,) = surface.breaks(released, surface.describe_object("Error", cp.OutOfMemoryError))
    assert line.startswith("Error: bases was")


def command(flags=("--mode", "-m"), extra=(), **changes):
    parser = argparse.ArgumentParser()
    run = parser.add_subparsers().add_parser("run")
    run.add_argument(*flags, **{"choices": ["a", "b"], "default": "a"} | changes)
    for name in extra:
        run.add_argument(name)
    return surface.describe_parser("tool", parser)


@pytest.mark.parametrize(
    ("changes", "broken"),
    [
        ({"flags": ["--mode", "-m", "--way"], "choices": ["c", "b", "a"]}, False),
        ({"extra": ["--new"]}, False),
        ({"extra": ["file"]}, True),
        ({"flags": ["--mode"]}, True),
        ({"flags": ["--mode"], "extra": ["-m"]}, True),
        ({"choices": ["a"]}, True),
        ({"default": "b"}, True),
        ({"required": True}, True),
        ({"nargs": 2}, True),
    ],
    ids=str,
)
def test_a_changed_flag_is_noticed(changes, broken):
    assert bool(surface.breaks(command(), command(**changes))) == broken
