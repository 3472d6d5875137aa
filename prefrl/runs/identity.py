"""What makes two runs the same mix, also across releases.

A key is a hash of the specs with every default filled in, so a changed default is noticed. A
parameter that was added since, and is at its default, is left out again before keys are compared.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import platform
import re
from typing import Any, TypeAlias

import attrs

from prefrl.base.warnings import warn
from prefrl.models.settings import SPECS, Settings
from prefrl.registry.describing import describe, name_of, parameters
from prefrl.registry.fingerprints import fingerprint, source_hash
from prefrl.registry.loading import default_registry
from prefrl.runs.composition import Composition
from prefrl.runs.evaluator import Evaluator
from prefrl.storage.store import Store

Spelling: TypeAlias = tuple[frozenset[str], ...]  # for each spec, the parameters that it names


def spelling(settings: Settings) -> Spelling:
    """The parameters that existed when these settings were written."""
    specs = (getattr(settings, name) or "" for name in SPECS)
    return tuple(frozenset(re.findall(r"([\w-]+)=", spec)) for spec in specs)


@functools.lru_cache(maxsize=1)
def _spellings(stored: frozenset[Settings]) -> set[Spelling]:
    return set(map(spelling, stored))


def find(store: Store, composition: Composition) -> int | None:
    """The mix's number in a study, also if it was stored before a part gained a parameter."""
    today = spelling(composition.settings)
    stored = _spellings(store.settings)
    earlier = (s for s in stored if s != today and all(map(frozenset.issubset, s, today)))
    for like in (None, *sorted(earlier, key=lambda s: [sorted(names) for names in s])):
        if (number := store.find(key(composition, like))) is not None:
            return number
    return None


def register(store: Store, composition: Composition) -> int:
    """The mix's number in a study, to which it is added if it is new. A changed table is new."""
    if (known := find(store, composition)) is not None:
        return known
    problem = composition.problem
    made_by = versions() | {"sources": sources(composition)}
    least = Evaluator.of(problem).least_value
    return store.add(key(composition), composition.settings, problem, made_by, least)


def warn_of_edits(store: Store, configuration: int, composition: Composition) -> None:
    """Say if the mix's stored runs came from other code than today's."""
    then = store.versions(configuration).get("sources", {})
    for name, digest in sources(composition).items():
        if then.get(name, digest) != digest:
            warn(
                f"The code of {name!r} has changed since its runs in {store.name} were made. "
                "They would mix with new ones. To run them again, name a new file."
            )


def spelt(composition: Composition, like: Spelling) -> Settings:
    """The composition's settings as they would have been written then."""
    specs: dict[str, Any] = {}
    for name, spoken in zip(SPECS, like, strict=True):
        part = composition.parts.get(name)
        if part is not None and describe(part) == getattr(composition.settings, name):
            specs[name] = describe(part, spoken)
    return attrs.evolve(composition.settings, **specs)


def key(composition: Composition, like: Spelling | None = None) -> str:
    """The mix's key, as it is written today or as it would have been then."""
    settings = composition.settings if like is None else spelt(composition, like)
    learner, oracle, _, reward = like or [None] * len(SPECS)
    mdp, parts = composition.problem.mdp, composition.parts
    contents = (
        fingerprint(composition.learner, learner),
        fingerprint(composition.oracle, oracle),
        fingerprint(parts.get("reward"), reward),
        composition.black_box,
        composition.baseline._digest() if composition.baseline else "",
    )
    text = f"{settings.to_json()}{mdp and mdp.digest}{''.join(contents)}"
    return hashlib.sha256(text.encode()).hexdigest()


def sources(composition: Composition) -> dict[str, str]:
    """A hash of the code behind each part. A table speaks for itself."""
    parts = dict(composition.parts) | ({"env": None} if composition.problem.mdp else {})
    every = [part for part in parts.values() if part is not None]
    every += [v for v, _ in parameters(composition.learner).values() if hasattr(v, "learn")]
    hashes = {name_of(part): source_hash(part) for part in every}
    return {name: digest for name, digest in hashes.items() if digest}


@functools.cache
def versions() -> dict[str, str]:
    """Of what can change a result."""
    found = {"python": platform.python_version()}
    plugins = sorted({entry.package for entry in default_registry().entries})
    for package in "numpy", "numba", "scipy", "gymnasium", *plugins:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
