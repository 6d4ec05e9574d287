"""Commits a search's finished layers to a folder, and resumes from them."""

import hashlib
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from cayley_pallas.errors import BadLayerError, CheckpointError, InputError, WrongTotalError
from cayley_pallas.files.records import graph_fingerprint, packing_record
from cayley_pallas.graphs.keys import KEY_FORMAT
from cayley_pallas.keysets.keyset import KeySet, key_set
from cayley_pallas.keysets.layer_keys import LayerKeys
from cayley_pallas.keysets.spill_files import SpillFile
from cayley_pallas.method import Span
from cayley_pallas.search import checkpoint_files as files
from cayley_pallas.search.driver import Driver
from cayley_pallas.search.recorder import Recorder

if TYPE_CHECKING:
    from cayley_pallas.bitmaps.layer import BitLayer

_logger = logging.getLogger(__name__)

# A quick search makes layers faster than a disk takes them, so it commits only some.
_SHARE_OF_TIME = 0.12
_FREE_SECONDS = 0.05
_MOST_SECONDS_AT_RISK = 30.0
_SECONDS_AFTER_INTERRUPT = 0.7
_TIMED_BYTES = 1 << 22  # A smaller commit times the syncs, not the rate.


class _State(TypedDict):
    layer_sizes: list[int]
    completed: bool
    runs: list[list[int]]  # first depth, last depth, keys, checksum; the newest layer is last
    stored: list[list[int]]  # depth, checksum
    layout: NotRequired[int]  # a checksum, if the runs are bits


_NOTHING = _State(layer_sizes=[], completed=False, runs=[], stored=[])


def _generation(state: _State) -> int:
    return len(state["layer_sizes"]) + state["completed"]


@contextmanager
def open_checkpoint(folder: Path, driver: Driver, recorder: Recorder) -> Iterator["Checkpoint"]:
    """Locks the folder, and resumes from what it holds."""
    if driver.resources.in_lockstep:
        import jax

        folder /= f"host-{jax.process_index()}"
    with files.locked(folder):
        checkpoint = Checkpoint(folder, driver, recorder)
        checkpoint.resume()
        yield checkpoint


