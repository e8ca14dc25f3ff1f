# `files` rather than `types_or`, for pre-commit has no type for a Slurm script.
# `require_serial`, for devlint has workers of its own, and several runs would each trace the same callers.
- id: devlint
  name: devlint
  description: Find GPU device-handling mistakes.
  entry: devlint check --force-exclude
  language: python
  files: &files '(?i)\.(py|pyw|ipynb|sh|bash|sbatch|slurm|job|yaml|yml|json|toml|env)$'
  require_serial: true

- id: devlint-fix
  name: devlint --fix
  description: Apply the safe fixes for GPU device-handling mistakes, and report the rest.
  entry: devlint check --force-exclude --fix
  language: python
  files: *files
  require_serial: true
