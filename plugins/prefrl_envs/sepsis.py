"""The ICU-Sepsis benchmark."""

import importlib.util
from pathlib import Path

import attrs
import numpy as np

from prefrl import MDP, InputError, Labels

PATIENT_STATES = 713  # then come death, survival, and an end state that no episode reaches
DOSES = 5


@attrs.frozen
class IcuSepsis:
    """Sepsis treatment estimated from patient records. A benchmark, and no medical advice.

    ICU-Sepsis-v2 (Choudhary, Gupta and Thomas 2024): 716 states and 25 actions. Survival pays 1,
    so a value is the chance of surviving within the horizon. It needs the extra `icu-sepsis`.
    """

    def build(self) -> MDP:
        with np.load(_dynamics_file()) as arrays:
            chances = arrays["tx_mat"][:PATIENT_STATES]
            entries = np.nonzero(chances)
            chances = chances[entries]  # frees one dense array before the next is read
            rewards, start = arrays["r_mat"][entries], arrays["d_0"]
        labels = Labels(
            (*range(PATIENT_STATES), "death", "survival", "end"),
            (f"fluids {f}, vasopressors {v}" for f, v in np.ndindex(DOSES, DOSES)),
        )
        state, action, arrival = entries
        return MDP.from_columns(
            state, action, arrival, chances, rewards, start=start, horizon=50, labels=labels
        )


def _dynamics_file() -> Path:
    """Found without importing the package, which would load the old Gym and print its notice."""
    spec = importlib.util.find_spec("icu_sepsis")
    path = Path(spec.origin).parent / "envs/assets/dynamics.npz" if spec and spec.origin else None
    if path is None or not path.is_file():
        raise InputError(
            "The environment icu-sepsis needs version 2 of the package icu-sepsis, which is not "
            "installed. Run: pip install 'icu-sepsis>=2,<3'"
        )
    return path
