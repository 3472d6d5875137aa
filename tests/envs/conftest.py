import pytest

import prefrl
from prefrl.problems.building import build_environment, build_problem
from prefrl.runs.evaluator import Evaluator
from prefrl_envs import File


@pytest.fixture
def optimum():
    def solve(env, horizon=None, discount=None):
        problem, _ = build_problem(build_environment(env), None, horizon, discount)
        return Evaluator.of(problem).optimal_value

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
