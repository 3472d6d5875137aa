"""Against a stand-in for the chat completions API, on the loopback interface."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import prefrl
from prefrl import MDP, Answer, InputError, testing
from prefrl_oracles.llm.replies import verdict_of

KEY = "sk-test-0123456789abcdef"
SHOP = MDP.from_rows([(0, a, 1, 1) for a in range(3)], outcomes={"cost": [5, 3, 8]})


def cheaper(request):
    first, second = map(int, re.findall(r"cost (\d+)", request["messages"][1]["content"]))
    return f"Option 1 costs {first}.\n\n**Verdict: {1 + (second < first)}**"


def completion(text, finish="stop"):
    message = {"role": "assistant", "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "judge",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107},
    }


def failure(status, message="No."):
    return status, {"error": {"message": message, "type": "error", "param": None, "code": None}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.seen = self.path, self.headers["Authorization"]
        self.server.headers = str(self.headers)
        reply = self.server.judge(request)
        status, body = reply if isinstance(reply, tuple) else (200, completion(reply))
        self.send_response(status)
        self.send_header(
            "Content-Type", "text/html" if isinstance(body, str) else "application/json"
        )
        self.send_header("Retry-After", "0.001")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("PREFRL_REPLIES", str(tmp_path / "replies"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.requests, made.judge, made.prompt = [], cheaper, tmp_path / "values.txt"
        made.handle_error = lambda *_: None  # a client that has timed out is gone
        made.prompt.write_text("I like to save money.\n")
        made.url = f"http://127.0.0.1:{made.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", made.url)
        made.spec = f"llm:model=judge,url={made.url},prompt='{made.prompt}'"
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.shutdown()


def three_questions(world):
    sides = [world.sample(np.full((1, 2), action)) for action in range(3)]
    world.recommend(np.zeros((1, 2), dtype=int))
    for first, second in (0, 1), (0, 2), (1, 2), (1, 1):
        if world.running():
            world.ask(sides[first], sides[second])


def run(oracle, seed=0):
    return prefrl.compose(three_questions, oracle, SHOP, seed=seed)


def verdicts(result):
    return [comparison.answer for comparison in result.answers]


RIGHT = [Answer.SECOND, Answer.FIRST, Answer.FIRST, Answer.TIE]


@pytest.mark.slow
def test_it_asks_in_both_orders_and_pays_once(server):
    oracle = prefrl.create("oracle", server.spec)
    result, again = run(oracle), run(oracle, seed=1)
    assert verdicts(result) == verdicts(again) == RIGHT and not result.warnings
    assert result.to_dict()["tokens"] == {
        "prompt": 600,
        "completion": 42,
        "requests": 6,
        "reused": 0,
    }
    assert again.to_dict()["tokens"] == {"prompt": 0, "completion": 0, "requests": 0, "reused": 6}
    assert server.seen == ("/v1/chat/completions", f"Bearer {KEY}")
    assert len({json.dumps(request) for request in server.requests}) == len(server.requests) == 6
    system, user = server.requests[0]["messages"]
    assert system["content"].startswith("I like to save money.") and "cost" not in system["content"]
    assert user["role"] == "user" and result.answers[0].rater == "judge"


def test_another_prompt_model_or_url_is_asked_afresh(server):
    before = prefrl.create("oracle", server.spec)
    run(before)
    run(server.spec.replace("=judge", "=other"))
    run(server.spec.replace("/v1", "/v2"))
    server.prompt.write_text("I like to save a lot of money.")
    run(after := prefrl.create("oracle", server.spec))
    assert len(server.requests) == 4 * 6 and before.fingerprint() != after.fingerprint()


def test_runs_that_want_the_same_reply_at_once_pay_once(server):
    server.judge = lambda request: time.sleep(0.03) or cheaper(request)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, [server.spec] * 3))
    assert [verdicts(result) for result in results] == [RIGHT] * 3 and len(server.requests) == 6


@pytest.mark.parametrize("damage", [b"", b'{"verd', b"\0\xff", b"[]", b'{"verdict": "X"}'])
def test_a_damaged_reply_is_asked_for_again(server, tmp_path, damage):
    run(server.spec)
    next(tmp_path.glob("replies/*/*.json")).write_bytes(damage)
    assert verdicts(run(server.spec)) == RIGHT and len(server.requests) == 7


def test_nothing_is_paid_for_that_cannot_be_stored(server, tmp_path):
    (tmp_path / "replies").write_text("a file")
    assert "PREFRL_REPLIES" in run(server.spec).warnings[0] and not server.requests


@pytest.mark.parametrize(("reply", "side"), [("1", "first"), ("Option 2.", "second")])
def test_a_model_that_always_picks_one_side_is_found_out(server, reply, side):
    server.judge = lambda _: reply
    result = run(server.spec)
    assert verdicts(result) == [Answer.TIE] * 4
    assert f"always picked the {side} side" in result.warnings[0]
    assert result.findings["one_sided"]


def test_so_is_one_that_wavers_between_the_first_side_and_a_tie(server):
    server.judge = lambda _: ["1", "tie"][len(server.requests) % 2]
    assert "always picked the first side" in run(server.spec).warnings[0]


def test_a_rare_contradiction_is_a_tie_and_a_note(server):
    server.judge = lambda request: "1" if len(server.requests) <= 2 else cheaper(request)
    result = run(server.spec)
    assert verdicts(result) == [Answer.TIE, *RIGHT[1:]] and not result.warnings
    assert "contradicted itself on 1 of 3" in result.notes[-1]


@pytest.mark.parametrize("trouble", [failure(429), failure(503), "Both have merits.", None])
def test_passing_trouble_is_retried(server, trouble):
    server.judge = lambda request: trouble if len(server.requests) <= 2 else cheaper(request)
    assert verdicts(run(server.spec)) == RIGHT and len(server.requests) == 8
    assert ("response_format" in server.requests[1]) == (not isinstance(trouble, tuple))


@pytest.mark.parametrize(
    ("trouble", "tries", "words"),
    [
        (failure(429, f"{KEY} is over its quota"), 3, "'[key] is over its quota'"),
        (failure(401, f"Incorrect API key: {KEY[:12]}***"), 1, "Check the key"),
        (failure(404, "x" * 190 + KEY), 1, "refused the request (status 404"),
        (f"I was sent {KEY} \x1b[2J", 3, "no verdict in 3 replies"),
        ((200, completion("1", "length")), 3, "raise max_tokens"),
        ((200, "<html>"), 1, "no chat completion"),
        ((200, {"choices": []}), 1, "no chat completion"),
    ],
)
def test_lasting_trouble_pauses_with_nothing_lost_and_no_key_shown(server, trouble, tries, words):
    server.judge = lambda request: trouble if len(server.requests) > 3 else cheaper(request)
    result = run(f"{server.spec},retries=2")
    assert (result.stop, result.queries, len(server.requests)) == ("paused", 1, 3 + tries)
    [warning] = result.warnings
    assert words in warning and KEY[:8] not in warning and warning.isprintable()
    server.judge = cheaper
    result = run(server.spec)
    assert verdicts(result) == RIGHT and result.findings["tokens"]["requests"] == 3


def test_a_time_out_pauses(server):
    server.judge = lambda _: time.sleep(0.3)
    assert "no reply within 0.05 s" in run(f"{server.spec},timeout=0.05,retries=0").warnings[0]


def test_it_conforms_on_the_checks_own_questions(server, monkeypatch):
    monkeypatch.setattr("prefrl.checks.oracles.PAIRS", 8)

    def alphabetical(request):
        _, first, second = re.split(r"Option \d:", request["messages"][1]["content"])
        return str(1 + (second.strip() < first.strip()))

    server.judge = alphabetical
    assert [check() for check in testing.checks(server.spec)][-1].endswith("no clear bias")


@pytest.mark.slow
def test_a_paused_sweep_goes_on_and_stores_no_key(server, cli, tmp_path):
    (tmp_path / "sweep.toml").write_text(
        "learners = ['pr-lsvi']\nenvs = ['commute']\nqueries = 3\nseeds = 2\n"
        f"oracles = [{json.dumps(server.spec)}]"
    )
    command = "sweep", tmp_path / "sweep.toml", "--out", tmp_path / "study.db", "--jobs", 1
    server.judge = lambda _: f"{KEY}\ntie" if len(server.requests) <= 2 else failure(429, KEY)
    paused = cli(*command)
    server.judge, paid = lambda _: f"{KEY}\ntie", server.requests[:2]
    assert cli(*command).status == 0
    assert [line["queries"] for line in cli("export", tmp_path / "study.db", "--json").lines] == [
        3,
        3,
    ]
    assert [server.requests.count(request) for request in paid] == [1, 1]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY not in paused.out + paused.err and KEY.encode() not in stored


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (" 1\n", Answer.FIRST),
        ("Option 1 is slow.\nFinal answer: Option 2.", Answer.SECOND),
        ('```json\n{\n "verdict": "tie"\n}\n```', Answer.TIE),
        ("Option 2 went better.", Answer.SECOND),
        ("<think>1 or 2?</think>2", Answer.SECOND),
        ("Option 1 is worse.", None),
        ("1 or 2", None),
        ("1.2", None),
        ("1?", None),
        ("", None),
    ],
)
def test_a_verdict_is_read_but_never_guessed(text, verdict):
    assert verdict_of(text) == verdict


def test_what_cannot_work_is_refused_before_any_request(server, monkeypatch):
    for url in server.url.replace("//", f"//me:{KEY}@"), f"'{server.url}?key={KEY}'", "localhost":
        with pytest.raises(InputError, match="plain address") as caught:
            run(server.spec.replace(server.url, url))
        assert KEY not in str(caught.value)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a\nb")
    with pytest.raises(InputError, match="no key has"):
        run(server.spec)
    for content in b" \n", b"PK\3\4\0", "café".encode("utf-16"):
        server.prompt.write_bytes(content)
        with pytest.raises(InputError, match="must say what you value"):
            run(server.spec)
    assert not server.requests


def test_an_ambient_key_goes_only_to_its_own_endpoint(server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    for name in "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY":
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient")
    assert verdicts(run(server.spec)) == RIGHT
    assert KEY not in server.headers and "ambient" not in server.headers

    monkeypatch.setenv("ITS_KEY", "its-own")
    run(server.spec.replace("=judge", "=other") + ",key_variable=ITS_KEY")
    assert server.seen[1] == "Bearer its-own" and "ambient" not in server.headers


def test_a_gateway_s_key_does_not_go_to_openai(server):
    assert prefrl.create("oracle", f"llm:model=m,prompt='{server.prompt}'").url == server.url
    named = prefrl.create("oracle", server.spec.replace(server.url, "https://api.openai.com/v1"))
    with pytest.raises(InputError, match="key_variable"):
        named.validate(None)  # which sends nothing


@pytest.mark.parametrize(
    "reply",
    [
        completion("1", "content_filter"),
        completion("Option 1 ✅\nOption 2 ❌"),
        completion("Verdict: 2\n[1]"),
    ],
)
def test_a_doubtful_reply_is_no_verdict(server, reply, tmp_path):
    server.judge = lambda request: (200, reply)
    result = run(server.spec + ",retries=0")
    assert result.stop == "paused" and not result.answers
    assert not any(file.stat().st_size for file in tmp_path.glob("replies/*/*.json"))


def test_a_stored_verdict_that_its_words_do_not_give_is_asked_again(server, tmp_path):
    run(server.spec)
    for file in tmp_path.glob("replies/*/*.json"):
        file.write_text(json.dumps({"verdict": "FIRST", "text": "Verdict: 2\n[1]"}))
    assert verdicts(run(server.spec)) == RIGHT


@pytest.mark.slow
def test_a_request_has_a_bounded_size(server):
    def wanders(world):
        policies = [world.rng.integers(6, size=(200, 500)) for _ in range(2)]
        world.ask(*(world.sample(policy, 64) for policy in policies))

    server.judge = lambda request: "tie"
    prefrl.compose(wanders, server.spec, "gym:Taxi-v4")
    question = server.requests[0]["messages"][1]["content"]
    assert len(question) < 13_000 and question.count("64 episodes") == 2


REFUSAL = completion(None)
REFUSAL["choices"][0]["message"]["refusal"] = "I cannot judge that."


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, {"error": {"message": "The provider is down."}}), "The provider is down"),
        ((200, REFUSAL), "I cannot judge that"),
        ((429, {"error": {"message": "No.", "code": "insufficient_quota"}}), "no quota left"),
    ],
)
def test_a_pause_gives_the_real_cause(server, reply, cause):
    server.judge = lambda request: reply
    assert cause in run(server.spec + ",retries=0").warnings[0]


@pytest.mark.parametrize("known", ["max_tokens", "max_completion_tokens"])
def test_a_server_that_knows_one_name_of_the_limit_gets_it(server, known):
    (other,) = {"max_tokens", "max_completion_tokens"} - {known}
    refusal = failure(400, f"Unsupported parameter: {other}. Use {known}.")
    server.judge = lambda request: refusal if other in request else cheaper(request)
    assert verdicts(run(server.spec + ",max_tokens=77")) == RIGHT
    assert all(request[known] == 77 for request in server.requests)
