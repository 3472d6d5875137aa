"""Constants under trial."""

VALUES: dict[str, float] = {}


def T(name: str, default: float) -> float:
    return VALUES.get(name, default)
