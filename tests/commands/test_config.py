import re

import pytest

from pdwatch.config import load_config
from pdwatch.errors import UsageError
from pdwatch.feed.keys import Keys, make_keys
from tests.support import ROOT, pdwatch

SOURCE = '[[source]]\nname = "a"\ndriver = "simulated"\n'
SCOPE = 'driver = "lecroy"\nresource = "VICP::127.0.0.1::INSTR"\n'
RECEIVER = 'driver = "receiver"\nport = "absent"\nplan = [{ frequency_hz = 200e3 }, { frequency_hz = 8.2e6 }]'


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "site.toml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "site.toml")


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_load(path):
    assert load_config(path).sources


def test_paths_start_at_the_file_as_notepad_saves_it(tmp_path):
    config = load(
        tmp_path, '[[source]]\r\nname = "ü"\r\ndriver = "replay"\r\nfiles = ["x.wav"]\r\n', "utf-8-sig"
    )
    assert config.service.state_dir == tmp_path / "state"
    assert (config.sources[0].name, config.sources[0].files) == ("ü", (tmp_path / "x.wav",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[servce]", "servce: unknown key; did you mean 'service'"),
        ("[[sources]]", "did you mean 'source'"),
        ("[feed]\nPublish = 'x'", "feed.Publish: unknown key; did you mean 'publish'"),
        (SOURCE + "sped = 2", r"source\[1\].sped: unknown key; did you mean 'speed'"),
        (
            SOURCE + "scenario = [{ lables = [] }]",
            r"scenario\[1\].lables: unknown key; did you mean 'labels'\?$",
        ),
        ("[[source]]\nname = 'a'\ndriver = 'replay'\nfile = ['x']", "did you mean 'files'"),
        ("[[source]]\nname = 'a'\ndriver = 'replay'\nfiles = 'x'", r"files: must be a list in \[brackets\]"),
        ("[[source]]\nname = 'a'\ndriver = 'Audio'", "'Audio', and must be one of 'audio'"),
        ("[[source]]\nname = 'a'", "needs the key 'driver'"),
        ("[source]\nname = 'a'", r"\[\[double\]\]"),
        (SOURCE + SOURCE, "2 sources are named 'a'"),
        (SOURCE + "speed = nan", "speed"),
        ("[rules.discharge]\nshare = 30", "rules.discharge.share: .*less than 1"),
        ("[feed]\npublish = '127.0.0.1:5570'", "not an address such as tcp://"),
        ("[feed]\npublish = 'tcp://büro:5570'", "not an address"),
        ("[feed]\npublish = 'tcp://site..pc:5570'", "not an address"),
        ("[feed]\npublish = 'tcp://0.0.0.0:5570'", "needs CURVE"),
        ("[feed]\nsnapshot = 'tcp://*:5571'", "needs CURVE"),
        ("[feed]\npublish = 'tcp://*:5570'\nkey = 'k'", "needs CURVE"),
        ("[service]\nstate_dir = '~no-such-user/state'", "names no user's home"),
        ("version = 2", "version"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        load(tmp_path, text)


def test_all_mistakes_are_told_at_once_with_status_2(tmp_path):
    (tmp_path / "site.toml").write_text("[service]\nquota = 1\n" + SOURCE + "hop = 0")
    done = pdwatch("run", "--config", tmp_path / "site.toml", expect=2)
    assert "quota_mb" in done.stderr
    assert "hop" in done.stderr


def test_a_missing_recording_stops_the_start(tmp_path):
    load(tmp_path, '[[source]]\nname = "a"\ndriver = "replay"\nfiles = ["x.wav"]')
    assert "x.wav: no such file" in pdwatch("run", "--config", tmp_path / "site.toml", expect=2).stderr


@pytest.mark.parametrize(
    ("source", "command", "cause"),
    [
        (SCOPE + "rate_hz = 1e9", ["run"], "1 GS/s does not fit"),
        (f'{SCOPE}[[source]]\nname = "b"\n{SCOPE}', ["run"], "2 sources use the scope"),
        (RECEIVER, ["watch", "--topic", "alarms"], "no topic begins with 'alarms'"),
        (RECEIVER, ["record", "--label", "pd"], "one of 200kHz, 8.2MHz"),
        (RECEIVER, ["record", "--frequency", "9M"], "one of 200kHz, 8.2MHz"),
        (RECEIVER, ["shelve", 1, "--reason", "x", "--for", "90d"], "30 days at most"),
        (RECEIVER, ["ack", 10**20], "cannot be sent"),
    ],
)
def test_a_call_that_could_only_mislead_is_refused(tmp_path, source, command, cause):
    load(tmp_path, f'[[source]]\nname = "a"\n{source}')
    assert cause in pdwatch(*command, "--config", tmp_path / "site.toml", expect=2).stderr


def test_a_damaged_key_is_named(tmp_path):
    public, secret = make_keys(tmp_path, "service")
    secret.write_text(re.sub(r'(secret-key = ").', r"\1~", secret.read_text()))
    with pytest.raises(UsageError, match="damaged"):
        Keys.load(secret, public)
