import pathlib
import shutil
import tempfile

import numpy as np
import pytest

import layoutscope as ls

needs_window = pytest.mark.skipif(shutil.which("layoutscope") is None, reason="the window is not on the PATH")


@pytest.fixture(autouse=True)
def _no_display(monkeypatch, tmp_path):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))


@needs_window
def test_it_shows_an_array_and_leaves_no_file(normal):
    ls.show(normal(1, 5, 4, 4), to="NCHW4", saturate=True, export="figure.svg")
    assert "NCHW4" in pathlib.Path("figure.svg").read_text()
    assert list(pathlib.Path("scratch").iterdir()) == []


@needs_window
def test_it_compares_bytes_and_checkpoints(normal):
    x = normal(16, 24)
    ls.show(x, x.T.tobytes(), dtype=np.float32, shape=x.shape, from_="a b -> b a", screenshot="pair.png")
    ls.show({"w": x, "b": x[0]}, {"w": x, "b": x[0]}, screenshot="audit.png")
    assert all(pathlib.Path(name).read_bytes().startswith(b"\x89PNG") for name in ("pair.png", "audit.png"))
    with pytest.raises(ls.Error, match="--colour"):
        ls.show(x, colour="red")


def test_it_says_when_there_is_no_window(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ls.Error, match="the window is not installed"):
        ls.show([1])
