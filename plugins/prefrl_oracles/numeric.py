"""The oracle that hides nothing."""

from typing import ClassVar

import attrs

from prefrl import Need


@attrs.frozen
class Numeric:
    """Reveals the true step rewards, for learners that take numbers."""

    needs: ClassVar[frozenset[Need]] = frozenset({Need.SCORES})

    def reveals_rewards(self) -> bool:
        return True
