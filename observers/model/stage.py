"""A step of the pipeline that declares its parameters, and is rerun only when they change."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from inspect import ismethod
from typing import Any
from weakref import proxy

from likelihoods import Parameter
from observers.pipeline.modifiers import Values
from observers.pipeline.slopes import Sloped, differenced

_KEPT_FOR_EACH = 2  # results, since each of two hidden states has values of its own


class Stage:
    """A function of some parameters, which remembers its last results.

    Args:
        parameters: Those that it depends on, itself or through the stages that it calls. It is
            given no others.
        compute: From plain values by name to the result.
        remembers: False for a stage that costs less than remembering does.
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        compute: Callable[[Values], Any],
        remembers: bool = True,
    ) -> None:
        if ismethod(compute):
            # Its owner keeps this stage, and a cycle would keep large results long after a fit.
            compute = partial(compute.__func__, proxy(compute.__self__))
        self.parameters, self._compute = list(dict.fromkeys(parameters)), compute
        self._names = [parameter.name for parameter in self.parameters]
        # Enough for the values at hand and a nudge of each parameter.
        self._room = _KEPT_FOR_EACH * (1 + len(self.parameters)) if remembers else 0
        self._results: dict[tuple[bytes, ...], Any] = {}

    def __call__(self, values: Values) -> Any:
        return self._at(*(values[name] for name in self._names))

    def with_slopes(self, values: Mapping[str, Sloped]) -> Sloped:
        """Its result, and the slopes that come from running it again for each nudge."""
        return differenced(self._at, *(values[name] for name in self._names))

    def _at(self, *values: Any) -> Any:
        if not self._room:
            return self._compute(dict(zip(self._names, values, strict=True)))
        key = tuple(value.tobytes() for value in values)
        result = self._results.pop(key, None)
        if result is None:
            if len(self._results) >= self._room:
                del self._results[next(iter(self._results))]  # the one unused for longest
            result = self._compute(dict(zip(self._names, values, strict=True)))
        self._results[key] = result
        return result
