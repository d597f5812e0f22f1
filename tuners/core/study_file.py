"""A study's definition as a TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tuners.checking import mapping, only_keys
from tuners.core.definition import KEYWORDS
from tuners.errors import TunerError
from tuners.space.parameters import parameter_from_json

MOST_BYTES = 1_000_000
KEYS = ("maximize", "minimize", "guardrails", "constraints", "parameters", *KEYWORDS)


def read_study_file(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords for `Study`, and the `previously` values for `Study.update`."""
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise TunerError(f"{path} is over {MOST_BYTES:,} bytes, too large to be a study file.")
    try:
        settings, previously = parse_study_file(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TunerError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8.") from None
    except TunerError as error:
        raise TunerError(f"{path}: {error}") from None
    if isinstance(earlier := settings.get("warm_start"), list):  # its paths start from the file
        settings["warm_start"] = [
            path.parent / Path(each).expanduser()
            if isinstance(each, str) and ":/" not in each
            else each
            for each in earlier
        ]
    return settings, previously


def parse_study_file(source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        settings = _lower_keys(tomllib.loads(source))
    except (ValueError, RecursionError) as error:
        raise TunerError(f"This is not valid TOML: {error}.") from None
    only_keys(settings, KEYS, "key")
    if "parameters" not in settings:
        raise TunerError("There is no [parameters] table; add one, with a line per parameter.")
    space = {}
    control: dict[str, Any] = {}
    previously: dict[str, Any] = {}
    for name, spec in mapping(settings.pop("parameters"), "parameters", "[parameters]").items():
        if name in KEYS and not isinstance(spec, Mapping):
            raise TunerError(f"{name} stands under [parameters]; move it above that line.")
        try:
            fields = _lower_keys(mapping(spec, "It", "{ low = 0.0, high = 3.0 }"))
            control |= {name: fields.pop("control")} if "control" in fields else {}
            previously |= {name: fields.pop("previously")} if "previously" in fields else {}
            space[name] = parameter_from_json(fields, also=("type", "control", "previously"))
        except TunerError as error:
            raise TunerError(f"parameter {name!r}: {error}") from None
    return {"space": space, "control": control or None, **settings}, previously


def _lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {key.lower().replace("imise", "imize"): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise TunerError(f"One of {', '.join(table)} is given twice; keep one.")
    return lowered
