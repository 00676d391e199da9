# Curves, the report's figures and HParams. A resumed run continues them.
tensorboard:
  _target_: polytorch.training.runs.board.Board
  folder: ${hydra:runtime.output_dir}/tensorboard
