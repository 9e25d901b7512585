"""The models: their parameters, fitting, scoring and inference. docs/development.md has a map."""
