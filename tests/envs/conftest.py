import pytest

import prefrl
from prefrl.experiments.posing import build_environment, pose
from prefrl.experiments.valuation import Valuation
from prefrl_envs import File


@pytest.fixture
def optimum():
    def solve(env, horizon=None, discount=None):
        problem, _ = pose(build_environment(env), None, horizon, discount)
        return Valuation.of(problem).optimal_value

    return solve


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def write(content, name="problem.csv"):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def load(write):
    return lambda content, **options: File(write(content), **options).build()


@pytest.fixture
def acting():
    """The policy of a run that recommends `table`."""

    def policy(env, table):
        def learner(world):
            world.recommend(table)

        return prefrl.compose(learner, env=env, horizon=len(table)).policy

    return policy
