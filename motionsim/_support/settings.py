"""The base of every group of settings: frozen, validated and printable."""

from html import escape
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from motionsim._support.errors import InputError, unknown


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    section: ClassVar[str] = ""
    """The prefix of these settings in `--set` and in TOML files."""
    shorthands: ClassVar[tuple[str, ...]] = ()
    """Names that are accepted and turned into other settings."""

    def __init__(self, **values: Any) -> None:
        for name in values.keys() - set(self.names()):
            raise unknown("setting", self._key(name), map(self._key, self.names()))
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise self._explain(error.errors()[0]) from None

    @classmethod
    def names(cls) -> list[str]:
        """The settings that it accepts."""
        return [*cls.model_fields, *cls.shorthands]

    @classmethod
    def _key(cls, name: object) -> str:
        return f"{cls.section}.{name}" if cls.section else str(name)

    @classmethod
    def _explain(cls, problem: Any) -> InputError:
        context = problem.get("ctx", {})
        if isinstance(context.get("error"), InputError):
            return context["error"]
        key = cls._key(problem["loc"][0] if problem["loc"] else "")
        if problem["type"] == "literal_error":
            return unknown(key, problem["input"], context["expected"].split("'")[1::2])
        return InputError(f'{key} is "{problem["input"]}"; {problem["msg"].lower()}.')

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed, validated afresh.

        Args:
            **changes: New values, by name.

        Returns:
            The copy.
        """
        return type(self)(**{**dict(self), **changes})

    def describe(self) -> dict[str, str]:
        """Each setting as it would be written after `--set`."""
        return {self._key(name): as_text(value) for name, value in self}

    def __str__(self) -> str:
        return "\n".join(f"{key} = {value}" for key, value in self.describe().items())

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


def as_text(value: object) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(as_text, value))
    if isinstance(value, dict):
        return " ".join(f"{key}={as_text(each)}" for key, each in value.items()) or "none"
    if isinstance(value, float):
        return f"{value:.10g}"
    return "none" if value is None else str(value)
