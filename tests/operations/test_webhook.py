"""Alerts, sent to stand-ins that refuse or lose what the real services do."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from werkzeug import Request, Response

from common.errors import PricegroveError
from db.journal.events import announce
from operations.webhook import FORMAT_VARIABLE, WEBHOOK_VARIABLE, deliver, post, send_test
from pricegrove.cli import cli
from pricegrove.demo.loopback import serve

PATHS = {
    "slack": "/services/T0/B0/s3cret",
    "discord": "/api/webhooks/123/s3cret",
    "teams": "/workflows/0a1b/triggers/manual/paths/invoke?sig=s3cret",
    "google-chat": "/v1/spaces/AAAA/messages?key=k&token=s3cret",
}


class Chat:
    """`shown` is what the channel's members see."""

    def __init__(self):
        self.service = "slack"
        self.shown = []
        self.status_of = lambda text: 200

    def answer(self, request):
        body = request.get_json()
        if self.service == "teams":  # its flow fails after the request was accepted
            cards = [card["content"] for card in body.get("attachments", [])]
            self.shown += [json.dumps(card["body"]) for card in cards if card["type"] == "AdaptiveCard"]
            return Response(status=202)
        text = body.get("content" if self.service == "discord" else "text")
        if not text or (self.service == "discord" and len(text) > 2000):
            return Response('{"code": 50006}', status=400)
        if self.service == "google-chat" and (set(body) != {"text"} or len(text) > 4096):
            return Response('{"error": {"status": "INVALID_ARGUMENT"}}', status=400)
        if (status := self.status_of(text)) == 200:
            self.shown.append(text)
        return Response(status=status)

    def endings(self):
        return [text.rpartition(" ")[2] for text in self.shown]


@pytest.fixture
def chat(monkeypatch):
    chat = Chat()
    with serve(Request.application(lambda request: chat.answer(request))) as chat.address:
        monkeypatch.setenv(WEBHOOK_VARIABLE, chat.address + PATHS["slack"])
        yield chat


def queue(engine, *messages):
    with engine.begin() as connection:
        for message in messages:
            announce(connection, "incident", message)


@pytest.mark.parametrize("service", PATHS)
def test_each_service_shows_an_alert_however_long(chat, monkeypatch, service):
    chat.service = service
    monkeypatch.setenv(WEBHOOK_VARIABLE, chat.address + PATHS[service])
    assert post("incident", "low disk " + "*" * 5000, simulated=True)
    (text,) = chat.shown
    assert "low disk" in text and "simulated" in text


@pytest.mark.parametrize("service", ["slack", "discord", "google-chat"])
def test_outside_text_cannot_ping_a_channel(chat, monkeypatch, service):
    chat.service = service
    monkeypatch.setenv(FORMAT_VARIABLE, service)
    post("incident", "<!channel> @everyone <users/all>", simulated=False)
    (text,) = chat.shown
    assert " <!" not in text and "@everyone" not in text and " <users/" not in text


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_refused_message_does_not_block_later_ones(engine, chat, status):
    chat.status_of = lambda text: status if text.endswith("first") else 200
    queue(engine, "first", "second")
    deliver(engine, simulated=False)
    assert chat.endings() == ["second"]


@pytest.mark.parametrize("status", [404, 503])
def test_after_an_outage_or_a_wrong_address_all_is_sent_in_order_and_once(engine, chat, caplog, status):
    queue(engine, *"abcdef")
    chat.status_of = lambda text: status
    assert not deliver(engine, simulated=False)
    assert f"status {status}" in caplog.text and "s3cret" not in caplog.text
    chat.status_of = lambda text: 200
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda _: deliver(engine, simulated=False), range(3)))
    assert chat.endings() == list("abcdef")


def test_the_test_alert_arrives(chat, standalone):
    done = CliRunner().invoke(cli, ["test-alert"], env={"PRICEGROVE_HOME": str(standalone().home)})
    assert "slack format" in done.output
    assert chat.shown == ["pricegrove test: Alerts arrive here. This is only a test."]


def test_a_refused_test_alert_says_what_to_set(chat):
    chat.service = "discord"
    with pytest.raises(PricegroveError, match=f"status 400.*{FORMAT_VARIABLE}"):
        send_test(simulated=False)
