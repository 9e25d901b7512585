"""The search for prerequisites and related sets. docs/choosing.md gives its rule."""
