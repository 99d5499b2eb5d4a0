import numpy as np
import pandas as pd
import pytest
from command_line import run


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    t, city = rng.uniform(0, 6, 120), rng.choice(["Oslo", "Bern", "São Paulo"], 120)
    error = 0.02 * (1 + 9 * (rng.random(120) < 0.5))
    frame = pd.DataFrame({"t": t, "signal": rng.normal(3 * np.exp(-t / 1.5), error), "error": error, "city": city})
    frame["price"], frame["code"] = rng.normal(2 * t + 5 * (city == "Oslo"), 0.1), 10 * (city == "Oslo")
    frame.loc[:9, ["signal", "price"]] += 9
    frame.loc[20, "city"] = None
    frame.to_csv("a.csv", index=False)
    frame.to_excel("a.xlsx", index=False)
    frame[["t", "signal", "error"]].to_csv("decay.csv", index=False)


@pytest.mark.parametrize(
    "arguments",
    [
        ("a.csv", "--formula", "signal = a * exp(-t / tau)", "--start", "a=2,tau=2"),
        ("a.csv", "--formula", "a * exp(-x / tau)", "--columns", "t,signal", "--bounds", "a=2:,tau=0:9"),
        ("decay.csv", "--formula", "a * exp(-t / tau)"),
        ("decay.csv", "--formula", "a * exp(-x / tau)", "--plot", "a.png"),
    ],
)
def test_a_curve_with_error_bars(arguments):
    result = run("fit", "curve", *arguments, "--noise", "error", "--json").json
    assert (result["columns"], result["model"]["names"], result["n_inliers"]) == (["t", "signal"], ["a", "tau"], 110)
    assert result["model"]["params"] == pytest.approx([3, 1.5], rel=0.02)


@pytest.mark.parametrize("file", ["a.csv", "a.xlsx"])
def test_text_and_codes_as_categories(file):
    result = run("fit", "linear", file, "--columns", "t,city,price", "--json").json
    assert result["columns"] == ["t", "city=Oslo", "city=São Paulo", "price"]
    assert result["model"]["coef"] == pytest.approx([2, 5, 0], abs=0.1)
    assert result["n_inliers"] == 109
    printed = run("fit", "linear", file, "-c", "t,price", "--categories", "code", "--no-intercept", "--summary").out
    assert all(word in printed for word in ("Linear fit of price", "code=10", "97.5%", "code=0"))
    result = run("fit", "linear", file, "--columns", "t,city,price", "--no-intercept", "--json").json
    assert result["model"]["coef"] == pytest.approx([2, 0, 5, 0], abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("curve",), "needs --formula"),
        (("curve", "--formula", "price = __import__('os').getcwd() * t"), "no arithmetic"),
        (("curve", "--formula", "price = a * t", "--start", "b=1"), "b is no parameter"),
        (("curve", "--formula", "price = a * t", "--start", "1,2"), "--start takes"),
        (("curve", "--formula", "price = a * t", "--bounds", "a=1"), "--bounds takes"),
        (("curve", "--formula", "price = a * time"), "needs a parameter, and a variable"),
        (("polynomial",), "needs --degree"),
        (("polynomial", "--degree", "2"), "takes one feature"),
        (("linear", "--degree", "2"), "--degree is for polynomial"),
        (("linear", "--categories", "t"), "no categories"),
        (("linear", "--columns", "t,city"), "is not a number"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    outcome = run("fit", arguments[0], "a.csv", *arguments[1:])
    assert outcome.code == 2
    assert message in outcome.err


def test_words_that_mislead_are_explained(rng):
    frame = pd.read_csv("a.csv").assign(day=pd.date_range("2020", periods=120))
    frame.replace("Bern", "NA").to_csv("b.csv", index=False)
    assert "NA stands for a missing value" in run("fit", "linear", "b.csv", "-c", "t,city,price").out
    assert "days since" in run("fit", "linear", "b.csv", "-c", "day,price").err
    assert "days since" in run("fit", "polynomial", "b.csv", "-c", "day,price", "--degree", "2").err
    assert "is the response" in run("fit", "curve", "b.csv", "--formula", "price = a * t + price").err
