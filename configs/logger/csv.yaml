# Each start of a run writes csv/version_N/metrics.csv.
csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  save_dir: ${hydra:runtime.output_dir}
  name: csv
