# Scans the repository before each commit that changes a template.
#
# Copy this to .pre-commit-config.yaml, or add its entry to yours. dlq-drill must be installed, and
# reports/ belongs in .gitignore. Add `args: [--baseline, accepted.json]` to accept what you know of.
repos:
  - repo: local
    hooks:
      - id: dlq-drill-scan
        name: dlq-drill scan
        language: system
        entry: dlq-drill scan
        files: \.(ya?ml|json|template|tf|tofu|tfvars|toml)$
        pass_filenames: false
