import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from itajax.cli import app


@pytest.fixture
def run(tmp_path, tmp_path_factory, monkeypatch):
    """Run a command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    # For commands in processes of their own
    run.environment = os.environ | {
        "XDG_CACHE_HOME": str(tmp_path_factory.getbasetemp()),
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    return run
