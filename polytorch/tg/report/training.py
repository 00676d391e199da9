"""What a Tg run's report says: how far to trust it, and the tables of Epure et al. (2021)."""

from collections import Counter

import pandas as pd

from polytorch.nn import ACTIVATIONS, MLPTensors
from polytorch.report.page import Report, Section, score_rows
from polytorch.tg.fit import SETS, TgFit, scores
from polytorch.tg.model import TgModel
from polytorch.tg.report import plots
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import CONFLICT_K

SUMMARY = {"mae_K": "mean absolute error, K", "aae_percent": "average absolute error, %", "R": "R"}
COVERAGE = {"coverage_percent": "within the 90% interval, %"}
RUN_COLUMNS = {
    "training_mse": "MSE, training",
    "test_mse": "MSE, test",
    "training_R": "R, training",
    "test_R": "R, test",
}
WORST = 9


def report(fit: TgFit, settings: TgSettings) -> Report:
    answered = fit.held_out.dropna(subset="tg_K")
    bounded = answered.dropna(subset="tg_low_K")
    source = "cross-validated" if "cv" in fit.metrics else "test"
    sections = [Section("Parity", ["The dashed lines are 10% off."], figure=plots.parity(fit))]
    if len(answered):
        sections += [_trust(answered, bounded, source), _worst(fit, answered, source)]
    sections += [_sensitivity(fit.model), _architectures(fit.model), _runs(fit, settings)]
    if len(fit.conflicts):
        text = f"These polymers have rows more than {CONFLICT_K:g} K apart. All rows were used."
        table = fit.conflicts.rename(columns={"least_K": "least Tg, K", "most_K": "most Tg, K"})
        sections.append(Section("Conflicting duplicates", [text], table))
    if fit.rows.left_out:
        sections.append(Section("Polymers without descriptors", fit.rows.left_out))
    summary = score_rows(fit.metrics, SETS, SUMMARY | (COVERAGE if len(bounded) else {}))
    title = f"Glass transition model, {settings.recipe} recipe"
    return Report(title, summary, _notices(fit, settings), sections)


def _notices(fit: TgFit, settings: TgSettings) -> list[str]:
    info, shapes = fit.model.info, fit.model.networks.architectures()
    model = f"the median of {len(shapes)} MLPs" if len(shapes) > 1 else f"a {shapes[0]} MLP"
    if fit.model.radial:
        model += f" averaged with an RBF network ({info['rbf_share']:.0%})"
    rows = "all rows, after scoring" if settings.split.refit else "the training rows"
    notices = [f"The saved model is {model}, fitted to {rows}."]
    if families := settings.data.families:
        notices.append(f"{len(fit.predictions)} rows belong to {', '.join(families)}.")
    if info["descriptors"] is None:
        given = fit.rows.table.select_dtypes(["number", "bool"])
        others = [str(name) for name in given if name not in ("tg_K", *fit.model.columns)]
        unused = f" Not used: {', '.join(others)}." if others else ""
        notices.append(f"Inputs: {', '.join(fit.model.columns)}.{unused} Choose with data.inputs.")
    if info["constants"] and info["descriptors"] != "default":
        notices.append(f"Dropped as constant: {', '.join(info['constants'])}.")
    for column, name in (("predicted_tg_K", "the split"), ("cross_validated_tg_K", "the folds")):
        if column in fit.predictions and (count := fit.predictions[column].isna().sum()):
            notices.append(
                f"In {name}, {count} row(s) got no number and are not scored: they have an element "
                "that the training rows lack, or the model gives no possible Tg."
            )
    if fit.model.calibration.isnan():
        notices.append("The model gives no intervals: that takes 9 held-out errors or more.")
    return notices


