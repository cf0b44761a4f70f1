"""Runs the examples of the manual and the README."""

import pathlib
import re

import pytest

ROOT = pathlib.Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_manual_runs_and_prints_what_it_says(capsys):
    examples = [block for block in blocks("docs/python.md", "python") if "torch" not in block]
    exec("\n".join(examples), {})
    assert capsys.readouterr().out == "".join(blocks("docs/python.md", "text"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_manual_finds_the_first_bad_layer():
    for package in ("torch", "onnxruntime", "onnxscript"):
        pytest.importorskip(package, reason=f"{package} is not installed")
    (example,) = [block for block in blocks("docs/python.md", "python") if "torch" in block]
    exec("import layoutscope as ls\n" + example, {})


def test_the_readme_runs_and_fails_as_it_says(normal):
    (example,) = blocks("README.md", "python")
    expected = normal(40, 24)
    actual = expected.T.copy()
    actual[:, 32:] = 0
    with pytest.raises(AssertionError) as caught:
        exec(example, {"x": normal(1, 20, 4, 6), "actual": actual, "expected": expected})
    said = " ".join(re.findall(r"^# (.*)", example, re.MULTILINE))
    assert said == "AssertionError: " + str(caught.value).splitlines()[0]
