import re
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import prefrl
from prefrl import InputError
from prefrl_envs import LogFile, Minari

HEADER = "episode,state,action,next_state,reward,terminated,cost,wear\n"
ROWS = [
    "mon,new,run,new,1,0,10,0\n",
    "mon,new,run,worn,1,0,20,0\n",
    "mon,worn,run,broken,-5,1,90,3\n",
    "tue,new,run,new,3,0,14,0\n",
    "tue,new,run,worn,1,0,20,0\n",
    "wed,worn,fix,new,0,0,50,3\n",
]
LOG = HEADER + "".join(ROWS)
MEANING = {"outcomes": ["cost:-"], "attributes": ["wear"]}


@pytest.fixture
def logged(write):
    return lambda content, **options: LogFile(write(content), **options).build()


def chances(mdp, state, action):
    names = mdp.labels
    row = mdp.row(names.states.index(state), names.actions.index(action))
    return dict(zip(map(names.state, mdp.next_states[row]), mdp.probabilities[row], strict=True))


def test_the_table_has_frequencies_and_means_and_the_log_what_happened(logged, caplog):
    mdp = logged(LOG, **MEANING)
    assert chances(mdp, "new", "run") == {"new": 0.5, "worn": 0.5}
    assert (mdp.rewards[:2].tolist(), mdp.outcomes[:2, 0].tolist()) == ([2, 1], [12, 20])
    assert (mdp.horizon, mdp.start.tolist()) == (3, [2 / 3, 1 / 3, 0])
    assert mdp.allowed.tolist() == [[True, False], [True, True], [False, False]]
    assert (mdp.labels.signs, mdp.labels.attributes["wear"][:2]) == ((-1,), (0, 3))
    tuesday = mdp.log.episode(1, 3)
    assert (tuesday.outcomes.ravel().tolist(), tuesday.truncated) == ([14, 20], True)
    assert mdp.log.terminated.tolist() == [True, False, False]
    assert not caplog.text


def test_the_same_steps_give_the_same_problem_however_they_are_kept(logged):
    mixed = HEADER + "".join(ROWS[at] for at in (0, 3, 1, 5, 4, 2))
    clock = "step," + HEADER + "".join(f"{at},{ROWS[at]}" for at in (1, 0, 2, 4, 3, 5))
    final_states = """episode,state,action,reward,terminated,cost,wear
        mon,new,run,1,,10,0\nmon,new,run,1,,20\nmon,worn,run,-5,,90,3\nmon,broken,,,1
        tue,new,run,3,,14\ntue,new,run,1,,20\ntue,worn\nwed,worn,fix,0,,50\nwed,new"""
    digests = {logged(text, **MEANING).digest for text in (LOG, mixed, clock, final_states)}
    assert len(digests) == 1


def test_a_step_with_no_recorded_next_state_counts_for_totals_but_not_for_chances(logged):
    mdp = logged("episode,state,action,reward\n1,a,go,1\n1,b,go,2\n1,a,go,3\n")
    assert chances(mdp, "a", "go") == {"b": 1}
    assert (mdp.horizon, mdp.log.episode(0, 3).rewards.sum()) == (3, 6)
    assert not mdp.ends.any()


def test_without_a_column_an_episode_ends_where_none_goes_on(logged, caplog):
    mdp = logged("episode,state,action\n1,a,go\n1,a,go\n1,a,quit\n2,a,quit\n3,a,go\n")
    assert mdp.log.terminated.tolist() == [True, True, False]
    assert (chances(mdp, "a", "go"), chances(mdp, "a", "quit")) == ({"a": 1}, {"(end)": 1})
    assert "1 of its 3 episodes stop early" in caplog.text


def test_an_ending_that_is_left_to_chance_keeps_its_frequency(logged, optimum):
    rows = "".join(f"{e},0,0,0,1,{int(e == t)}\n" for e in range(3) for t in range(e + 1))
    mdp = logged(f"episode,state,action,next_state,reward,terminated\n{rows}")
    assert optimum(mdp, discount=1.0) == pytest.approx(2)  # three endings in six steps


