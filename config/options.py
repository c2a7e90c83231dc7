"""Read the environment and config.toml."""

import difflib
import os
import secrets
import sys
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self, get_args

import platformdirs
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, Json, ValidationError
from pydantic.alias_generators import to_camel, to_snake
from pydantic.fields import FieldInfo

from config.sections import Config
from engine.context.options import Section

NOT_NEEDED = {
    "notes_dir": "notes are kept in the database",
    "repair_transactions": "a window is written whole or not at all",
}
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


class Environment(BaseModel):
    """The `TURNLEAF_` variables. An empty one counts as unset."""

    model_config = ConfigDict(alias_generator=lambda name: f"TURNLEAF_{name.upper()}", hide_input_in_errors=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("turnleaf", appauthor=False))
    token: str = ""
    offline: bool = False
    database_url: str = ""
    redis_url: str = ""
    upstreams: Json[dict[str, str]] = {}  # `serve` also hands its flags to its workers in these two
    listens_on: Json[list[str]] = []

    @classmethod
    def read(cls) -> Self:
        return cls.model_validate({name: value for name, value in os.environ.items() if value})


def lasting_secret(path: Path) -> str:
    """The secret in a file that only its owner can read, made on first use."""
    with FileLock(path.with_name("secrets.lock")):  # processes that start together must agree on it
        path.touch(mode=0o600)
        if not (secret := path.read_text().strip()):
            path.write_text(secret := secrets.token_urlsafe(32))
    return secret


def read_options(path: Path, *, quietly: bool = False) -> Config:
    """Read and check config.toml. Unless `quietly`, print a remark on each key that has no effect."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        for remark in () if quietly else _remarks(Config, table):
            print(f"{path.name}: {remark}", file=sys.stderr)
        return Config.model_validate(table)
    except ValidationError as invalid:
        raise ImproperlyConfigured("\n".join(f"{path}: {line}" for line in complaints(invalid))) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as broken:
        raise ImproperlyConfigured(f"{path} must be TOML, saved as UTF-8: {broken}") from None


def with_upstreams(options: Config, added: Mapping[str, str]) -> Config:
    return options.model_copy(update={"upstreams": Config(upstreams={**options.upstreams, **added}).upstreams})


def complaints(invalid: ValidationError) -> Iterator[str]:
    """A line for each bad value, naming its key and bounds."""
    for error in invalid.errors():
        section, *rest = map(str, error["loc"])
        field = Config.model_fields.get(section)
        if rest and section in _sections():
            field = _sections()[section].model_fields.get(to_snake(rest[0]))
        rules = [(word, getattr(rule, name, None)) for rule in _rules(field) for name, word in BOUNDS.items()]
        bounds = " and ".join(f"{word} {bound}" for word, bound in rules if bound is not None)
        problem = error["msg"].removeprefix("Value error, ").removesuffix(".")
        if error["type"] in ("missing", "extra_forbidden"):
            problem = "this key is missing" if error["type"] == "missing" else "there is no such key"
        elif rest and isinstance(error["input"], dict):
            problem = 'this is read as a table. Put a name that has a dot in quotes, as in "qwen3.5"'
        elif bounds and error["type"] not in ("tuple_type", "dict_type"):
            problem = f"{error['input']!r} will not do. It must be a number {bounds}"
        yield f"{'.'.join([section, *rest])}: {problem}."


def _rules(kind: object) -> list[object]:
    """A field's constraints, and those of its items."""
    if isinstance(kind, FieldInfo):
        return [*kind.metadata, *_rules(kind.annotation)]
    return [rule for inner in get_args(kind) for rule in _rules(inner)]


def _sections() -> dict[str, type[Section]]:
    return {
        name: type(field.default) for name, field in Config.model_fields.items() if isinstance(field.default, Section)
    }


def _remarks(section: type[Section], table: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    known = [
        *Config.model_fields,
        *(f"{name}.{key}" for name, part in _sections().items() for key in part.model_fields),
    ]
    for key, value in table.items():
        name = to_snake(key)
        if name in NOT_NEEDED:
            yield f"notice: {prefix}{key} is not needed, because {NOT_NEEDED[name]}."
        elif name not in section.model_fields or key not in (name, to_camel(name)):
            nearest = difflib.get_close_matches(prefix + name, known, n=1, cutoff=0)[0]
            yield f"warning: {prefix}{key} is unknown and ignored. Did you mean {nearest}?"
        elif name in _sections() and isinstance(value, dict):
            yield from _remarks(_sections()[name], value, f"{name}.")
