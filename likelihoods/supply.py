"""Finding or building the banks that some stimuli need."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from likelihoods.bank import Bank, BankOptions
from likelihoods.stimulus import Changes, Stimulus
from motionsim import DotField, InputError, Setup
from motionsim._support import limits
from motionsim._support.settings import as_text
from motionsim.config import layered

Request = tuple[list[float], BankOptions]
"""The coherences of a bank, and how to build it."""


def _coherences(stimuli: Iterable[Stimulus]) -> dict[Changes, list[float]]:
    coherences: dict[Changes, list[float]] = {}
    for coherence, changes in dict.fromkeys(stimuli):
        coherences.setdefault(changes, []).append(coherence)
    return coherences


def requests_for(
    kind: type[Bank], stimuli: Iterable[Stimulus], options: BankOptions
) -> dict[Changes, Request]:
    """The bank that each setting of the dots needs. Too many or impossible ones are refused."""
    requests, wanted = {}, _coherences(stimuli)
    limits.BANKS.check(len(wanted))
    for changes, coherences in wanted.items():
        setup = options.setup.replace(dict(changes))
        kind._check_buildable(coherences, setup)
        requests[changes] = coherences, replace(options, setup=setup)
    return requests


def banks_for(
    kind: type[Bank], stimuli: Iterable[Stimulus], options: BankOptions, known: Collection[Bank]
) -> dict[Changes, Bank]:
    """A bank for each setting of the dots: one that is `known` if any will serve, or a new one."""
    by_dots = [(bank, DotField(**bank.settings["dots"]).describe()) for bank in known]
    banks, missing = {}, []
    for changes, coherences in _coherences(stimuli).items():
        wanted = kind._as_simulated(options.setup.replace(dict(changes)).dots).describe()
        serving = [bank for bank, dots in by_dots if dots == wanted and bank._has(coherences)]
        if serving:
            banks[changes] = serving[0]
        else:
            missing += [Stimulus(coherence, changes) for coherence in coherences]
    requests = requests_for(kind, missing, options)
    return banks | {changes: kind._build(*request) for changes, request in requests.items()}


def matching_banks(
    given: Sequence[Bank], stimuli: Sequence[Stimulus], base: Setup
) -> dict[Changes, Bank]:
    """For each setting of the dots, the one given bank that shows it.

    A stimulus that leaves out a setting which others give has that of `base`.
    """
    if any(bank.settings.get("filters") != given[0].settings.get("filters") for bank in given):
        raise InputError("One observer has one set of filters, but the banks' filters differ.")
    wanted, banks = _coherences(stimuli), {}
    varied = {key for changes in wanted for key, _ in changes}
    for changes, coherences in wanted.items():
        dots = base.replace(dict(changes)).dots
        unset = sorted(varied - dict(changes).keys())
        settings = {key: as_text(getattr(dots, key.removeprefix("dots."))) for key in unset}
        settings = layered(settings, dict(changes))
        showing = [bank for bank in given if bank._shows(settings)]
        if len(showing) != 1:
            shown = f"dots with {as_text(settings)}" if settings else "dots"
            raise InputError(
                f"{len(showing)} of the given {given[0].kind} banks show the trials' {shown}. Give "
                "one bank for each setting of the dots, or none to have them built."
            )
        banks[changes] = showing[0]
        for coherence in coherences:
            showing[0]._level(coherence)
    return banks


def check_given(bank: Bank, options: BankOptions, varied: Collection[str] = ()) -> None:
    """Refuse options that a bank which is already built would silently ignore.

    The trials themselves give the settings in `varied`.
    """
    defaults, built = Setup().describe(), bank.describe()
    asked = {
        key: value for key, value in options.setup.describe().items() if value != defaults[key]
    }
    asked = {key: v for key, v in layered(asked, dict.fromkeys(varied)).items() if v is not None}
    asked |= {
        "samples": as_text(options.samples or bank.samples),
        "seed": as_text(bank.seed if options.seed is None else options.seed),
    }
    for key, value in asked.items():
        if not (
            bank._shows({key: value}) if key.startswith("dots.") else built.get(key, value) == value
        ):
            raise InputError(
                f"{bank.path.name} was not built with {key} = {value}, and a given bank is "
                "used as it is. Leave out that option, or the bank."
            )
