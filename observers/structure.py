"""What an observer's name means: a rule × an evidence source × a prior."""

from dataclasses import dataclass, replace

from motionsim._support.errors import InputError, unknown
from observers.parameters import KAPPA_MOTOR, KAPPA_PRIOR, LAPSE, OF_EVIDENCE, TAU, Parameter
from observers.priors import PRIOR_MODIFIERS, PriorModifier
from observers.rules import RULES, Rule
from observers.trials import Trials
from observers.trials.table import ONE_LEVEL

SOURCES = {"per-dot": "kappa_dot", "motion-energy": None}
"""The kinds of bank, and the parameter that each is fitted with."""


@dataclass(frozen=True)
class Structure:
    rule: Rule
    source: str | None = None
    """The kind of bank, or None for von Mises evidence."""
    noise: bool = False
    modifiers: tuple[PriorModifier, ...] = ()
    learning: bool = False

    @classmethod
    def parse(cls, name: str) -> "Structure":
        first, *extras = (part.strip() for part in name.split("+"))
        if first not in RULES:
            raise unknown("rule", first, [*RULES, "published"] if first != "published" else RULES)
        choices = [*SOURCES, "noise", *PRIOR_MODIFIERS, "learning"]
        for extra in extras:
            if extra not in choices:
                raise unknown("modifier", extra, choices)
        sources = [source for source in SOURCES if source in extras]
        modifiers = tuple(PRIOR_MODIFIERS[known] for known in PRIOR_MODIFIERS if known in extras)
        source = sources[0] if sources else None
        structure = cls(RULES[first], source, "noise" in extras, modifiers, "learning" in extras)
        problem = "an observer has one source of evidence" if sources[1:] else structure._problem()
        if problem:
            raise InputError(f'"{name}" is not meaningful: {problem}.')
        return structure

    def _problem(self) -> str | None:
        if self.noise and self.source != "motion-energy":
            return "noise is added to filter responses, so it needs +motion-energy"
        if (self.modifiers or self.learning) and not self.rule.uses_prior_strength:
            return f"{self.rule.name} uses no prior, so there is none to modify"
        if self.modifiers and not self.rule.uses_prior_shape:
            return (
                f"{self.rule.name} uses only the prior's mean and strength, so "
                f"+{self.modifiers[0].name}, which changes its shape, would have no effect"
            )
        return None

    @property
    def name(self) -> str:
        parts = [self.rule.name, self.source, "noise" * self.noise]
        parts += [*(modifier.name for modifier in self.modifiers), "learning" * self.learning]
        return "+".join(part for part in parts if part)

    @property
    def evidence_parameter(self) -> Parameter | None:
        name = "noise" if self.noise else SOURCES.get(self.source or "", "kappa_evidence")
        return OF_EVIDENCE[name] if name else None

    def parameters(self, has_prior: bool = True) -> list[Parameter]:
        every = [
            self.evidence_parameter,
            KAPPA_PRIOR if has_prior and self.rule.uses_prior_strength else None,
            *(modifier.parameter for modifier in self.modifiers),
            TAU if self.learning else None,
            *self.rule.parameters,
            KAPPA_MOTOR,
            LAPSE,
        ]
        return [parameter for parameter in every if parameter]

    def nested(self) -> list[tuple["Structure", dict[str, float]]]:
        """The next simpler observers, and the values at which this one becomes each."""
        simpler = [
            (replace(self, modifiers=tuple(m for m in self.modifiers if m != modifier)), name)
            for modifier in self.modifiers
            for name in [modifier.parameter.name]
        ]
        simpler += [(replace(self, learning=False), TAU.name)] * self.learning
        simpler += [(replace(self, noise=False), "noise")] * self.noise
        found = [(structure, {name: 0.0}) for structure, name in simpler]
        for name, values in self.rule.nests.items():
            if not (other := replace(self, rule=RULES[name]))._problem():
                found.append((other, dict(values)))
        return found

    def check(self, trials: Trials) -> None:
        """Refuse trials that lack what this observer needs."""
        reshaped = any(modifier.needs_learnt_prior for modifier in self.modifiers)
        if not trials.has_prior and (self.rule.needs_learnt_prior or self.learning or reshaped):
            problem = "a learnt prior, and the trials have no prior column (--column prior=NAME)"
        elif self.learning and not trials.has_blocks:
            problem = "to know where blocks begin; name the column with --column block=NAME"
        elif self.source and trials.period != 360:
            problem = "directions of motion, and these trials are orientations"
        elif self.source and isinstance(level := trials.table["coherence"].iloc[0], str):
            problem = "each trial's coherence as a number" + (
                "; name the column with --column coherence=NAME"
                if level == ONE_LEVEL
                else f', not a label such as "{level}"'
            )
        else:
            return
        raise InputError(f"{self.name} needs {problem}.")
