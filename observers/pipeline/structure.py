"""What an observer's name means: a rule, a source of evidence and modifiers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from likelihoods import Parameter
from likelihoods.evidence import SOURCES, Source
from likelihoods.formulas import KAPPA_EVIDENCE, SENSITIVITY, VON_MISES, FormulaEvidence
from motionsim._support.errors import InputError, unknown
from observers.pipeline.modifiers import (
    LATE_SLOTS,
    MODIFIERS,
    OF_PRIOR,
    OF_REPORT,
    OF_SENSES,
    SLOTS,
    Modifier,
    Values,
    needs_directions,
    needs_prior,
)
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.responses import LAPSE, Estimates, Response, response_of
from observers.pipeline.states import KAPPA_PRIOR_OF_STATES, STATE_GAIN
from observers.rules import RULES, Rule
from observers.trials import Trials
from observers.trials.table import ONE_LEVEL

_FULLY_NESTED = 2  # modifiers up to which every simpler observer is fitted first
_FINER = {  # down to a standard deviation of 0.06°
    KAPPA_EVIDENCE: replace(KAPPA_EVIDENCE, bounds=(0, 1e6)),
    SENSITIVITY: replace(SENSITIVITY, bounds=(0, 1e3)),
}


@dataclass(frozen=True)
class Structure:
    """The pieces of an observer. `suited_to` gives the form that they take on some trials."""

    rule: Rule
    source: Source
    modifiers: tuple[Modifier, ...] = ()
    has_prior: bool = True
    response: Response = field(default_factory=Estimates)

    @classmethod
    def parse(cls, name: str) -> "Structure":
        first, *words = (part.strip() for part in name.split("+"))
        if first not in RULES:
            raise unknown("rule", first, [*RULES, "published"] if first != "published" else RULES)
        of_sources = dict.fromkeys(word for source in SOURCES for word in source.split("+"))
        for word in words:
            if word not in of_sources and word not in MODIFIERS:
                raise unknown("modifier", word, [*of_sources, *MODIFIERS])
            if word in of_sources and word in MODIFIERS:
                raise InputError(f'"{word}" names both a source and a modifier; rename yours.')
        named = (MODIFIERS[word] for word in MODIFIERS if word in words)
        modifiers = tuple(sorted(named, key=lambda modifier: SLOTS.index(modifier.slot)))
        try:
            structure = cls(RULES[first], _source(of_sources.keys() & words), modifiers)
            if problem := next(structure._problems(), None):
                raise InputError(problem)
        except InputError as error:
            raise InputError(f'"{name}" is not meaningful: {error}.') from None
        return structure

    def _problems(self) -> Iterator[str]:
        rule, source = self.rule, self.source.name
        if (self.at("shape") or self.at("strength")) and not rule.uses_prior_strength:
            yield f"{rule.name} uses no prior, so there is none to modify"
        if self.at("shape") and not rule.uses_prior_shape:
            yield (
                f"{rule.name} uses only the prior's mean and strength, so "
                f"+{self.at('shape')[0].name}, which changes its shape, would have no effect"
            )
        if self.at("coherence") and len(self.by_stimulus) != 1:
            yield f"+power-law replaces a value for each coherence, and {source} has no such value"
        if self.at("evidence") and not self.source.is_continuous:
            yield (
                f"+efficient shifts one likelihood curve by fractions of a degree, but {source} "
                "has no such curve; try +population or +vector"
            )
        for name, count in Counter(parameter.name for parameter in self.parameters).items():
            if count > 1:
                yield f"two of its pieces have a parameter called {name}"

    @property
    def name(self) -> str:
        words = [self.rule.name, self.source.name, *(modifier.name for modifier in self.modifiers)]
        return "+".join(word for word in words if word != VON_MISES)

    def at(self, slot: str) -> list[Modifier]:
        return [modifier for modifier in self.modifiers if modifier.slot == slot]

    def parameters_at(self, *slots: str) -> list[Parameter]:
        return [p for slot in slots for modifier in self.at(slot) for p in modifier.parameters]

    @property
    def by_stimulus(self) -> list[Parameter]:
        """The source's parameters that have a value for each coherence."""
        return [p for p in self.source.parameters if p.per in ("stimulus", "coherence")]

    @property
    def evidence_parameters(self) -> list[Parameter]:
        """Those that set each stimulus's evidence."""
        if laws := self.parameters_at("coherence"):
            return [p for p in self.source.parameters if p not in self.by_stimulus] + laws
        if self.response.resolves_fractions:  # a choice can be far finer than a bin
            return [_FINER.get(p, p) for p in self.source.parameters]
        return list(self.source.parameters)

    @property
    def of_senses(self) -> list[Parameter]:
        """All that the likelihood curves depend on."""
        return list(dict.fromkeys([*self.evidence_parameters, *self.parameters_at(*OF_SENSES)]))

    @property
    def learns_prior(self) -> bool:
        """Whether it has a `kappa_prior`. Otherwise its learnt prior is flat."""
        return self.has_prior and self.rule.uses_prior_strength

    @property
    def has_expectations(self) -> bool:
        """Whether its predictions depend on which stimuli it expects.

        They shape its likelihood, and set the weights of filters. A bare vector's likelihood
        peaks in the vector's own direction, whatever is expected.
        """
        return self.source.expects and (bool(self.source.bank) or self.rule.uses_prior_shape)

    @property
    def uses_previous(self) -> bool:
        return any(modifier.uses_previous for modifier in self.modifiers)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """All that it has, in the order of the pipeline."""
        parameters = [
            *self.of_senses,
            KAPPA_PRIOR_OF_STATES if self.at("states") else KAPPA_PRIOR,
            *self.parameters_at(*OF_PRIOR),
            *self.rule.parameters,
            *self.response.parameters,
            *self.parameters_at(*OF_REPORT),
            LAPSE,
            *self.parameters_at("states"),
        ]
        if self.learns_prior:
            return parameters
        return [p for p in parameters if p not in (KAPPA_PRIOR, KAPPA_PRIOR_OF_STATES, STATE_GAIN)]

    @property
    def effort(self) -> float:
        """How many spread-out starts it needs, as a multiple of the usual count."""
        late = [modifier for modifier in self.modifiers if modifier.slot in LATE_SLOTS]
        effort = max((modifier.effort for modifier in late or self.modifiers), default=1)
        return effort / 2 if self.source.curves == "rings" else effort  # rings smooth the cusps

    @property
    def starts(self) -> list[Values]:
        """Where other optima are known to lie: a keen observer who often guesses."""
        if self.response.lapsing is None:
            return []
        keen = {p.name: p.typical[1] for p in self.evidence_parameters if not self.source.bank}
        return [keen | {LAPSE.name: self.response.lapsing}]

    @property
    def refines(self) -> bool:
        """Whether it only adds to the report of a simpler observer that had a whole search."""
        return any(modifier.slot in LATE_SLOTS for modifier in self.modifiers)

    @property
    def is_built_in(self) -> bool:
        """Whether its pieces, and those of the observers nested in it, are all our own."""
        return (
            self.rule.mix.__module__ == Rule.__module__
            and getattr(self.source.build, "func", None) is not FormulaEvidence
            and all(modifier.built_in for modifier in self.modifiers)
            and all(simpler.structure.is_built_in for simpler in self.nested())
        )

    def nested(self) -> list["Nested"]:
        """Simpler observers to fit first.

        Long names drop only their last word, so that the count grows in step with the length.
        """
        optional = [modifier for modifier in self.modifiers if modifier.neutral is not None]
        if len(optional) > _FULLY_NESTED or (optional and optional[-1].slot in LATE_SLOTS):
            return [self._without(optional[-1])]
        nested = [self._without(modifier) for modifier in optional]
        simpler = [(replace(self, source=SOURCES[n]), v) for n, v in self.source.nests.items()]
        simpler += [(replace(self, rule=RULES[n]), v) for n, v in self.rule.nests.items()]
        for other, equal in simpler:
            if any(other._problems()):
                continue
            added = [p for p in self.parameters if p.name in equal and p != KAPPA_PRIOR]
            starts: list[Values] = [{p.name: value} for p in added for value in p.typical]
            if KAPPA_PRIOR.name in equal:  # a climb would stick at a flat prior
                starts.append({KAPPA_PRIOR.name: KAPPA_PRIOR.middle})
            else:
                starts.insert(0, equal)
            nested.append(Nested(other, equal, starts))
        return nested

    def _without(self, dropped: Modifier) -> "Nested":
        others = tuple(modifier for modifier in self.modifiers if modifier is not dropped)
        equal = dropped.neutral or {}
        return Nested(replace(self, modifiers=others), equal, [equal, *dropped.starts])

    def suited_to(self, trials: Trials) -> "Structure":
        """The form that it takes on these trials, or an error if they lack what it needs."""
        if lack := next(filter(None, self._needs(trials)), None):
            raise InputError(f"{self.name} needs {lack}.")
        response = response_of(trials)
        forms = (modifier.forms.get(type(response), modifier) for modifier in self.modifiers)
        return Structure(self.rule, self.source, tuple(forms), trials.has_prior, response)

    def _needs(self, trials: Trials) -> Iterator[str | None]:
        source = self.source
        if self.rule.needs_learnt_prior:
            yield needs_prior(trials)
        if not source.rotates or (trials.has_prior and self.rule.uses_prior_strength):
            yield needs_directions(trials)
        yield from (modifier.needs(trials) for modifier in self.modifiers if modifier.needs)
        has_memory = self.at("states") or self.at("strength") or self.uses_previous
        ours = all(modifier.built_in for modifier in self.modifiers)
        if has_memory and ours and trials.has_blocks and not trials.table["trial"].any():
            yield "the order of the trials, and here none follows another, as in a table of counts"
        if source.bank and trials.period != 360:
            yield "directions of motion, and these trials are orientations"
        level = trials.table["coherence"].iloc[0]
        if (source.bank or self.at("coherence")) and isinstance(level, str):
            if level == ONE_LEVEL:
                yield "each trial's coherence as a number; name it with --column coherence=NAME"
            yield f'each trial\'s coherence as a number, not a label such as "{level}"'
        if source.bank and source.settings is not None:
            for key in trials.stimulus_columns:
                if key not in source.settings and trials.table[key].nunique() > 1:
                    yield (
                        f"trials that are alike in {key}, since it cannot tell them apart. Use "
                        "+population, or fit one value at a time with --where"
                    )


class Nested(NamedTuple):
    """A simpler observer that another one contains."""

    structure: Structure
    equal: Values
    """The values at which the other one equals it."""
    starts: list[Values]
    """Where the other one's climbs begin, as changes to this one's optimum."""


def _source(words: set[str]) -> Source:
    for name, source in SOURCES.items():
        if set(name.split("+")) == (words or {VON_MISES}):
            return source
    for word in words - SOURCES.keys():
        whole = next(name for name in SOURCES if word in name.split("+"))
        raise InputError(f"+{word} belongs to +{whole}, so it needs +{whole.partition('+')[0]}")
    raise InputError("an observer has one source of evidence")
