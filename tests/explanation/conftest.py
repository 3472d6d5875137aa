"""A learner whose posterior is given, and a reader of the page that it leads to."""

import html
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import prefrl
from prefrl.toolkit import ContinuousFeatures, Features

NUMBER = r"-?\d[\d,]*(?:\.\d+)?"


class Page:
    """The explanation in a folder."""

    def __init__(self, path):
        self.folder, self.source = Path(path).parent, Path(path).read_text(encoding="utf-8")
        self.text = self.words(self.source)
        first = re.findall(r"(?s)<section>(.*?)</section>", self.source)
        self.changes, self.gains, self.doubt = map(self.words, first) if first else [""] * 3

    @staticmethod
    def words(source):
        source = re.sub(r"(?s)<style.*?</style>|</?(?:bdi|b|strong|a)\b.*?>", "", source)
        return " ".join(html.unescape(re.sub(r"(?s)<.*?>", " ", source)).split())

    def numbers(self, pattern, text=None):
        """The figures that stand where the pattern has #."""
        found = re.search(re.escape(pattern).replace(r"\#", f"({NUMBER})"), text or self.text)
        assert found, (pattern, text or self.text)
        return [float(number.replace(",", "")) for number in found.groups()]

    @property
    def rule(self):
        return runpy.run_path(str(self.folder / "rules.py"))["rule"]


@pytest.fixture
def read_page():
    return Page


@pytest.fixture
def explain(tmp_path, monkeypatch):
    """The page of a run whose learner believes `draws` and recommends `policy`."""
    monkeypatch.chdir(tmp_path)

    def run(env, policy, draws, baseline=None, **terms):
        def believer(world):
            if world.continuous:
                features = ContinuousFeatures(world, prefrl.Network().columns([]))
            else:
                features = Features(world, ["outcomes"])
            model = prefrl.RewardModel(features, np.median(draws, axis=0), draws)
            world.believe(lambda: model)
            world.recommend(policy(world) if hasattr(policy, "__code__") else policy)

        believer.offers = ["tabular", "continuous"]
        name = f"study-{len(list(Path().glob('*.db')))}"
        prefrl.Session.start(f"{name}.db", believer, env, baseline=baseline, **terms).ask()
        return Page(prefrl.Study(f"{name}.db").report(name, baseline, env))

    return run
