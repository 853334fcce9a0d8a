- id: stack-lint
  name: safe-exec stack lint
  description: Find what lets test data outlive its run, or reach the dev stack.
  entry: safe-exec stack lint
  language: python
  # Some rules compare files, so the whole repository is read whichever of them has changed.
  pass_filenames: false
  types: [text]
