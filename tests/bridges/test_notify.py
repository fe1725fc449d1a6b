import html

from pdwatch.bridges.digest import Digest
from pdwatch.bridges.notify import Channel
from pdwatch.config.bridges import Recipient
from pdwatch.messages import cursor
from tests.bridges.peers import Mailbox, Webhook, mute_peer, places, recipient
from tests.bridges.plant import AWKWARD, Plant, Script, now
from tests.service.harness import free_port
from tests.support import json_lines, pdwatch, wait_for

TOKEN = "s3cr3t-T0KEN"


def digest_of(**settings):
    digest = Digest(Recipient(name="duty", url="json://127.0.0.1", **settings), "North")
    return digest, Script(emit=digest.add)


def send(digest, now_s):
    if digest.is_due(now_s):
        notice = digest.notice()
        digest.sent(now_s)
        return notice
    return None


def test_only_events_that_need_a_person_call():
    digest, script = digest_of(burst=100)
    board, alarm = script.board, script.raise_alarm()
    assert send(digest, 0).title == "North: low priority, pd on generator"
    steps = [
        (False, lambda: board.update(alarm, "rebaselined", now())),
        (False, lambda: board.acknowledge(alarm, "kim", None, now())),
        (True, lambda: board.escalate(alarm, 1, now())),
        (False, lambda: board.shelve(alarm, "kim", "known", 60, now())),
        (False, lambda: board.clear(alarm, "quiet", now())),
        (False, script.raise_alarm),
        (True, lambda: board.unshelve(alarm, None, None, now())),
        (False, lambda: board.start_maintenance("generator", False, "kim", "outage", 60, now())),
        (False, lambda: board.escalate(alarm, 2, now())),
        (True, lambda: board.close(board.maintenance("generator", False), "kim", None, now())),
        (False, lambda: board.clear(alarm, "quiet", now())),
    ]
    for number, (calls, step) in enumerate(steps):
        step()
        assert bool(send(digest, 0)) == calls, number


def test_priority_and_simulation_choose_who_is_told():
    digest, script = digest_of(min_priority="medium")
    alarm = script.raise_alarm()
    script.raise_alarm(rule="arcing", priority="high", simulated=True)
    assert send(digest, 0) is None
    script.board.escalate(alarm, 1, now())
    assert send(digest, 0).priority == "medium"
    digest, script = digest_of(simulated=True)
    script.raise_alarm(simulated=True)
    title, body, _ = send(digest, 0)
    assert title.startswith("SIMULATED ")
    assert body.startswith("SIMULATED ")


def test_a_flood_is_merged_and_counted_and_does_not_delay_arcing():
    digest, script = digest_of(burst=2, every_s=60)
    sent_s = []
    for second in range(100):
        script.come_and_go(rule="health", priority="medium")
        if notice := send(digest, second):
            sent_s.append(second)
            body = notice.body
    assert sent_s == [0, 1, 60]
    assert "called 59 times" in body
    assert "Since then: acknowledged by kim" in body
    script.raise_alarm(rule="arcing", priority="high")
    notice = send(digest, 100)
    assert notice.title == "North: high priority, arcing on generator, and 1 more"
    assert "called 39 times" in notice.body


def test_retries_back_off_and_never_end():
    digest, script = digest_of()
    script.raise_alarm()
    tries_s = []
    for second in range(500):
        if digest.is_due(second):
            tries_s.append(second)
            digest.failed(second)
    assert tries_s == [0, 1, 3, 7, 15, 31, 63, 127, 247, 367, 487]
    script.raise_alarm(rule="arcing")
    assert digest.is_due(500)


def test_mail_and_webhook_get_text_while_a_third_hangs(tmp_path):
    with Mailbox() as box, Webhook() as hook, mute_peer() as mute:
        toml = recipient("hung", f"json://127.0.0.1:{mute.getsockname()[1]}/?rto=600")
        toml += recipient("mail", f"{box.url}&format=html") + recipient("hook", hook.url)
        with Plant(tmp_path, f'[notify]\nsite = "North"\n{toml}') as plant:
            plant.raise_alarm("rehearsal", simulated=True)
            plant.raise_alarm(AWKWARD, "arcing", "high")
            wait_for(lambda: box.mails and hook.posts)
    (mail,), (post,) = box.mails, hook.posts
    name = AWKWARD.replace("@", "@\u200b")
    assert mail["Subject"] == post["title"] == f"North: high priority, arcing on {name}"
    assert post["type"] == "failure"
    assert f"Alarm 2 on {name}: raised" in post["message"]
    assert "rehearsal" not in post["message"]
    page = mail.get_body(["html"]).get_content()
    assert "<b>" not in page
    assert "<b>&Ü</b>" in html.unescape(page)


