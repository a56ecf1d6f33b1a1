"""Finding or building the banks that some stimuli need."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from likelihoods.bank import Bank, BankOptions
from likelihoods.evidence import Changes, Source, Stimulus
from likelihoods.ladder import bank_levels, neighbours
from motionsim import InputError, Setup
from motionsim._support import limits
from motionsim._support.settings import as_text
from motionsim.config import layered


def _coherences(stimuli: Sequence[Stimulus]) -> dict[Changes, list[float]]:
    found: dict[Changes, list[float]] = {}
    for coherence, changes in stimuli:
        found.setdefault(changes, []).append(coherence)
    return found


def _require(bank: Bank, coherences: Sequence[float]) -> Bank:
    for coherence in coherences:
        neighbours(coherence, bank.coherences, bank._shown)
    return bank


def check_stimuli(stimuli: Sequence[Stimulus], options: BankOptions) -> None:
    """Refuse too many or impossible settings, before any bank is built."""
    limits.BANKS.check(len(wanted := _coherences(stimuli)))
    for changes in wanted:
        options.setup.replace(dict(changes))


def requests_for(
    kind: type[Bank],
    stimuli: Sequence[Stimulus],
    options: BankOptions,
    known: Mapping[Changes, Bank],
) -> dict[Changes, tuple[list[float], BankOptions]]:
    """The coherences and options of a bank for any stimuli that the `known` banks do not serve."""
    check_stimuli(stimuli, options)
    missing = {}
    for changes, coherences in _coherences(stimuli).items():
        with suppress(KeyError, InputError):
            _require(known[changes], coherences)
            continue
        own = replace(options, setup=options.setup.replace(dict(changes)))
        levels = bank_levels(coherences, kind._shown_by(own.setup.dots))
        kind._check_buildable(levels, own.setup)
        missing[changes] = levels, own
    return missing


def banks_for(
    source: Source, stimuli: Sequence[Stimulus], options: BankOptions, known: Mapping[Changes, Bank]
) -> dict[Changes, Bank]:
    """The `known` banks, with others built for any stimuli that they do not serve."""
    assert source.bank
    missing = requests_for(source.bank, stimuli, options, known)
    return {**known, **{changes: source.bank._build(*each) for changes, each in missing.items()}}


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
        own = base.replace(dict(changes)).dots
        unset = sorted(varied - dict(changes).keys())
        settings = {key: as_text(getattr(own, key.removeprefix("dots."))) for key in unset}
        settings = layered(settings, dict(changes))
        showing = [bank for bank in given if bank._shows(settings)]
        if len(showing) != 1:
            raise InputError(
                f"{len(showing)} of the given {given[0].kind} banks show the trials' dots"
                f"{f' with {as_text(settings)}' * bool(settings)}. Give one bank "
                "for each setting of the dots, or none to have them built."
            )
        banks[changes] = _require(showing[0], coherences)
    return banks


def check_given(bank: Bank, options: BankOptions, varied: Collection[str] = ()) -> None:
    """Refuse options that a bank which is already built would silently ignore.

    The trials themselves give the settings in `varied`.
    """
    defaults, own = Setup().describe(), bank.describe()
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
            bank._shows({key: value}) if key.startswith("dots.") else own.get(key, value) == value
        ):
            raise InputError(
                f"{bank.path.name} was not built with {key} = {value}, and a given bank is "
                "used as it is. Leave out that option, or the bank."
            )
