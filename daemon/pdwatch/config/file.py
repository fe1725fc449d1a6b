"""Reading the file, and saying all that is wrong with it at once."""

import difflib
import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from pdwatch.config.bridges import BridgeTables
from pdwatch.config.feed import FeedSettings
from pdwatch.config.rules import RuleSettings
from pdwatch.config.section import ConfigPath, Section
from pdwatch.config.sources import SourceSettings
from pdwatch.config.web import WebSettings
from pdwatch.errors import UsageError

MAX_CONFIG_BYTES = 1 << 20
SITE_CONFIG = Path("/etc/pdwatch/pdwatch.toml")


class ServiceSettings(Section):
    state_dir: ConfigPath = Field(default=Path("state"), validate_default=True)
    quota_mb: float = Field(default=5000, ge=1)
    min_free_mb: float = Field(default=200, ge=0)


class EvidenceSettings(Section):
    before_s: float = Field(default=20, ge=1, le=600)
    after_s: float = Field(default=10, ge=0, le=600)


class Config(BridgeTables):
    version: Literal[1] = 1
    service: ServiceSettings = Field(default={}, validate_default=True)
    feed: FeedSettings = Field(default_factory=FeedSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    rules: RuleSettings = Field(default_factory=RuleSettings)
    evidence: EvidenceSettings = Field(default_factory=EvidenceSettings)
    sources: tuple[SourceSettings, ...] = Field(default=(), alias="source")

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, count in Counter(source.name for source in self.sources).items():
            if count > 1:
                raise ValueError(f"{count} sources are named {name!r}")
        return self


def load_config(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise UsageError(f"{path}: a configuration may hold {MAX_CONFIG_BYTES >> 20} MiB at most")
        tables = tomllib.loads(data.decode("utf-8-sig"))
        return Config.model_validate(tables, context={"folder": path.absolute().parent})
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from error
    except ValidationError as error:
        raise UsageError("\n".join(f"{path}: {line}" for line in explain(error))) from None


def demo_config_path() -> Path:
    """Where `pdwatch demo` keeps its configuration while it runs."""
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pdwatch" / "demo" / "pdwatch.toml"
    )


def find_config(path: Path | None) -> Config:
    """For commands that talk to a service: the named file, else the site's, else a running demo's."""
    for candidate in [path] if path else filter(os.path.exists, [SITE_CONFIG, demo_config_path()]):
        return load_config(candidate)
    return Config()


def explain(error: ValidationError) -> list[str]:
    details = error.errors()
    # pydantic also calls a list too short when its only item is wrong.
    wrong_lists = {detail["loc"][:depth] for detail in details for depth in range(len(detail["loc"]))}
    return [
        _explain(detail)
        for detail in details
        if detail["loc"] not in wrong_lists or detail["type"] != "too_short"
    ]


def _explain(detail: ErrorDetails) -> str:
    steps, keys = _follow(detail["loc"])
    cause = detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(steps[-1].lower(), keys, n=1, cutoff=0)
        cause = f"unknown key; did you mean {nearest[0]!r}?"
    elif detail["type"] == "union_tag_not_found":
        cause = f"needs the key {detail['ctx']['discriminator']}"
    elif detail["type"] == "union_tag_invalid":
        facts = detail["ctx"]
        cause = f"{facts['discriminator']} is {facts['tag']!r}, and must be one of {facts['expected_tags']}"
    elif detail["type"] == "tuple_type":
        cause = "must be a list in [brackets], or a table under a [[double]] heading"
    return f"{'.'.join(steps)}: {cause}" if steps else cause


def _follow(location: Sequence[int | str]) -> tuple[list[str], list[str]]:
    """The place as the user would name it, and the keys of the table that holds it."""
    tables: list[type[BaseModel]] = [Config]
    steps: list[str] = []
    keys: list[str] = []
    for step in location:
        if isinstance(step, int):
            steps[-1] += f"[{step + 1}]"
            continue
        # In a union pydantic puts the member's tag into the path, as if it were a key.
        tagged = [t for t in tables if any(step in get_args(f.annotation) for f in t.model_fields.values())]
        if len(tables) > 1 and tagged:
            tables = tagged[:1]
            continue
        fields = {field.alias or key: field for table in tables for key, field in table.model_fields.items()}
        steps.append(step)
        keys = list(fields)
        tables = list(_tables_in(fields[step].annotation)) if step in fields else []
    return steps, keys


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables_in(argument)
