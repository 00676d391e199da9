"""What a Tg run's report says."""

from polytorch.regression.report import sections
from polytorch.report.page import Report, Section
from polytorch.tg.fit import TgFit
from polytorch.tg.report import plots
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import CONFLICT_K


def report(fit: TgFit, settings: TgSettings) -> Report:
    evaluation = fit.evaluation
    parts = [*sections.accuracy(evaluation), *_worst(fit), *sections.method(evaluation, settings)]
    if len(fit.conflicts):
        text = f"These polymers have rows more than {CONFLICT_K:g} K apart. All rows were used."
        table = fit.conflicts.rename(columns={"least_K": "least Tg, K", "most_K": "most Tg, K"})
        parts.append(Section("Conflicting duplicates", [text], table))
    if fit.rows.left_out:
        parts.append(Section("Polymers without descriptors", fit.rows.left_out))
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
    return notices


def _worst(fit: TgFit) -> list[Section]:
    worst = sections.worst_rows(fit.evaluation)
    if worst.empty:
        return []
    drawn = {
        f"Row {row + 1}: {given_K:.0f} K, predicted {tg_K:.0f} K": unit.smiles
        for row, given_K, tg_K, _ in worst.itertuples()
        if (unit := fit.rows.units[row]) and not fit.rows.has_copolymers
    }
    given = (
        fit.rows.table.iloc[worst.index]
        .filter(regex=r"^(name|smiles|(smiles|fraction)_\d+)$")
        .set_axis(worst.index)
    )
    table = worst.join(given)
    table.insert(0, "row", worst.index + 1)
    text = (
        f"The largest {sections.origin(fit.evaluation)} errors, with their rows in "
        "predictions.csv. A wrong SMILES or Tg in the table shows up here."
    )
    figure = plots.structures(list(drawn.values()), list(drawn)) if drawn else None
    return [Section("Worst predictions", [text], table, figure)]
