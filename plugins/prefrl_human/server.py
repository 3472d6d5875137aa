"""The local server: one address with a secret in it, for this machine's own browser."""

import contextlib
import json
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import flask
from flask.typing import ResponseReturnValue
from werkzeug.serving import WSGIRequestHandler, make_server

from prefrl import InputError, Session
from prefrl_human import pages
from prefrl_human.dialogue import Key, tidy_name
from prefrl_human.web_session import KEYS, PREPARING, WebSession

HOST = "127.0.0.1"
# Named here, since Python would take them from the Windows registry, which is often wrong.
STATIC = {"page.css": "text/css", "page.js": "text/javascript", "player.js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(study: Session, port: int) -> None:
    """Print the page's address, and take answers from it until the session is over."""
    session, secret = WebSession(study), secrets.token_urlsafe(18)
    with _listening(session, port, secret) as bound:
        herald = threading.Thread(
            target=_announce, args=(session, f"http://{HOST}:{bound}/{secret}/")
        )
        herald.start()
        try:
            session.work()
        finally:
            herald.join()


def _announce(session: WebSession, address: str) -> None:
    """Print the address once there is something to see: a page, or the learner's progress."""
    while session.page.version == PREPARING and session.study.progress is None:
        time.sleep(0.02)
    if session.page.last:
        return
    if question := session.dialogue.question:
        print(question.briefing, file=sys.stderr)
        if question.warning:
            print(f"Warning: {question.warning}", file=sys.stderr)
    print(f"Answer at {address}", file=sys.stderr)
    print("The page stays open until you stop there, or press Ctrl-C.", file=sys.stderr, flush=True)


def application(session: WebSession, port: int, secret: str) -> flask.Flask:
    """The routes, behind their guard."""
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 20_000
    hosts = {name if port == 80 else f"{name}:{port}" for name in (HOST, "localhost")}

    @app.before_request
    def guard() -> ResponseReturnValue | None:
        headers = flask.request.headers
        host, given = headers.get("Host"), flask.request.path.split("/")[1]
        if host not in hosts or headers.get("Origin", f"http://{host}") != f"http://{host}":
            return _refusal(403, "This page answers only to its own address.")
        fetched = headers.get("Sec-Fetch-Dest", "document") != "document"
        if fetched and headers.get("Sec-Fetch-Site") != "same-origin":
            return _refusal(403, "This page answers only to its own address.")
        if not secrets.compare_digest(given.encode(), secret.encode()):
            return _refusal(403, "Open the whole address that the running command printed.")
        return None

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @app.get(f"/{secret}/")
    def index() -> ResponseReturnValue:
        return pages.fill("index.html", page=session.page, rater=session.study.rater)

    @app.get(f"/{secret}/static/<name>")
    def static(name: str) -> ResponseReturnValue:
        if name not in STATIC:
            flask.abort(404)
        return flask.send_file(Path(__file__).with_name("static") / name, STATIC[name])

    @app.get(f"/{secret}/page")
    def page() -> ResponseReturnValue:
        progress, now = session.progress, session.page
        if flask.request.args.get("version", type=int) == now.version:
            return "", 204, {"Progress": json.dumps(progress)}
        return now._asdict()

    @app.post(f"/{secret}/key")
    def key() -> ResponseReturnValue:
        usual = {"rater": session.study.rater or "", "focus": "", "worth": [], "require": []}
        match usual | sent if isinstance(sent := flask.request.get_json(), dict) else None:
            case {
                "version": int(version),
                "key": str(pressed),
                "rater": str(name),
                "focus": str(focus),
                "worth": list(worth),
                "require": list(require),
            } if pressed in KEYS:
                try:
                    rater = name if name == session.study.rater else tidy_name(name)
                except InputError as error:
                    return _refusal(400, str(error))
                key = Key(pressed, rater, focus, [*map(str, worth)], [*map(str, require)])
                counted = session.press(version, key)
                return session.page._asdict(), 200 if counted else 409
        return _refusal(400, f"Expected the page's version and a key: {', '.join(KEYS)}.")

    return app


def _refusal(status: int, text: str) -> flask.Response:
    return flask.Response(text, status, mimetype="text/plain")


@contextlib.contextmanager
def _listening(session: WebSession, port: int, secret: str) -> Iterator[int]:
    replying: set[object] = set()

    class Handler(WSGIRequestHandler):
        def run_wsgi(self) -> None:
            replying.add(self)
            try:
                super().run_wsgi()
            finally:
                replying.discard(self)

        def log(self, *_: object) -> None:
            """Keep the secret out of logs, and the terminal quiet."""

    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Give another, or use --oracle web:port=0 to take a free one."
        ) from None
    with listener:
        port = listener.getsockname()[1]
        app = application(session, port, secret)
        server = make_server(HOST, port, app, True, request_handler=Handler, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield port
    finally:
        server.shutdown()
        deadline = time.monotonic() + 2
        while replying and time.monotonic() < deadline:  # the last page is still on its way
            time.sleep(0.01)
        server.server_close()
