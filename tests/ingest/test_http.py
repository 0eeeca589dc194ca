import gzip
import logging
import time
import traceback

import pytest
from werkzeug import Request, Response

from ingest.http import HttpClient, HttpError
from ingest.http_settings import HttpSettings
from pricegrove.demo.loopback import serve
from tests.support.replies import RawRedirect

KEY = "a-very+secret/key"


def client(secrets=(), **settings):
    return HttpClient(HttpSettings(backoff_seconds=0, **settings), secrets=secrets)


def scripted(*steps):
    """An application that answers with each step in turn, and the requests that it saw."""
    seen = []

    @Request.application
    def app(request):
        seen.append(request)
        step = steps[min(len(seen), len(steps)) - 1]
        return step(request) if not isinstance(step, Response) else step

    return app, seen


def cut_short(body, sent, etag='"one"'):
    return Response(iter([body[:sent]]), headers={"Content-Length": len(body), "ETag": etag})


def ranged(body, etag):
    def answer(request):
        response = Response(body, headers={"ETag": etag})
        return response.make_conditional(request, accept_ranges=True, complete_length=len(body))

    return answer


def test_server_errors_and_truncated_bodies_are_retried():
    app, seen = scripted(Response(status=503), cut_short(b"whole", 2), Response("whole"))
    with serve(app) as url, client(contact="ops@example.org") as http:
        assert http.get(url).body == b"whole"
    assert len(seen) == 3
    assert seen[0].user_agent.string.endswith("(ops@example.org)")


def test_a_client_error_is_not_retried_and_can_be_accepted():
    app, seen = scripted(Response("gone", status=404))
    with serve(app) as url, client() as http:
        with pytest.raises(HttpError, match="HTTP 404") as failure:
            http.get(url)
        assert (failure.value.status, failure.value.body, len(seen)) == (404, b"gone", 1)
        assert http.get(url, accept=[404]).status == 404


def test_waits_double_and_retry_after_overrides_them(monkeypatch):
    waits = []
    monkeypatch.setattr("ingest.http.time.sleep", waits.append)
    busy = Response(status=429, headers={"Retry-After": "40"})
    garbled = Response(status=500, headers={"Retry-After": "soon"})
    app, _ = scripted(garbled, Response(status=502), busy, Response("ok"))
    with serve(app) as url, HttpClient(HttpSettings(backoff_seconds=2)) as http:
        assert http.get(url).body == b"ok"
    assert waits == [2, 4, 40]


def test_a_wait_beyond_the_limit_fails_instead_of_returning_early():
    app, seen = scripted(Response(status=429, headers={"Retry-After": "3600"}))
    with serve(app) as url, client() as http, pytest.raises(HttpError, match="wait of 3600 s"):
        http.get(url)
    assert len(seen) == 1


@pytest.mark.parametrize(("pause", "cause"), [(1.0, "timed out"), (0.02, "too slow")])
def test_a_stalled_or_dripping_reply_ends(pause, cause):
    def drip():
        for _ in range(100):
            yield b"."
            time.sleep(pause)

    app, _ = scripted(lambda request: Response(drip()))
    http = client(retries=0, timeout_seconds=0.5, deadline_seconds=0.6)
    with serve(app) as url, http, pytest.raises(HttpError, match=cause):
        http.get(url)


def test_the_size_cap_counts_unpacked_bytes():
    packed = Response(gzip.compress(bytes(5_000_000)), headers={"Content-Encoding": "gzip"})
    with serve(scripted(packed)[0]) as url, client() as http:
        assert len(http.get(url).body) == 5_000_000
        assert http.peek(url, 10) == bytes(10)
        with pytest.raises(HttpError, match="over 100,000 bytes"):
            http.get(url, max_bytes=100_000)


def test_validators_make_the_next_request_conditional():
    with serve(scripted(ranged(b"data", '"one"'))[0]) as url, client() as http:
        again = http.get(url, headers=http.get(url).validators)
    assert (again.status, again.body) == (304, b"")


def test_redirects_can_be_refused_and_loops_end():
    app, _ = scripted(Response(status=302, headers={"Location": "/again"}))
    with serve(app) as url, client() as http:
        assert http.get(url, follow_redirects=False).headers["location"] == "/again"
        with pytest.raises(HttpError, match="loop"):
            http.get(url)


def test_a_key_does_not_follow_a_redirect_to_another_server():
    other, seen = scripted(Response("ok"))
    with serve(other) as elsewhere:
        app, _ = scripted(Response(status=302, headers={"Location": elsewhere}))
        with serve(app) as url, client([KEY]) as http:
            assert http.get(url, headers={"X-Api-Key": KEY}).body == b"ok"
    assert "X-Api-Key" not in seen[0].headers


def test_a_key_reaches_no_reply_error_or_log(caplog):
    caplog.set_level(logging.DEBUG)
    echo = f"bad key {KEY}"
    app, _ = scripted(Response(echo), Response(echo, status=500))
    with serve(app) as url, client([KEY]) as http:
        reply = http.get(url, params={"api_key": KEY})
        with pytest.raises(HttpError) as failure:
            http.get(url, params={"api_key": KEY})
    shown = [reply, failure.value.body, traceback.format_exception(failure.value), caplog.text]
    assert "secret" not in repr(shown)
    assert reply.body == b"bad key REDACTED"


def test_an_interrupted_download_resumes_in_a_later_run(tmp_path):
    body = bytes(range(250)) * 40
    app, seen = scripted(cut_short(body, 4000), ranged(body, '"one"'))
    target = tmp_path / "extract.bin"
    with serve(app) as url, client(retries=0) as http:
        with pytest.raises(HttpError, match="truncated"):
            http.download(url, target)
        assert not target.exists()
        assert http.download(url, target).read_bytes() == body
    assert seen[1].headers["Range"] == "bytes=4000-"
    assert list(tmp_path.iterdir()) == [target]


def test_a_download_starts_again_when_the_file_changed_meanwhile(tmp_path):
    app, _ = scripted(cut_short(b"old" * 100, 30), ranged(b"new" * 100, '"two"'))
    with serve(app) as url, client() as http:
        assert http.download(url, tmp_path / "file").read_bytes() == b"new" * 100


@pytest.mark.parametrize(("encoding", "asked"), [("utf-8", "/caf%C3%A9"), ("latin-1", "/caf%E9")])
def test_a_redirect_beyond_ascii_asks_for_the_bytes_that_it_named(encoding, asked):
    app, seen = scripted(RawRedirect("/café".encode(encoding)), Response("found"))
    with serve(app) as url, client() as http:
        http.get(url)
    assert seen[1].environ["RAW_URI"] == asked
