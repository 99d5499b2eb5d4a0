"""Which column `fit linear` takes as the response."""

import numpy as np
import pytest
from command_line import run, save_csv


@pytest.fixture
def fit(tmp_path, rng):
    x = rng.uniform(0, 9, 50)
    columns = {"x": x, "y": rng.normal(2 * x, 0.1), "n": np.arange(50.0), "l": np.arange(50) % 3}

    def fit(contents, header, *options):
        path = save_csv(tmp_path / "a.csv", np.column_stack([columns[key] for key in contents]), header=header)
        return run("fit", "linear", path, "--json", *options)

    return fit


@pytest.mark.parametrize("name", ["id", "ID", "index", "sample_id", "Point ID", "pointId", "Unnamed: 0"])
@pytest.mark.parametrize("options", [(), ("--response", "y")])
def test_a_trailing_identifier_is_passed_over(fit, name, options):
    result = fit("xyn", f"x,y,{name}", *options).json
    assert result["model"]["coef"] == pytest.approx([2], abs=0.05)
    assert result["notes"] == [f"not used, being an identifier: {name}"]


@pytest.mark.parametrize(
    ("contents", "header", "options", "used"),
    [
        ("xny", "x,id,y", (), ["x", "y"]),
        ("xy", "x,index", (), ["x", "index"]),
        ("xy", "x,label", (), ["x", "label"]),
        ("xyn", "x,y,grid", (), ["x", "y", "grid"]),
        ("ny", "index,y", (), ["index", "y"]),
        ("yn", "y,id", ("--response", "y"), ["id", "y"]),
        ("xyn", "x,y,id", ("--response", "id"), ["x", "y", "id"]),
        ("xyn", "x,y,id", ("--columns", "x,id"), ["x", "id"]),
        ("xl", "x,label", ("--response", "label"), ["x", "label"]),
    ],
)
def test_measurements_and_named_columns_are_used(fit, contents, header, options, used):
    assert fit(contents, header, *options).json["columns"] == used


@pytest.mark.parametrize(
    ("contents", "header", "message"), [("xn", "x,id", "one response"), ("xyl", "x,y,label", "labels of an earlier")]
)
def test_a_doubtful_response_is_refused(fit, contents, header, message):
    outcome = fit(contents, header)
    assert outcome.code == 2
    assert message in outcome.err
