# Scans the repository before each commit that changes a template.
#
# Copy this to .pre-commit-config.yaml, or add its entry to yours. dlq-drill must be installed, and
# reports/ belongs in .gitignore. To accept what you know of, run `dlq-drill scan --accept-all` and
# commit dlq-drill.baseline.json.
repos:
  - repo: local
    hooks:
      - id: dlq-drill-scan
        name: dlq-drill scan
        language: system
        entry: dlq-drill scan --allow-empty
        files: \.(ya?ml|json|template|tf|tofu|tfvars|hcl|snap|toml)$
        pass_filenames: false
