"""Picks the constants of `baselines.toml` from the grids of `tuning.toml`."""

import tempfile
from importlib import resources
from pathlib import Path

import numpy as np

import prefrl
from prefrl.reports.series import load_panels


def main() -> None:
    grids = resources.files("prefrl.reproduce") / "experiments" / "tuning.toml"
    with tempfile.TemporaryDirectory() as folder:
        panels = load_panels(prefrl.sweep(str(grids), Path(folder) / "tuning.db").path)
    for panel in panels:
        print(f"\n{panel.title}: mean value over the logarithmic grid of episodes, and at its end")
        for series in panel.series:
            grid = np.geomspace(1, series.settings.max_episodes or 1, 90)
            values = series.values_at("episodes", grid).mean(axis=0)
            print(f"  {values.mean():.3f}  {values[-1]:.3f}  {series.name}")


if __name__ == "__main__":
    main()
