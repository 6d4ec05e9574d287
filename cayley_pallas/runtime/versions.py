"""Whether JAX, its compilers and its plugins belong together. It reads only their metadata."""

import re
from dataclasses import dataclass
from importlib import metadata

OLDEST_JAX, NEWEST_TESTED_JAX = "0.10.2", "0.12.1"
# A plugin is built for one release of jaxlib, and JAX loads every one that is installed.
_PLUGIN = re.compile(r"jax-(cuda|rocm)\d+-(plugin|pjrt)")


@dataclass(frozen=True)
class Version:
    package: str
    installed: str
    required: str
    supported: bool


def numbers(version: str) -> tuple[int, ...]:
    """The release alone, so that a nightly build is judged as the release that it leads to."""
    from packaging.version import parse

    return parse(version).release


def installed_versions() -> tuple[Version, ...]:
    """JAX first, then libtpu and the GPU plugins if they are installed."""
    jax = metadata.version("jax")
    found = [Version("jax", jax, f">={OLDEST_JAX}", numbers(jax) >= numbers(OLDEST_JAX))]
    # Each release of JAX names the libtpu that it works with.
    pin = re.search(r"libtpu ?==([\d.]*\d)(\.\*)?", " ".join(metadata.requires("jax") or ()))
    names = {(each.name or "").lower().replace("_", "-") for each in metadata.distributions()}
    # Beside libtpu, a libtpu-nightly is an empty package that only points to it.
    for name in [name for name in ("libtpu", "libtpu-nightly") if name in names][:1]:
        found.append(_matching(name, pin[1], pin[2] or "") if pin else _matching(name, None))
    jaxlib = ".".join(map(str, numbers(metadata.version("jaxlib"))[:3]))
    found += [_matching(name, jaxlib, ".*") for name in sorted(names) if _PLUGIN.fullmatch(name)]
    return tuple(found)


def _matching(package: str, release: str | None, suffix: str = "") -> Version:
    installed = metadata.version(package)
    if release is None:
        return Version(package, installed, "unknown", False)
    supported = numbers(installed)[: len(numbers(release))] == numbers(release)
    return Version(package, installed, f"=={release}{suffix}", supported)