def test_a_name_is_no_link_in_chat():
    digest, script = digest_of()
    script.raise_alarm("[click](http://example.com) *now*")
    with Webhook() as hook:
        chat = Channel(Recipient(name="chat", url=f"mmost://127.0.0.1:{hook.port}/{TOKEN}"))
        assert chat.send(digest.notice()) is None
    assert hook.posts[0]["text"].count(r"\[click\]\(http://example\.com\) \*now\*") == 2


def test_a_cause_that_quotes_the_url_is_masked():
    digest, script = digest_of()
    script.raise_alarm()
    port = free_port()
    mail = Channel(
        Recipient(name="mail", url=f"mailto://127.0.0.1:{port}?from=a@example.com&to=b@example.com")
    )
    assert mail.send(digest.notice()).endswith(" to ***")


def test_it_retries_through_restarts_and_pages_for_nothing_old_or_twice(tmp_path, capfd):
    with Plant(tmp_path, "") as before:
        before.raise_alarm("old")
    with Webhook(503) as hook:
        (tmp_path / "url").write_text(f"json://user:{TOKEN}@127.0.0.1:{hook.port}/{TOKEN}\n")
        toml = '[[notify.to]]\nname = "duty"\nurl_file = "url"\n'
        with Plant(tmp_path, toml) as plant:
            plant.raise_alarm("first")
            wait_for(lambda: hook.tries >= 2)
        hook.status = 200
        with Plant(tmp_path, toml) as last:
            wait_for(lambda: places(tmp_path / "state", "notify")["duty"] == cursor(plant.events[0]))
        with Plant(tmp_path, toml) as last:
            last.raise_alarm("second")
            wait_for(lambda: len(hook.posts) >= 2)
    assert [post["title"].split(" on ")[1] for post in hook.posts] == ["first", "second"]
    logged = capfd.readouterr().err
    assert logged.count("cannot reach duty") == 1
    assert "503" in logged
    assert TOKEN not in logged + (tmp_path / "state/bridges/notify.json").read_text()


def test_a_closed_mailbox_waits_for_its_message_and_floods_no_other(tmp_path):
    with Mailbox() as box:
        box.closed.add("away@example.com")
        toml = recipient("mail", f"{box.url},away@example.com")
        with Plant(tmp_path, toml) as plant:
            plant.raise_alarm()
            wait_for(lambda: box.refusals >= 2)
            assert [mail["To"] for mail in box.mails] == ["duty@example.com"]
            wait_for(lambda: places(tmp_path / "state", "notify")["mail"] == cursor(plant.events[0]))
        box.closed.clear()
        with Plant(tmp_path, toml):
            wait_for(lambda: set(places(tmp_path / "state", "notify").values()) == {cursor(plant.events[0])})
    assert [mail["To"] for mail in box.mails] == ["duty@example.com", "away@example.com"]


def test_a_damaged_place_does_not_silence_it(tmp_path):
    (tmp_path / "state" / "bridges").mkdir(parents=True)
    (tmp_path / "state" / "bridges" / "notify.json").write_bytes(b"\0" * 40)
    with Webhook() as hook, Plant(tmp_path, recipient("duty", hook.url)) as plant:
        plant.raise_alarm()
        wait_for(lambda: hook.posts)


def test_the_test_message(tmp_path):
    path = tmp_path / "pdwatch.toml"
    with Webhook() as good, Webhook(403) as bad:
        path.write_text(recipient("good", good.url) + recipient("bad", f"{bad.url}/{TOKEN}"))
        done = pdwatch("notify", "--config", path, "--json", expect=1)
    assert [(each["name"], each["sent"]) for each in json_lines(done.stdout)] == [
        ("good", True),
        ("bad", False),
    ]
    assert "not an alarm" in good.posts[0]["message"]
    assert "403" in done.stdout
    assert TOKEN not in done.stdout + done.stderr