def test_a_long_log_of_random_play_recovers_its_problem(logged, optimum):
    true, rng = (
        prefrl.create("environment", "random:states=4,actions=2").build(),
        np.random.default_rng(0),
    )
    rows = ["episode,state,action,reward"]
    for episode in range(400):
        state = 0
        for action in rng.integers(2, size=10):
            row = true.row(state, action)
            rows.append(f"{episode},{state},{action},{true.rewards[row.start]}")
            state = rng.choice(true.next_states[row], p=true.probabilities[row])
    assert optimum(logged("\n".join(rows))) == pytest.approx(optimum(true), rel=0.01)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            LOG.replace("mon,worn", "mon,new"),
            "line 3: the next_state is 'worn', .* line 4 in 'new'",
        ),
        (LOG.replace("wed", "mon"), "line 4: the episode is terminated, but it goes on at line 7"),
        (LOG.replace("tue,new,run,new", "tue,new,,new"), "line 5: the action is missing"),
        (LOG.replace("wed", ""), "line 7: the episode is missing"),
        (LOG.replace("episode", "episod"), "no column episode. Is 'episod' meant"),
        (HEADER, "no steps"),
        ("episode,step,state,action\n1,0,a,b\n1,0,a,b\n", "line 3: step 0 follows step 0"),
        ("episode,step,state,action\n" + "".join(f"1,{t},a,b\n" for t in (0, 1, 2, 4)), "step 4"),
    ],
)
def test_faults_are_named_by_line(logged, content, message):
    with pytest.raises(InputError, match=message):
        logged(content)


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("".join(f"{e},a,go,a,0\n{e},a,go,a,1\n" for e in range(10)), "looks like a time limit"),
        ("1,a,go,a,0\n1,a,go,b,0\n", "No action is recorded in the state 'b'"),
        ("1,a,wait,a,0\n1,a,wait,a,0\n1,a,wiat,a,0\n", "line 4: .* typo of 'wait'"),
        ("1,a,go,a,0\n1,a,go,a,0\n1,a,ＧＯ,a,0\n", "line 4: .* typo of 'go'"),
    ],
)
def test_what_is_probably_not_meant_draws_a_warning(logged, caplog, rows, warning):
    logged(f"episode,state,action,next_state,terminated\n{rows}")
    (record,) = caplog.records
    assert re.search(warning, record.getMessage())


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Records random play as a Minari data set, and returns the steps."""
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def stacked(items):
        if isinstance(items[0], dict):
            return {key: stacked([item[key] for item in items]) for key in items[0]}
        return np.array(items)

    def record(env, episodes=5):  # Minari's own DataCollector would take JAX
        buffers, steps = [], []
        env.action_space.seed(0)
        for seed in range(episodes):
            (first, info), played = env.reset(seed=seed), []
            while not (played and any(played[-1][4:6])):
                action = env.action_space.sample()
                played.append((played[-1][2] if played else first, action, *env.step(action)))
            _, actions, seen, *facts, infos = zip(*played, strict=True)
            columns = (first, *seen), actions, *facts, (info, *infos)
            names = "observations", "actions", "rewards", "terminations", "truncations", "infos"
            parts = dict(zip(names, map(stacked, columns), strict=True))
            buffers.append(minari.data_collector.EpisodeBuffer(**parts))
            steps += played
        minari.create_dataset_from_buffers("test/play-v0", buffers, env)
        return steps

    return record


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_data_set_is_a_log_with_its_environments_names(record):
    steps = record(gymnasium.make("FrozenLake-v1", max_episode_steps=6))
    mdp = prefrl.create("environment", "minari:test/play-v0,outcomes=[prob]").build()
    log, (state, action, arrival, reward, ended, _, info) = mdp.log, zip(*steps, strict=True)
    assert np.array_equal([log.states, log.actions, log.next_states], [state, action, arrival])
    assert (log.rewards.tolist(), log.terminated.sum()) == (list(reward), sum(ended))
    assert log.outcomes.ravel().tolist() == [each["prob"] for each in info]
    assert (mdp.horizon, mdp.labels.state(0), mdp.start[0]) == (6, "start (0, 0)", 1)
    with pytest.raises(InputError, match=r"under 'cost'. It has prob"):
        Minari("test/play-v0", ["cost"]).build()
    with pytest.raises(InputError, match="which has test/play-v0"):
        Minari("test/other-v0").build()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minari_numbers_a_dict_as_a_policy_reads_it(record):
    space = spaces.Dict(row=spaces.Discrete(4, start=1), column=spaces.Discrete(4))
    env = gymnasium.wrappers.TransformObservation(
        gymnasium.make("FrozenLake-v1"), lambda s: {"row": s // 4 + 1, "column": s % 4}, space
    )
    steps = record(env, episodes=2)
    mdp = Minari("test/play-v0").build()
    names = ["column {column}, row {row}".format(**step[0]) for step in steps]
    assert list(map(mdp.labels.state, mdp.log.states)) == names


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_random_lake_has_the_holes_of_its_data(record):
    env = gymnasium.make("FrozenLake-v1", map_name=None)
    steps = record(env, episodes=9)
    cells = "".join(Minari("test/play-v0").build().labels.grid.rows)
    true = env.unwrapped.desc.tobytes().decode()
    assert all(cells[step[2]] == true[step[2]] for step in steps)
    assert all(true[at] == "H" for at, cell in enumerate(cells) if cell == "H")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_continuous_data_gives_a_policy_for_its_own_environment(record):
    env = gymnasium.make("Pendulum-v1")
    steps = record(env, episodes=4)
    found = prefrl.compose("active", env="minari:test/play-v0", queries=0)
    assert found.baseline["value"] == pytest.approx(np.mean([step[3] for step in steps]))
    assert env.action_space.contains(found.policy(steps[0][0]))
    assert prefrl.evaluate(found.policy, "gym:Pendulum-v1", horizon=3).value < 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minari_names_the_package_that_is_missing(record, monkeypatch, tmp_path):
    record(gymnasium.make("CartPole-v1"), episodes=1)
    (metadata,) = tmp_path.glob("test/play-v0/data/metadata.json")
    monkeypatch.setattr("prefrl_envs.logs.minari_data.find_spec", lambda _: None)
    metadata.write_text(metadata.read_text().replace('"hdf5"', '"arrow"'))
    with pytest.raises(InputError, match="pip install pyarrow"):
        Minari("test/play-v0").build()
    metadata.write_text(metadata.read_text().replace('"action_space"', '"other"'))
    with pytest.raises(InputError, match="would run the code that it names"):
        Minari("test/play-v0").build()
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(InputError, match=r"pip install '.\[minari\]'"):
        Minari("test/play-v0").build()
