"""What defines a run."""

import json
from collections.abc import Iterable

import attrs

SPECS = "learner", "oracle", "env", "reward"


def as_texts(texts: Iterable[str]) -> tuple[str, ...]:
    """JSON gives a list."""
    return tuple(texts)


@attrs.frozen
class Settings:
    """What defines a run, apart from its seed. Components are specs with every default."""

    learner: str
    oracle: str
    env: str
    reward: str | None
    horizon: int
    discount: float | None
    max_episodes: int | None
    max_queries: int | None
    max_steps: int | None = None
    earlier: str | None = None  # a hash of the earlier answers
    require: tuple[str, ...] = attrs.field(default=(), converter=as_texts)

    def to_json(self) -> str:
        """Without what is optional and absent, so that such a setting changes no identity."""
        fields = attrs.asdict(self, filter=lambda field, value: value != field.default)
        return json.dumps(fields, separators=(",", ":"))
