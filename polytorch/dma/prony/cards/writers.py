"""The solvers, and the cards for all of them. docs/prony.md gives their manuals' conventions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from polytorch.dma.prony.cards import abaqus, ansys, comsol, header, lsdyna
from polytorch.dma.prony.cards.constants import Constants, bulk_of, constants_of
from polytorch.dma.prony.cards.material import (
    Material,
    NoCardError,
    fit_material,
    with_fewer_terms,
)
from polytorch.dma.prony.cards.options import CardOptions
from polytorch.dma.prony.cards.tolerance import LIMITS, good_ranges, is_tolerable, needs_more_terms
from polytorch.dma.prony.maxwell.terms import MOST_TERMS
from polytorch.dma.prony.superposition.master_curve import MasterCurve


class Writer(NamedTuple):
    solver: str
    write: Callable[[Constants, CardOptions, Sequence[str]], dict[str, list[str]]]  # lines by file
    most_terms: int = MOST_TERMS
    takes_shift_law: bool = True
    takes_relaxing_bulk: bool = False
    units: str = ""  # where they are not the user's to choose


WRITERS = {
    "abaqus": Writer("Abaqus", abaqus.write, takes_relaxing_bulk=True),
    "ansys": Writer("ANSYS", ansys.write, takes_relaxing_bulk=True),
    "comsol": Writer("COMSOL", comsol.write, units=comsol.UNITS),
    "lsdyna": Writer("LS-DYNA", lsdyna.write, lsdyna.MOST_TERMS, takes_shift_law=False),
}


@dataclass(frozen=True)
class Cards:
    """The text of each solver's card is an attribute: `abaqus`, `ansys`, `comsol`, `lsdyna`."""

    texts: dict[str, dict[str, str]]  # by the keys of `WRITERS`, then by file name
    material: Material
    constants: Constants
    options: CardOptions
    notes: list[str]  # the header, and how any solver's card differs from it

    def __getattr__(self, solver: str) -> str:
        if solver not in WRITERS or solver not in self.texts:
            raise AttributeError(f"There is no card called {solver!r}.")
        return next(iter(self.texts[solver].values()))

    @property
    def files(self) -> dict[str, str]:
        return {name: text for files in self.texts.values() for name, text in files.items()}


def write_cards(curve: MasterCurve, options: CardOptions, info: Mapping[str, Any]) -> Cards:
    material_under = cache(partial(fit_material, curve))
    material = material_under(options.shift_law)
    if not is_tolerable(curve, material):
        raise NoCardError(_why_no_card(curve, material, options))
    bulk = bulk_of(material, options)
    texts, notes = {}, header.notes(curve, material, bulk, options)
    for key, writer in WRITERS.items():
        if options.constant_poisson and not writer.takes_relaxing_bulk:
            notes.append(f"{writer.solver} gets a card only with a constant bulk modulus.")
            continue
        own = material if writer.takes_shift_law or not material.law else material_under("none")
        own = with_fewer_terms(curve, own, writer.most_terms)
        if own is not material:
            is_written = is_tolerable(curve, own)
            notes.append(_how_it_differs(writer.solver, own, is_written))
            if not is_written:
                continue
        its = replace(options, units=writer.units or options.units)
        sentences = [header.origin(info), *header.notes(curve, own, bulk, its)]
        files = writer.write(constants_of(own, bulk.modulus_Pa, its), its, sentences)
        texts[key] = {name: "\n".join(lines) + "\n" for name, lines in files.items()}
    constants = constants_of(material, bulk.modulus_Pa, options)
    return Cards(texts, material, constants, options, notes)


def _how_it_differs(solver: str, material: Material, is_written: bool) -> str:
    terms = f"{len(material.model.spectrum)} terms and no shift law"
    errors = header.errors(material, material.error_percent)
    if is_written:
        return f"The {solver} card has {terms}. Its mean error on the master curve is {errors}."
    return f"{solver} gets no card: with {terms}, the mean error would be {errors}. {LIMITS}"


def _why_no_card(curve: MasterCurve, material: Material, options: CardOptions) -> str:
    errors = header.errors(material, material.error_percent)
    cause = f"No card is written, as it would be too far from the data: {errors}. {LIMITS}"
    if needs_more_terms(curve, material):
        cause += " The series has few terms for its decades; more --terms may help."
    if not (ranges := good_ranges(curve, options.shift_law)):
        narrower = " No narrower range gives a good one either." * curve.verdict.is_tested
        return f"{cause}{narrower} See the residuals in the report."
    listed = " and ".join("from {} to {}".format(*map(options.degrees, ends)) for ends in ranges)
    low, high = max(ranges, key=lambda ends: ends[1] - ends[0])
    typed = " ".join(options.degrees(end).replace(" ", "").replace("°", "") for end in (low, high))
    return f"{cause} A good card is possible {listed}. Choose a range, as in --between {typed}."
