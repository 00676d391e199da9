"""What a Tg run's report says."""

import pandas as pd

from polytorch.regression.report import sections
from polytorch.report.page import Report, Section
from polytorch.tg.fit import CONTRADICTED, TgFit
from polytorch.tg.report import plots
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import CONFLICT_K

SMALL_TABLE = 200  # polymers; so few do better on top of the shipped ones
DRAWN_ROWS, LISTED_ROWS = 9, 50
BASELINES = {
    "mean_mae_K": "the mean of the training rows",
    "nearest_mae_K": "the most similar training polymer",
    "fox_mae_K": "the Fox equation",
}
COMPARED = {
    "shipped_mae_K": "the shipped model",
    "own_mae_K": "your rows alone",
    "pooled_mae_K": "pooled",
}


def report(fit: TgFit, settings: TgSettings) -> Report:
    evaluation = fit.evaluation
    parts = [*_comparison(fit), *sections.accuracy(evaluation), *_baselines(fit), *_worst(fit)]
    parts += [*_contradicted(fit), *sections.method(evaluation, settings)]
    if len(fit.conflicts):
        text = f"These polymers have rows more than {CONFLICT_K:g} K apart. All rows were used."
        table = fit.conflicts.rename(columns={"least_K": "least Tg, K", "most_K": "most Tg, K"})
        parts.append(Section("Conflicting duplicates", [text], table))
    if fit.rows.left_out:
        parts.append(Section("Polymers left out", fit.rows.left_out))
    title = f"Glass transition model, {settings.recipe} recipe"
    return Report(title, sections.summary(evaluation), _notices(fit, settings), parts)


def _notices(fit: TgFit, settings: TgSettings) -> list[str]:
    info, notices = fit.model.info, sections.notices(fit.evaluation, settings)
    if families := settings.data.families:
        notices.append(f"{len(fit.predictions)} rows belong to {', '.join(families)}.")
    if info["descriptors"] is None:
        given = fit.rows.table.select_dtypes(["number", "bool"])
        others = [str(name) for name in given if name not in ("tg_K", *fit.model.columns)]
        unused = f" Not used: {', '.join(others)}." if others else ""
        notices.append(f"Inputs: {', '.join(fit.model.columns)}.{unused} Choose with data.inputs.")
    if info["constants"] and info["descriptors"] != "default":
        notices.append(f"Dropped as constant: {', '.join(info['constants'])}.")
    if compared := fit.metrics.get("comparison"):
        errors = [f"{words} {compared[key]:.1f} K" for key, words in COMPARED.items()]
        known = compared["known_to_shipped"]
        flattered = f" The shipped model has seen {known} of them." if known else ""
        notices.append(
            f"Mean absolute errors on all your rows, each left out in turn: {'; '.join(errors)}."
            + flattered
        )
    if len(fit.contradicted):
        notices.append(f"The other rows contradict {len(fit.contradicted)} row(s); check them.")
    could_pool = info["descriptors"] == "default" and not (settings.base or settings.data.inputs)
    if could_pool and (count := len(set(fit.rows.polymers))) < SMALL_TABLE:
        notices.append(
            f"{count} polymers are few. Add base=tg to learn from the shipped measurements as well."
        )
    return notices


def _comparison(fit: TgFit) -> list[Section]:
    if not (compared := fit.metrics.get("comparison")):
        return []
    text = [f"Each of your {compared['rows']} rows is predicted without its polymer's own value."]
    if known := compared["known_to_shipped"]:
        text.append(f"The shipped model cannot do that: it knows {known}, which flatters it.")
    table = _errors({words: compared[key] for key, words in COMPARED.items()}, "model")
    return [Section("Shipped, own and pooled", text, table)]


def _baselines(fit: TgFit) -> list[Section]:
    if not (baselines := fit.metrics["baselines"]):
        return []
    rows = fit.evaluation.held_out
    errors = {"this model": (rows["value"] - rows["given"]).abs().mean()}
    errors |= {BASELINES[key]: error for key, error in baselines.items()}
    text = f"The {sections.origin(fit.evaluation)} rows, beside guesses that need no model."
    return [Section("Baselines", [text], _errors(errors, "prediction"))]


def _errors(errors: dict[str, float], heading: str) -> pd.DataFrame:
    return (
        pd.Series(errors).round(1).rename_axis(heading).reset_index(name="mean absolute error, K")
    )


def _worst(fit: TgFit) -> list[Section]:
    worst = sections.worst_rows(fit.evaluation)
    text = (
        f"The largest {sections.origin(fit.evaluation)} errors, with their rows in predictions.csv."
    )
    return [_rows_section("Worst predictions", text, worst, fit)] if len(worst) else []


def _contradicted(fit: TgFit) -> list[Section]:
    headings = {"given_K": "given, K", "expected_K": "from the other rows, K"}
    rows = fit.contradicted.head(LISTED_ROWS).rename(columns=headings)
    text = (
        f"The other rows predict these more than {CONTRADICTED:g} half-widths of the 90% interval "
        "away. Each has a wrong structure or value, or chemistry that no other row has."
    )
    return [_rows_section("Rows that the others contradict", text, rows, fit)] if len(rows) else []


def _rows_section(title: str, text: str, values: pd.DataFrame, fit: TgFit) -> Section:
    """`values` starts with the given and the predicted Tg, and is indexed by row position."""
    names = pd.Series(fit.rows.names)[values.index]
    given = fit.rows.table.iloc[values.index].filter(regex=r"^(smiles|(smiles|fraction)_\d+)$")
    table = values.round().join(given.set_axis(values.index))
    table.insert(0, "row", values.index + 1)
    if names.any():
        table.insert(1, "name", names)
    drawings = [
        (unit.smiles, f"Row {row + 1}: {given_K:.0f} K, predicted {tg_K:.0f} K\n{names[row]}")
        for row, given_K, tg_K, *_ in values.head(DRAWN_ROWS).itertuples()
        if (unit := fit.rows.units[row]) and not fit.rows.has_copolymers
    ]
    return Section(title, [text], table, plots.structures(drawings) if drawings else None)
