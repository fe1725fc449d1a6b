"""The examples in the README and the docs, run or checked against the product."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from itertools import islice
from pathlib import Path

import pytest
import typer

from pdwatch.cli import commands
from pdwatch.config import Config
from pdwatch.config.rules import RuleSettings
from tests.service.harness import free_port
from tests.support import PDWATCH, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", Path(ROOT, page).read_text(), re.DOTALL)


def first_lines(code, count):
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        try:
            return list(islice(process.stdout, count))
        finally:
            process.kill()


def test_the_readme_and_the_client_example_work_against_the_demo(tmp_path):
    address = f"tcp://127.0.0.1:{free_port(2)}"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "PATH": path}
    command = [*PDWATCH, "demo", "--publish", address, "--listen", f"127.0.0.1:{free_port()}"]
    (subscriber,), (client,) = (
        [code.replace("tcp://127.0.0.1:5570", address) for code in blocks(page, "python")]
        for page in ("README.md", "docs/feed.md")
    )
    assert len(subscriber.splitlines()) <= 10
    with (
        (tmp_path / "terminal").open("w") as terminal,
        subprocess.Popen(command, env=env, stdout=terminal) as demo,
    ):
        try:
            assert {line.split()[0] for line in first_lines(subscriber, 12)} <= {
                "window.generator-1",
                "window.cable-2",
            }
            assert [line.split()[:2] for line in first_lines(client, 2)] == [
                ["service", "reached"],
                ["1", "raised"],
            ]
            second_terminal = blocks("README.md", "sh")[1].replace(". .venv/bin/activate", "")
            done = subprocess.run(
                ["sh", "-ec", second_terminal], env=env, cwd=tmp_path, capture_output=True, text=True
            )
        finally:
            demo.terminate()
    assert (done.returncode, demo.returncode) == (0, 0), done.stderr
    for text in "transformer-3 (simulated)", "ALARM 1 acknowledged", "windows; pd":
        assert text in done.stdout
    assert "ALARM 1 raised" in (tmp_path / "terminal").read_text()


@each_page
def test_each_configuration_is_valid(page):
    for text in blocks(page, "toml"):
        Config.model_validate(tomllib.loads(text))


def test_the_documented_rules_are_the_defaults():
    assert tomllib.loads(blocks("docs/alarms.md", "toml")[0])["rules"] == RuleSettings().model_dump()


@each_page
def test_each_command_and_option_exists(page):
    root = typer.main.get_command(commands())
    inline = re.findall(r"`pdwatch ([^`]+)`", page.read_text())
    scripts = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", " ")
    for line in inline + re.findall(
        r"^(?:sudo -u \w+ |sudo |\$ )?pdwatch ([^#|&>\n]+)", scripts, re.MULTILINE
    ):
        command, words = root, shlex.split(line)
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {
            "--help",
            *(name for option in command.params for name in option.opts + option.secondary_opts),
        }
        assert set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))) <= known, line


@each_page
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                anchor
            )
