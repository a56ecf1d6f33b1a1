"""Presets, TOML files and `key=value` changes, combined into dots and filters."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import pi
from pathlib import Path
from typing import Any

from motionsim._support.errors import InputError, unknown
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.temporal import RATE_PER_HERTZ
from motionsim.stimuli.dots import DotField

PRESETS: dict[str, dict[str, Any]] = {
    "laquitaine2018": {},
    "laquitaine2018-code": {
        "dots.edge": "square",
        "dots.frame_rate": 60,
        "dots.duration": 1,
        "filters.pooling": "centre",
        "filters.output": "amplitude",
        "filters.duration": 1,
        "filters.smoothing": 40,
    },
    "kiani2008": {
        "filters.profile": "cauchy",
        "filters.spatial_frequencies": 3 / (2 * pi * 0.35),
        "filters.width": 0.05,
        "filters.temporal_frequencies": 60 / RATE_PER_HERTZ,
    },
    # These give each program's rules for moving dots. Sizes in pixels are the user's to convert.
    "psychopy": {
        "dots.noise": "direction",
        "dots.signal": "same",
        "dots.signal_count": "psychopy",
        "dots.reshuffle": True,
        "dots.lifetime": 3,
        "dots.edge": "random",
    },
    "jspsych": {"dots.noise": "direction", "dots.signal": "same", "dots.signal_count": "jspsych"},
    "shadlen": {
        "dots.noise": "position",
        "dots.sets": 3,
        "dots.edge": "square-random",
        "dots.density_per_second": 16.7,
        "dots.frame_rate": 75,
        "dots.speed": 5,
    },
}
KEYS = [f"{group.section}.{name}" for group in (DotField, FilterBank) for name in group.names()]
_ALTERNATIVES = (
    {"dots.density", "dots.count", "dots.density_per_second"},
    {"dots.duration", "dots.frames"},
)


@dataclass(frozen=True)
class Setup:
    """A stimulus and the filters that watch it.

    Args:
        dots: The stimulus; by default the paper's.
        filters: The filters; by default the paper's.

    Example:
        >>> Setup().replace({"dots.speed": 4, "filters.pooling": "centre"}).dots.speed
        4.0
    """

    dots: DotField = field(default_factory=DotField)
    filters: FilterBank = field(default_factory=FilterBank)

    def replace(self, changes: Mapping[str, Any]) -> "Setup":
        """Change some settings.

        Args:
            changes: Values by key, as for `--set`, such as `{"filters.pooling": "centre"}`.

        Returns:
            A changed copy.
        """
        check_keys(changes)
        return Setup(
            self.dots.replace(**section(changes, "dots")),
            self.filters.replace(**section(changes, "filters")),
        )

    def describe(self) -> dict[str, str]:
        """Every setting, as it would be written after `--set`."""
        return self.dots.describe() | self.filters.describe()

    def __str__(self) -> str:
        return f"{self.dots}\n{self.filters}"


def check_keys(changes: Mapping[str, Any]) -> None:
    for key in changes:
        if key not in KEYS:
            raise unknown("setting", key, KEYS)


def section(changes: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The changes under one prefix, with the text "none" standing for an unset option."""
    return {
        key.partition(".")[2]: None if _means_unset(key, value) else value
        for key, value in changes.items()
        if key.startswith(f"{name}.")
    }


def _means_unset(key: str, value: Any) -> bool:
    return isinstance(value, str) and value.lower() == "none" and key != "filters.normalisation"


def read_toml(path: str | Path) -> dict[str, Any]:
    """A TOML file with its tables flattened to dotted keys."""

    def flatten(table: dict[str, Any], prefix: str) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for key, value in table.items():
            name = prefix + key
            flat |= flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
        return flat

    try:
        return flatten(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), "")
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Changes in which each layer overrides those before it."""
    changes: dict[str, Any] = {}
    for layer in layers:
        for keys in _ALTERNATIVES:
            if keys & layer.keys():
                changes = {key: value for key, value in changes.items() if key not in keys}
        changes |= layer
    return changes


def preset_changes(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[name]


def preset(name: str) -> Setup:
    """The dots and filters of a published model, or another program's rules for dots.

    Args:
        name: `laquitaine2018`, `laquitaine2018-code`, `kiani2008`, `psychopy`, `jspsych` or
            `shadlen`.

    Returns:
        Those settings, with the defaults for the rest.

    Example:
        >>> preset("psychopy").dots.lifetime
        3
    """
    return Setup().replace(preset_changes(name))
