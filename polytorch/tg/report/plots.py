"""The figures of a Tg run's report."""

import io

from matplotlib.figure import Figure
from matplotlib.image import imread
from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D


def structures(smiles: list[str], captions: list[str]) -> Figure:
    columns = 3
    lines = -(-len(smiles) // columns)
    figure = Figure(figsize=(9.6, 2.2 * lines), layout="constrained")
    for i, (unit, caption) in enumerate(zip(smiles, captions, strict=True), start=1):
        canvas = rdMolDraw2D.MolDraw2DCairo(600, 340)
        canvas.drawOptions().minFontSize, canvas.drawOptions().fixedBondLength = 14, 45
        rdMolDraw2D.PrepareAndDrawMolecule(canvas, Chem.MolFromSmiles(unit))
        canvas.FinishDrawing()
        panel = figure.add_subplot(lines, columns, i)
        panel.imshow(imread(io.BytesIO(canvas.GetDrawingText())))
        panel.set_title(caption, fontsize="medium")
        panel.set_axis_off()
    return figure
