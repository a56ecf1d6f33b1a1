"""What an observer's name means: a rule, a source of evidence and modifiers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from likelihoods import Parameter
from likelihoods.evidence import SOURCES, Evidence, Source
from likelihoods.formulas import VON_MISES, FormulaEvidence
from motionsim._support.errors import InputError, unknown
from observers.pipeline.modifiers import (
    MODIFIERS,
    STAGES,
    Modifier,
    Stage,
    Values,
    needs_directions,
    needs_prior,
)
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.reports import KAPPA_MOTOR, LAPSE
from observers.pipeline.states import STATE_GAIN
from observers.rules import RULES, Rule
from observers.trials import Trials
from observers.trials.table import ONE_LEVEL

_LATE_STAGES = ("direction", "report", "states")
_FULLY_NESTED = 2  # modifiers up to which every simpler observer is fitted first


@dataclass(frozen=True)
class Structure:
    rule: Rule
    source: Source
    modifiers: tuple[Modifier, ...] = ()
    has_prior: bool = True
    has_choices: bool = False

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
        modifiers = tuple(sorted(named, key=lambda modifier: STAGES.index(modifier.stage)))
        try:
            structure = cls(RULES[first], _source(of_sources.keys() & words), modifiers)
            for problem in structure._problems():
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
        if self.at("evidence") and not self.source.warps:
            yield (
                f"+efficient shifts one likelihood curve by fractions of a degree, but {source} "
                "has no such curve; try +population or +vector"
            )
        for name, count in Counter(parameter.name for parameter in self.parameters).items():
            if count > 1:
                yield f"two of its pieces have a parameter called {name}"

    @property
    def name(self) -> str:
        words = [self.rule.name, self.source.name, *(each.name for each in self.modifiers)]
        return "+".join(word for word in words if word != VON_MISES)

    def at(self, stage: Stage) -> list[Modifier]:
        return [modifier for modifier in self.modifiers if modifier.stage == stage]

    @property
    def by_stimulus(self) -> list[Parameter]:
        """The source's parameters that have a value for each coherence."""
        return [each for each in self.source.parameters if each.per in ("stimulus", "coherence")]

    @property
    def evidence_parameters(self) -> list[Parameter]:
        """Those that set each stimulus's evidence."""
        laws = [p for modifier in self.at("coherence") for p in modifier.parameters]
        return [p for p in self.source.parameters if not (laws and p in self.by_stimulus)] + laws

    @cached_property
    def parameters(self) -> list[Parameter]:
        def of(*stages: Stage) -> list[Parameter]:
            return [p for stage in stages for each in self.at(stage) for p in each.parameters]

        has_kappa = self.has_prior and self.rule.uses_prior_strength
        return [
            *self.evidence_parameters,
            *of("evidence"),
            *[KAPPA_PRIOR] * has_kappa,
            *of("shape", "strength"),
            *self.rule.parameters,
            *[KAPPA_MOTOR] * (not self.has_choices),
            *of("direction", "report"),
            LAPSE,
            *(each for each in of("states") if has_kappa or each != STATE_GAIN),
        ]

    @property
    def effort(self) -> float:
        """How many spread-out starts it needs, as a multiple of the usual count."""
        late = [each.effort for each in self.modifiers if each.stage in _LATE_STAGES]
        efforts = late or [each.effort for each in self.modifiers]
        return max(efforts, default=1) * (0.5 if self.source.coupled else 1)  # rings smooth cusps

    @property
    def refines(self) -> bool:
        """Whether it only adds to the report of a simpler observer that had a whole search."""
        return any(each.stage in _LATE_STAGES for each in self.modifiers)

    @property
    def is_built_in(self) -> bool:
        """Whether its pieces, and those of the observers nested in it, are all our own."""
        build = self.source.build
        functions = [
            self.rule.mix,
            getattr(build, "func", build),
            *(m.apply for m in self.modifiers),
        ]
        homes = {each.__module__.partition(".")[0] for each in functions}
        ours = homes <= {"likelihoods", "observers"} and functions[1] is not FormulaEvidence
        return ours and all(other.is_built_in for other, _ in self.nested())

    def fine_enough(self, evidence: Evidence) -> Evidence:
        """The cheapest form of the evidence that is exact for these read-outs."""
        smooth = all(each.smooth for each in self.rule.read_outs if each.uses_evidence)
        return evidence.for_sums() if smooth else evidence

    def nested(self) -> list[tuple["Structure", list[Values]]]:
        """Simpler observers to fit first. With each come the values that make this one equal to
        it, and then other values to start from.

        Long names drop only their last word, so that the count grows in step with the length.
        """
        optional = [modifier for modifier in self.modifiers if modifier.neutral is not None]
        last_only = optional and (optional[-1].stage in _LATE_STAGES or optional[_FULLY_NESTED:])
        found = [
            (
                replace(self, modifiers=tuple(m for m in self.modifiers if m is not dropped)),
                [dropped.neutral or {}, *dropped.starts],
            )
            for dropped in (optional[-1:] if last_only else optional)
        ]
        if last_only:
            return found
        simpler = [(replace(self, source=SOURCES[n]), v) for n, v in self.source.nests.items()]
        simpler += [(replace(self, rule=RULES[n]), v) for n, v in self.rule.nests.items()]
        for other, equal in simpler:
            added = [p for p in self.parameters if p.name in equal and p != KAPPA_PRIOR]
            starts = [{p.name: v} for p in added for v in p.typical]
            starts += [{KAPPA_PRIOR.name: KAPPA_PRIOR.middle}] * (KAPPA_PRIOR.name in equal)
            if not any(other._problems()):
                found.append((other, [equal, *starts]))
        return found

    def suited_to(self, trials: Trials) -> "Structure":
        """The form that it takes on these trials, or an error if they lack what it needs."""
        for lack in filter(None, self._needs(trials)):
            raise InputError(f"{self.name} needs {lack}.")
        forms = ((trials.has_choices and m.for_choices) or m for m in self.modifiers)
        return Structure(self.rule, self.source, tuple(forms), trials.has_prior, trials.has_choices)

    def _needs(self, trials: Trials) -> Iterator[str | None]:
        if self.rule.needs_learnt_prior:
            yield needs_prior(trials)
        if not self.source.rotates or (trials.has_prior and self.rule.uses_prior_strength):
            yield needs_directions(trials)
        yield from (modifier.needs(trials) for modifier in self.modifiers if modifier.needs)
        if self.source.bank and trials.period != 360:
            yield "directions of motion, and these trials are orientations"
        level = trials.table["coherence"].iloc[0]
        if (self.source.bank or self.at("coherence")) and isinstance(level, str):
            yield "each trial's coherence as a number" + (
                "; name the column with --column coherence=NAME"
                if level == ONE_LEVEL
                else f', not a label such as "{level}"'
            )


def _source(words: set[str]) -> Source:
    for name, source in SOURCES.items():
        if set(name.split("+")) == (words or {VON_MISES}):
            return source
    for word in words - SOURCES.keys():
        whole = next(name for name in SOURCES if word in name.split("+"))
        raise InputError(f"+{word} belongs to +{whole}, so it needs +{whole.partition('+')[0]}")
    raise InputError("an observer has one source of evidence")
