"""The web oracle's server, without a browser."""

import base64
import csv
import http.client
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

import prefrl

SMALL = "bsad:batch_size=4"


def request(sitting, path="", body=None, headers=None):
    address = urlsplit(sitting.address)
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    try:
        connection.request(
            "GET" if body is None else "POST",
            path if path.startswith("/") else address.path + path,
            None if body is None else json.dumps(body),
            {"Content-Type": "application/json", **(headers or {})},
        )
        response = connection.getresponse()
        response.text = response.read().decode()
        return response
    finally:
        connection.close()


def test_only_its_own_address_with_the_secret_is_served(served, stored):
    sitting, key = served(SMALL), {"version": 0, "key": "1"}
    port = urlsplit(sitting.address).port
    listeners = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in listeners if address.port == port] == ["127.0.0.1"]

    for path in "/", "/wrong/", "/wrong/page", "/static/page.js", "/%C3%A9/":
        assert request(sitting, path).status == 403
    assert request(sitting, "/wrong/key", key).status == 403
    for headers in (
        {"Host": f"other.example:{port}"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Dest": "iframe", "Sec-Fetch-Site": "cross-site"},
    ):
        assert request(sitting, headers=headers).status == 403
        assert request(sitting, "key", key, headers).status == 403
    assert request(sitting, "key", key, {"Content-Type": "text/plain"}).status == 415
    for body in [], {"key": "1"}, {"version": "0", "key": "1"}, {"version": 0, "key": "x"}:
        assert request(sitting, "key", body).status == 400
    assert stored() == []

    page = request(sitting, headers={"Host": f"localhost:{port}"})
    assert page.status == 200
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_of_many_presses_on_one_page_exactly_one_counts(served, stored):
    sitting = served(SMALL)
    with ThreadPoolExecutor(8) as pool:
        bodies = [{"version": 0, "key": "t"}] * 8
        replies = list(pool.map(lambda body: request(sitting, "key", body), bodies))
    assert sorted(reply.status for reply in replies) == [200] + [409] * 7
    assert all("Question 2 " in json.loads(reply.text)["html"] for reply in replies)
    assert request(sitting, "key", {"version": 0, "key": "u"}).status == 409
    assert stored() == ["tie"]


def test_an_answer_that_cannot_be_saved_is_not_acknowledged(served, stored, monkeypatch):
    def full(*_):
        raise prefrl.PrefrlError("The disk is full.")

    sitting = served(SMALL)
    monkeypatch.setattr("prefrl.storage.journal.Journal.answer", full)
    page = json.loads(request(sitting, "key", {"version": 0, "key": "1"}).text)
    assert page["said"] == ""
    assert "The disk is full." in page["html"]
    assert str(sitting.outcome.exception(timeout=60)) == "The disk is full."


def test_the_last_screen_stays_until_done_and_resume_shows_it_again(served):
    sitting = served(SMALL, queries=1)
    assert "Your policy" in request(sitting, "key", {"version": 0, "key": "1"}).text
    assert "Your policy" in request(sitting).text  # a reload
    assert not sitting.outcome.done()
    assert json.loads(request(sitting, "key", {"version": 1, "key": "q"}).text)["last"]
    assert sitting.outcome.result(timeout=60).stop == "queries"
    with pytest.raises(ConnectionError):
        request(sitting)

    again = served()
    assert "Your policy" in request(again).text
    assert "Question 1 " in request(again, "key", {"version": 0, "key": "u"}).text


def test_types_do_not_come_from_the_system(served, monkeypatch):
    monkeypatch.setattr("mimetypes.guess_type", lambda *_, **__: ("text/plain", None))
    sitting = served(SMALL)
    for name, kind in ("page.js", "javascript"), ("player.js", "javascript"), ("page.css", "css"):
        assert request(sitting, f"static/{name}").headers.get_content_type() == f"text/{kind}"
    assert request(sitting, "static/desk.py").status == 404


def test_each_answer_keeps_its_rater_and_a_bad_name_is_refused(served, raters):
    sitting = served(SMALL, rater="Ann")
    for name in "x" * 61, "a\x1b[2J", 7:
        assert request(sitting, "key", {"version": 0, "key": "1", "rater": name}).status == 400
    for version, who in enumerate([{}, {"rater": " Bo  Li "}, {"rater": ""}]):
        assert request(sitting, "key", {"version": version, "key": "1", **who}).status == 200
    assert raters() == ["Ann", "Bo Li", None]


def test_skips_are_no_answers_and_the_download_has_only_decisions(served):
    sitting = served(SMALL, queries=2)
    request(sitting, "key", {"version": 0, "key": "s"})
    html = json.loads(request(sitting, "key", {"version": 1, "key": "s"}).text)["html"]
    assert "0 answers" in html
    assert "on 2 answers" not in html

    content = base64.b64decode(re.search(r'"policy.csv" data-content="(.*?)"', html)[1])
    Path("policy.csv").write_bytes(content)
    rows = list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
    assert [row["step"] for row in rows] == ["1", "1", "2", "2", "2"]
    assert "Waking up" not in {row["state"] for row in rows}


def test_an_empty_table_says_so(served, cli):
    sitting = served(SMALL)
    page = request(sitting, "key", {"version": 0, "key": "q"}).text
    assert "The table of the answers is empty" in page
    assert "answers.csv" not in page
    sitting.outcome.result(timeout=60)
    for flags in (), ("--json",):
        outcome = cli("export", "study.db", "--what", "answers", *flags)
        assert (outcome.status, outcome.out) == (0, "")
        assert "is empty" in outcome.err


def test_a_port_in_use_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(prefrl.InputError, match=f"Cannot listen on port {port}"):
            prefrl.compose(SMALL, f"web:port={port}", "commute", out="study.db")
