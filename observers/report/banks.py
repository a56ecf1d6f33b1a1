"""Sections on stimuli, filters and banks."""

from contextlib import suppress
from functools import partial
from io import BytesIO

import numpy as np
from PIL import Image

from likelihoods import Bank, MotionEnergyBank, Population
from likelihoods import plot as bank_plot
from motionsim import InputError, plot, render
from observers.report.page import Panel, Report, Section

_ANIMATED_FRAMES = 60


def stimulus_section(bank: MotionEnergyBank) -> Section:
    field, filters, coherence = bank.dots, bank.filters, bank.coherences.max()
    dots = field.simulate(coherence, direction=45, seed=bank.seed)
    responses = filters.respond(dots)[0]
    shown = type(dots)(dots.xy[:, :_ANIMATED_FRAMES], field)
    movie = (255 * render(shown, 200 / field.aperture)[0].clip(0, 1)).astype(np.uint8)
    first, *rest = map(Image.fromarray, movie)
    first.save(gif := BytesIO(), "GIF", save_all=True, append_images=rest, duration=60, loop=0)
    return Section(
        "Stimulus and filters",
        f"One stimulus of {field.count} dots at {100 * coherence:g}% coherence, moving toward 45°, "
        "and the filters that watch it. The animation is slowed down.",
        [
            Panel("dots", partial(plot.dot_paths, dots)),
            Panel(
                "population response",
                partial(plot.population, responses, float(filters.decode(responses, field))),
            ),
            Panel("space-time profile", partial(plot.space_time, filters, field.frame_rate)),
            Panel("direction tuning", partial(plot.direction_curves, filters, field.frame_rate)),
            Panel("spatial tuning", partial(plot.spatial_curves, filters)),
            Panel("temporal tuning", partial(plot.temporal_curves, filters, field.frame_rate)),
        ],
        {"Measured tuning": filters.tuning(field.frame_rate)},
        gif.getvalue(),
    )


def bank_section(bank: Bank) -> Section:
    return Section(
        f"The {bank.kind} bank",
        f"{bank.samples:,} stimuli at each coherence: {bank.stimulus()}. {bank.explanation}",
        [
            Panel(f"{bank.kind} evidence {bank.checksum[:6]}", partial(bank_plot.evidence, bank)),
            Panel(
                f"{bank.kind} likelihoods {bank.checksum[:6]}", partial(bank_plot.likelihoods, bank)
            ),
        ],
        {"Precision and bias (deg)": bank.summary()},
    )


def population_section(population: Population, text: str) -> Section:
    return Section(
        "The population read-out",
        "A +population observer adds up the channels' vectors, each with its best weight. The "
        f"sum's angle gives the direction, and its length how far to trust it. {text}",
        [
            Panel("population vectors", partial(bank_plot.population_vectors, population)),
            Panel("population likelihoods", partial(bank_plot.population_likelihoods, population)),
            Panel("channel weights", partial(bank_plot.channel_weights, population)),
        ],
    )


def sections_of(bank: Bank, with_stimulus: bool) -> list[Section]:
    if with_stimulus and isinstance(bank, MotionEnergyBank):
        return [stimulus_section(bank), bank_section(bank)]
    return [bank_section(bank)]


def bank_report(bank: Bank) -> Report:
    lengths = bank.summary()["resultant_length"]
    finding = (
        f"This bank holds {bank.samples:,} stimuli at each of {len(bank.coherences)} coherence(s). "
        f"Its mean resultant length runs from {lengths.min():.3f} to {lengths.max():.3f}."
    )
    sections = sections_of(bank, True)
    if isinstance(bank, MotionEnergyBank):
        with suppress(InputError):  # an old file may hold filters that no observer can now use
            text = "Here there is no noise, and the coherences are equally common."
            sections.append(population_section(Population(bank), text))
    return Report(f"A {bank.kind} bank", [finding], [], sections, bank.describe())
