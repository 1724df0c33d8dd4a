"""One module for each trainer whose rules an audit can follow.

A module's `PRESET` is a subclass of `preset.Preset`. It is imported on use, by the name listed in `trainer_presets.py`.

- `recognise(record)` says which columns a file's rows are read from. The default knows the shapes in `row_formats.py`.
- `__init__(vocabulary, recipe, shape)` runs once a file, and raises `InspectorError` for bad options. `recipe` holds
  `max_length`, the switches, `eos_token`, `packing`, `truncation` and `template`, the trainer's name for a template.
  `options` names those that the preset follows; a request that sets another is refused.
- `label(record)` gives one row's `Example`, usually from `labelled_example.judged(ids, labels, turn_ends, limit)`.
  It raises `RowDroppedError` if the trainer skips the row, `TrainerFailsError` if the trainer raises an error on it,
  and any other `InspectorError` if the row cannot be audited. A preset that works in batches overrides `start`.
- `remarks()` gives findings about the whole file, once every row is read. `rules.TRAINER_FAILS`, `WRONG_TEXT_TRAINED`,
  `ROWS_DROPPED`, `TEXT_DROPPED`, `COLUMN_IGNORED` and `TRAINER_UNKNOWN` suit any trainer.
- `used_columns` are those that it reads. Any other column that holds text is reported as left out.
- `caveat` is a sentence that qualifies the figures. It opens the summary. `method` is one on how the rows were read.
- `remedies` replaces the usual remedy for a kind of row, such as "failed" or "missing".
"""