class Checkpoint:
    def __init__(self, folder: Path, driver: Driver, recorder: Recorder) -> None:
        self._folder, self._driver, self._recorder = folder, driver, recorder
        self._in_lockstep = driver.resources.in_lockstep
        self._words = driver.space.words
        starts = hashlib.sha256(driver.first.to_numpy().astype("<u4").tobytes()).hexdigest()
        self._search = {
            "graph": graph_fingerprint(driver.space.graph),
            "starts": files.digest([packing_record(driver.space.packing), starts]),
            "key_format": KEY_FORMAT,
            "words": self._words,
        }
        self._state = _NOTHING
        self._failed = False
        self._opened = self._committed = time.perf_counter()
        self._fixed_seconds, self._seconds_per_byte = 0.002, 3e-9
        self.commits, self.seconds = 0, 0.0
        self.resumed_at: int | None = None

    def resume(self) -> None:
        """Moves the driver to the newest layer, and gives the recorder all those before it."""
        contents = files.read_manifest(self._folder)
        try:
            states = self._checked(contents) if contents else [_NOTHING]
            self._state = self._agreed(states)
            if self._state["runs"]:
                self._load("undecided" in (contents or {}))
        except (LookupError, TypeError, ValueError) as error:
            if isinstance(error, InputError | OSError):
                raise
            raise files.damaged(self._folder, f"{files.MANIFEST} makes no sense") from error
        if contents is None:  # Now other files can appear, and a bad folder is found out early.
            self._write_manifest([_NOTHING])
        self._opened = self._committed = time.perf_counter()

    def commit_if_due(self) -> None:
        now = time.perf_counter()
        allowance = _FREE_SECONDS + _SHARE_OF_TIME * (now - self._opened) - self.seconds
        overdue = now - self._committed > _MOST_SECONDS_AT_RISK
        # Hosts fetch a layer together, so they cannot each go by their own clock.
        if self._in_lockstep or overdue or self._estimate() <= allowance:
            self.commit()

    def commit_after(self, error: BaseException) -> None:
        """Saves what it can of a search that has failed, without delaying an interrupt."""
        holds_newest = len(self._state["layer_sizes"]) > self._driver.depth
        if isinstance(error, WrongTotalError) or (
            isinstance(error, BadLayerError) and holds_newest
        ):
            error.args = (f"{error}; {self._reject(str(error))}",)
        if self._in_lockstep or self._failed or isinstance(error, BadLayerError):
            return
        if isinstance(error, KeyboardInterrupt) and self._estimate() > _SECONDS_AFTER_INTERRUPT:
            return
        try:
            self.commit()
        except Exception as second:
            _logger.info("The checkpoint stays at its last commit: %s", second)

    def _reject(self, reason: str) -> str:
        """Sets the committed state aside, where no release will resume from it. No file goes."""
        rejected = {"reason": reason, "state": self._state}
        contents = {**self._search, "title": self._driver.space.graph.title, "states": []}
        try:
            files.write_manifest(self._folder, {**contents, "rejected": rejected})
        except OSError as error:
            return (
                f"do not resume the checkpoint in {self._folder}, which cannot be marked: {error}"
            )
        return f"the checkpoint in {self._folder} is now marked as unusable"

    def commit(self) -> None:
        try:
            self._commit()
        except OSError:
            self._failed = True
            # On a full disk, the runs of a commit that never happened are in the way. What
            # the manifest names is read back, as the failure may have come after its rename.
            self._remove_all_but((files.read_manifest(self._folder) or {}).get("states", []))
            raise

    def _commit(self) -> None:
        if not (position := self._position()):
            return
        old = self._state
        depth, completed = position[-1].last_depth, self._recorder.reason == "completed"
        sizes = self._recorder.sizes[: depth + 1]
        if len(sizes) <= depth or len(sizes) + completed <= _generation(old):
            return
        started, size = time.perf_counter(), self._bytes_to_write()
        files.check_room(self._folder, size)
        runs = [self._written(run) for run in position]
        stored = old["stored"]
        if depths := self._depths_to_store(depth):
            offset = 4 * self._words * sum(sizes[each] for each, _ in stored)
            layers = (self._blocks(key_set(self._recorder.stored[each])) for each in depths)
            checksums = files.write_stored(self._folder, offset, layers)
            stored = stored + [list(pair) for pair in zip(depths, checksums, strict=True)]
        new = _State(layer_sizes=sizes, completed=completed, runs=runs, stored=stored)
        if self._in_bits:
            new["layout"] = old["layout"] if "layout" in old else self._written_layout(position[-1])
        # Another host may be one commit behind when they all die.
        self._write_manifest([new, old] if self._in_lockstep else [new])

        self._committed = time.perf_counter()
        seconds = self._committed - started
        self.commits, self.seconds = self.commits + 1, self.seconds + seconds
        if size >= _TIMED_BYTES:
            self._seconds_per_byte = seconds / size
        else:
            self._fixed_seconds = min(seconds, 2 * self._fixed_seconds)
        _logger.info("Committed layer %d to %s in %.3g s", depth, self._folder, seconds)

    def _position(self) -> Sequence[Span[LayerKeys]]:
        position = self._driver.method.position
        return position[-1:] if self._recorder.reason == "completed" else position

    @property
    def _in_bits(self) -> bool:
        return self._driver.method.name == "bitmap"

    def _depths_to_store(self, newest: int) -> list[int]:
        """The newest layer is among the runs, so it is stored by the next commit."""
        first = max(0, len(self._state["layer_sizes"]) - 1)
        return [depth for depth in range(first, newest) if depth in self._recorder.stored]

    def _committed_run(self, run: Span[LayerKeys]) -> list[int] | None:
        if ("layout" in self._state) != self._in_bits:
            return None
        span = [run.first_depth, run.last_depth]
        return next((entry for entry in self._state["runs"] if entry[:2] == span), None)

    def _bytes_to_write(self) -> int:
        sizes, key_bytes = self._recorder.sizes, 4 * self._words
        runs = [run.keys for run in self._position() if not self._committed_run(run)]
        stored = key_bytes * sum(sizes[each] for each in self._depths_to_store(len(sizes) - 1))
        if self._in_bits:
            from cayley_pallas.search.checkpoint_bits import bytes_of

            return stored + sum(bytes_of(cast("BitLayer", bits)) for bits in runs)
        return stored + key_bytes * sum(keys.count for keys in runs)

    def _estimate(self) -> float:
        return self._fixed_seconds + self._seconds_per_byte * self._bytes_to_write()

    def _blocks(self, keys: LayerKeys) -> Iterator[Any]:
        return keys.chunks(files.block_size(self._words))

    def _written(self, run: Span[LayerKeys]) -> list[int]:
        if entry := self._committed_run(run):
            return entry
        path = self._folder / files.run_name(run.first_depth, run.last_depth, self._in_bits)
        if self._in_bits:
            from cayley_pallas.search.checkpoint_bits import write_bits

            checksum = write_bits(path, cast("BitLayer", run.keys))
        else:
            checksum = files.write_run(path, self._blocks(run.keys))
        return [run.first_depth, run.last_depth, run.keys.count, checksum]

    def _written_layout(self, run: Span[LayerKeys]) -> int:
        from cayley_pallas.search.checkpoint_bits import write_layout

        return write_layout(self._folder, cast("BitLayer", run.keys).reader.layout)

    def _write_manifest(self, states: list[_State]) -> None:
        contents = {**self._search, "title": self._driver.space.graph.title, "states": states}
        undecided = {"undecided": True} if self._driver.may_switch else {}
        files.write_manifest(self._folder, contents | undecided)
        self._state = states[0]
        self._remove_all_but(states)

    def _remove_all_but(self, states: list[_State]) -> None:
        names = {files.LAYOUT for state in states if "layout" in state}
        for state in states:
            names |= {files.run_name(a, b, "layout" in state) for a, b, *_ in state["runs"]}
        files.remove_all_but(self._folder, names)

    def _checked(self, contents: dict[str, Any]) -> list[_State]:
        title = f" ({contents['title']:.80})" if contents["title"] else ""
        differences = {
            "graph": f"belongs to another graph{title}",
            "key_format": "was written by a version of cayley-pallas with another key format",
            "starts": "belongs to a search of this graph from other start states",
        }
        for name, difference in differences.items():
            if contents[name] != self._search[name]:
                raise CheckpointError(
                    f"the checkpoint in {self._folder} {difference}; use another folder"
                )
        if "rejected" in contents:
            raise CheckpointError(
                f"the checkpoint in {self._folder} is marked as unusable "
                f"({contents['rejected']['reason']:.300}); use another folder"
            )
        return contents["states"]

    def _agreed(self, states: list[_State]) -> _State:
        """The newest state that every host has."""
        if not self._in_lockstep:
            return states[0]
        from cayley_pallas.runtime.mesh import least_of_hosts

        devices = self._driver.resources.devices or ()
        least = least_of_hosts(devices, _generation(states[0]))
        agreed = [state for state in states if _generation(state) == least]
        if not least_of_hosts(devices, len(agreed)):
            raise CheckpointError(
                f"the hosts' checkpoints in {self._folder.parent} are at different layers; "
                "copy one host's folder to the names of all the others"
            )
        return agreed[0]

    def _load(self, may_switch: bool) -> None:
        recorder, spiller, sizes = self._recorder, self._driver.spiller, self._state["layer_sizes"]
        file = SpillFile()

        def read(name: str, offset: int, count: int, checksum: int) -> KeySet:
            blocks = files.read_keys(self._folder / name, offset, self._words, count, checksum)
            return spiller.collect(blocks, file)

        runs, completed = self._state["runs"], self._state["completed"]
        if runs[-1][:3] != [len(sizes) - 1, len(sizes) - 1, sizes[-1]]:
            raise ValueError("the last run is not the newest layer")
        stored, offset = {}, 0
        for depth, checksum in self._state["stored"]:
            stored[depth] = read(files.STORED, offset, sizes[depth], checksum)
            offset += 4 * self._words * sizes[depth]

        for depth, size in enumerate(sizes[:-1]):
            if recorder.wants(size):
                if depth not in stored:
                    raise CheckpointError(
                        f"the checkpoint in {self._folder} did not keep layer {depth}; resume "
                        f"with max_layer_size_to_store below {size:,}, or use another folder"
                    )
                recorder.stored[depth] = spiller.keep(stored.pop(depth))
            recorder.record_size(size)
            recorder.decide()
            if recorder.reason:
                break
        if "layout" in self._state and recorder.reason:
            pass  # The earlier layers hold the answer, so the ball is not needed.
        elif "layout" in self._state:
            from cayley_pallas.search.checkpoint_bits import read_bits, read_plan

            plan = read_plan(self._folder, self._state["layout"], self._driver.context)
            *ball, newest = (
                read_bits(self._folder / files.run_name(first, last, True), plan.layout, checksum)
                for first, last, _, checksum in runs
            )
            completed |= sum(sizes) == plan.layout.states
            self._driver.resume_bitmap(plan, chain(*ball), newest, sizes, completed)
        else:
            position = [
                Span(read(files.run_name(first, last), 0, count, checksum), first, last)
                for first, last, count, checksum in runs
            ]
            self._driver.resume_sorted(position, sizes, completed, may_switch)
        self.resumed_at = len(sizes) - 1
        _logger.info("Resuming from layer %d in %s", self.resumed_at, self._folder)