def _trust(answered: pd.DataFrame, bounded: pd.DataFrame, source: str) -> Section:
    lines = {
        "in domain" if inside else "out of domain": scores(part)
        | {"width": (part["tg_high_K"] - part["tg_low_K"]).mean()}
        for inside, part in reversed(list(answered.groupby("in_domain")))
    }
    columns = {"rows": "rows", "mae_K": SUMMARY["mae_K"]}
    text = [f"The {source} rows, by whether they are like the polymers that their fit learned."]
    if len(bounded):
        columns |= COVERAGE | {"width": "its mean width, K"}
    else:
        text.append("Their errors set the saved model's intervals, so they cannot also test them.")
    table = pd.DataFrame(lines).T[list(columns)].rename(columns=columns).reset_index(names="")
    return Section(
        "Coverage and domain", text, table, plots.coverage(bounded) if len(bounded) else None
    )


def _worst(fit: TgFit, answered: pd.DataFrame, source: str) -> Section:
    worst = answered.loc[(answered["tg_K"] - answered["given_K"]).abs().nlargest(WORST).index]
    given = fit.rows.table.iloc[worst.index].filter(["name", "smiles"]).set_axis(worst.index)
    columns = {"given_K": "given, K", "tg_K": "predicted, K", "in_domain": "in domain"}
    table = worst[list(columns)].rename(columns=columns).join(given)
    table.insert(0, "row", worst.index + 1)
    drawn = {
        f"Row {row + 1}: {given_K:.0f} K, predicted {tg_K:.0f} K": unit.smiles
        for row, given_K, tg_K in worst[["given_K", "tg_K"]].itertuples()
        if (unit := fit.rows.units[row])
    }
    text = (
        f"The largest {source} errors, with their rows in predictions.csv. A wrong SMILES or Tg in "
        "the table shows up here."
    )
    figure = plots.structures(list(drawn.values()), list(drawn)) if drawn else None
    return Section("Worst predictions", [text], table, figure)


def _sensitivity(model: TgModel) -> Section:
    table = model.sensitivity().head(plots.SHOWN_INPUTS).to_frame("share, %")
    members = pd.DataFrame(model.member_shares.numpy(), columns=model.info["inputs"])
    if len(members) > 1:
        table["mean of the MLPs"], table["their standard deviation"] = members.mean(), members.std()
    text = (
        "Each input's share of the saved model's squared derivatives on its training rows: the "
        f"largest {len(table)} of {members.shape[1]}. Related inputs split their share."
    )
    title = "Sensitivity (the paper's Table 2)"
    return Section(title, [text], table.round(2).reset_index(), plots.sensitivity(model))


def _architectures(model: TgModel) -> Section:
    networks = [MLPTensors(*member) for member in zip(*model.networks.tensors, strict=True)]
    table = pd.DataFrame(map(_activations, networks)).fillna("")
    table.insert(0, "architecture", model.networks.architectures())
    text = (
        "The saved model's MLPs, fittest first. An architecture lists inputs, hidden neurons and "
        "the output. `polytorch export` writes any of them as a Python function."
    )
    return Section("Evolved architectures", [text], table.reset_index(names="network"))


def _activations(network: MLPTensors) -> dict[str, str]:
    names = [list(ACTIVATIONS)[position] for position in network.activation.tolist()]
    cap, (first, second) = len(network.first), network.sizes.tolist()
    layers = {"first layer": names[:first], "output": names[-1:]}
    if network.layers == 2:
        layers["second layer"] = names[cap : cap + second]
    return {
        layer: ", ".join(f"{n} {name}" for name, n in Counter(layers.get(layer, [])).most_common())
        for layer in ("first layer", "second layer", "output")
    }


def _runs(fit: TgFit, settings: TgSettings) -> Section:
    runs = pd.DataFrame(fit.metrics["runs"])
    lines = {"best": runs.iloc[0], "worst": runs.iloc[-1], "average": runs.mean(numeric_only=True)}
    table = pd.DataFrame(lines).T[runs.columns].rename(columns=RUN_COLUMNS).reset_index(names="run")
    text = (
        f"{len(runs)} runs of {settings.mbfo.evaluations:,} evaluations, ranked by fitness, 1/MSE "
        "on the training rows. "
    )
    text += (
        "Tg is scaled to [-1, 1]." if settings.data.scaling == "range" else "√Tg is standardised."
    )
    if settings.refine.epochs:
        text += " The table is after gradient refinement, and the curves are before it."
    return Section("The runs (the paper's Table 1)", [text], table, plots.convergence(fit.history))
