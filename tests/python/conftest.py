import json
import pathlib
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import layoutscope as ls

CLI = pathlib.Path(ls.__file__).parent / "bin" / "layoutscope-cli"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LAYOUTSCOPE_LAYOUTS", str(tmp_path / "none.json"))


@pytest.fixture
def normal():
    """Makes float32 arrays of a shape."""
    random = np.random.default_rng(1)
    return lambda *shape: random.standard_normal(shape, dtype=np.float32)


@pytest.fixture
def cli():
    """Gives what a command prints, parsed if it is JSON."""

    def run(*words):
        ended = subprocess.run([CLI, *words], capture_output=True, text=True)
        assert ended.returncode in (0, 1), ended.stderr
        return json.loads(ended.stdout) if "--json" in words else ended.stdout.rstrip("\n")

    return run


@pytest.fixture
def python():
    """Gives what a program prints in an interpreter of its own, which must end well and print no error."""

    def run(program):
        ended = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
        assert (ended.returncode, ended.stderr) == (0, "")
        return ended.stdout.strip()

    return run
