"""Requests to a chat endpoint. A key goes only to its own, and never leaves this module."""

import functools
import os
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from prefrl import InputError, Pause

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI = "https://api.openai.com/v1"
KEY = "OPENAI_API_KEY"
QUOTED = 200  # characters of a server's words in a message
SHORTEST_SECRET = 4  # a shorter key is a stand-in for a local server, and may be part of any word
PLAIN_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
}
LIMITS = re.compile("max_completion_tokens|max_tokens")  # the new name, and the old one


class Completion(NamedTuple):
    """What the model wrote, why it is not `finished` if so, and the tokens read and written."""

    text: str
    unfinished: str | None
    prompt_tokens: int
    completion_tokens: int


def ambient_url() -> str:
    """The endpoint to which OPENAI_API_KEY and the client's other variables belong."""
    return os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/") or OPENAI


def quoted(text: str) -> str:
    """The start of a server's words, which cannot drive a terminal."""
    return repr(text[:QUOTED] + ("..." if len(text) > QUOTED else ""))


def pause(reason: str) -> Pause:
    """The way to end a run that has no answer."""
    return Pause(f"llm has paused: {reason} The same command goes on from the stored replies.")


@functools.lru_cache(maxsize=1)  # which keeps the connection, and an oracle free of the key
def _client(url: str, key: str, ambient: bool, timeout: float, retries: int) -> "OpenAI":
    from openai import DefaultHttpxClient, OpenAI

    def scrub(request: Any) -> None:
        """The client adds an organisation, a project and other headers from the environment."""
        if not ambient:
            for name in set(request.headers) - PLAIN_HEADERS:
                del request.headers[name]
            request.headers["Authorization"] = f"Bearer {key or 'none'}"

    http = DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [scrub]})
    return OpenAI(
        base_url=url, api_key=key or "none", timeout=timeout, max_retries=retries, http_client=http
    )


class Endpoint(NamedTuple):
    """`key_variable` is the environment variable that the user has named for its key, if any."""

    url: str
    key_variable: str | None
    timeout: float
    retries: int

    @property
    def _variable(self) -> str | None:
        return self.key_variable or (KEY if self.url == ambient_url() else None)

    def _key(self) -> str:
        return os.environ.get(self._variable or "", "").strip()

    def require_key(self) -> None:
        """Refuse a key that cannot be sent, and the lack of one where it is sure to be needed."""
        key = self._key()
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"{self._variable} holds a character that no key has. Copy the key into it again."
            )
        if self.key_variable and not key:  # not quoted, as it may be the key itself
            raise InputError("key_variable must name an environment variable that holds the key.")
        if self.url == OPENAI and not key:
            raise InputError(f"llm needs a key for {self.url}. {self._key_advice()}")

    def _key_advice(self) -> str:
        if self._variable:
            return f"Check the key in the environment variable {self._variable}."
        return (
            f"{KEY} goes only to {ambient_url()}. Put this endpoint's key in an environment "
            "variable, and name that with key_variable=NAME."
        )

    def _redacted(self, text: str) -> str:
        key = self._key()
        return text.replace(key, "[key]") if len(key) >= SHORTEST_SECRET else text

    def _words(self, error: object) -> str:
        words = error.get("message", error) if isinstance(error, dict) else error
        return quoted(self._redacted(str(words)))

    def complete(self, request: dict[str, Any], max_tokens: int) -> Completion:
        """One chat completion. The client retries time-outs, rate limits and server errors."""
        import openai

        url, tries = self.url, f"in {self.retries + 1} {'tries' if self.retries else 'try'}"
        try:
            reply = self._send(request, max_tokens)
            if failure := getattr(reply, "error", None):
                raise pause(f"{url} reported an error: {self._words(failure)}.")
            return self._read(reply)
        except openai.APITimeoutError:
            reason = f"{url} gave no reply within {self.timeout:g} s, {tries}. Raise timeout."
        except openai.APIConnectionError:
            reason = (
                f"{url} could not be reached, {tries}. Check the url, and that its server runs."
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            # Its words are left out, since servers quote parts of the key in them.
            reason = f"{url} refused access (status {error.status_code}). {self._key_advice()}"
        except openai.APIStatusError as error:
            said = f"status {error.status_code}, {self._words(error.body)}"
            if error.status_code == 402 or "insufficient_quota" in (error.code, error.type):
                reason = f"the account at {url} has no quota left ({said}). Add credit to it."
            elif isinstance(error, openai.RateLimitError | openai.InternalServerError):
                reason = f"{url} is over a limit or out of order ({said}). Wait a while."
            else:
                reason = (
                    f"{url} refused the request ({said}). Check the url and the other parameters."
                )
        except (AttributeError, LookupError, TypeError, ValueError):
            reason = (
                f"what {url} sent is no chat completion. Check the url, which often ends in /v1."
            )
        raise pause(reason)  # outside the handlers, so that it carries no request with it

    def _send(self, request: dict[str, Any], max_tokens: int) -> Any:
        """A server may ignore either name of the limit. So both go, less any that it refuses."""
        import openai

        ambient = self.key_variable is None and self.url == ambient_url()
        client = _client(self.url, self._key(), ambient, self.timeout, self.retries)
        limits: dict[str, Any] = {"max_completion_tokens": max_tokens}
        if self.url != OPENAI:
            limits["max_tokens"] = max_tokens
        try:
            return client.chat.completions.create(**request, **limits)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if len(limits) == 1 or not (refused := LIMITS.search(str(error.body))):
                raise
        del limits[refused[0]]
        return client.chat.completions.create(**request, **limits)

    def _read(self, reply: Any) -> Completion:
        choice, unfinished = reply.choices[0], None
        if refusal := getattr(choice.message, "refusal", None):
            unfinished = f"The model refused: {self._words(refusal)}. Try another prompt or model."
        elif choice.finish_reason == "length":
            unfinished = "It was cut off, so raise max_tokens."
        elif choice.finish_reason not in (None, "stop", "eos", "eos_token", "end_turn"):
            unfinished = f"The server stopped it, giving {self._words(choice.finish_reason)}."
        used = (getattr(reply.usage, f"{kind}_tokens", 0) or 0 for kind in ("prompt", "completion"))
        return Completion(self._redacted(choice.message.content or ""), unfinished, *map(int, used))
