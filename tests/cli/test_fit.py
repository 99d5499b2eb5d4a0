import json
import os

import numpy as np
import pytest
from command_line import NORMAL, K, cameras, run, save_csv, scene
from scenes import FORMULA, keywords_of

import sigmafree as sf
from sigmafree.cli.models import MODELS


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_csv("plane.csv", *scene("plane"), header="x,y,z")


@pytest.mark.parametrize("name", MODELS)
def test_every_model_equals_the_library(name):
    arrays = scene(name)
    np.savetxt("K.txt", K, header="the camera")
    arguments = "fit", name, save_csv("data.csv", *arrays), *["--camera", "K.txt"] * bool(cameras(name))
    arguments += {"polynomial": ("--degree", 3), "curve": ("--formula", FORMULA, "--start", "tau=0.5,c=0.1")}.get(
        name, ()
    )
    expected = sf.fit(getattr(sf, MODELS[name]), *arrays, *cameras(name), **keywords_of(name))
    result = run(*arguments, "--json")
    assert result.code == 0
    assert expected.to_dict(rows=False).items() <= result.json.items()
    assert 190 < result.json["n_inliers"] < 225
    assert all(word in run(*arguments).out for word in ("OK", "+/-", "sigma", f"{expected.n_inliers} of 300"))


@pytest.mark.parametrize("name", ["rigid", "homography", "linear", "absolute-pose"])
def test_two_files_may_hold_the_two_sides(name):
    first, second = scene(name)
    np.save("a.npy", first)
    np.save("b.npy", second)
    camera = ["--camera", "800,800,320,240"] * bool(cameras(name))
    together = run("fit", name, save_csv("both.csv", first, second), "--json", *camera).json
    assert run("fit", name, "a.npy", "b.npy", "--json", *camera).json["model"] == together["model"]
    np.save("b.npy", second[1:])
    assert "300 rows and b.npy has 299" in run("fit", name, "a.npy", "b.npy", *camera).err


@pytest.mark.parametrize(
    ("name", "header", "options", "columns"),
    [
        ("plane", "t,Z,Y,X", [], "X,Y,Z"),
        ("circle", "t,z,y,x", [], "x,y,z"),
        ("circle", "t,u,y,x", [], "x,y"),
        ("plane", "id,e,n,h", [], "e,n,h"),
        ("plane", "", [], "1,2,3"),
        ("plane", "a,b,c,d", ["--quality", "b"], "a,c,d"),
        ("plane", "a,b,c,d", ["-c", "D, 1,b"], "d,a,b"),
        ("homography", "x1,x2,y1,y2", [], "x1,y1,x2,y2"),
        ("linear", "a,b,c,d", [], "a,b,c,d"),
        ("linear", ",b,c,d", ["--response", "b"], "c,d,b"),
    ],
)
def test_columns(name, header, options, columns):
    save_csv("data.csv", *scene("affine"), header=header)
    assert run("fit", name, "data.csv", "--json", "--max-iterations", 50, *options).json["columns"] == columns.split(
        ","
    )


def test_arrays_of_an_npz_go_by_name():
    x1, x2 = scene("homography")
    np.savez("data.npz", score=np.arange(300), x2=x2, x1=x1, K=K)
    result = run("fit", "homography", "data.npz", "--json").json
    assert result["model"] == sf.fit_homography(x1, x2).model.to_dict()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--threshold 0.1 --seed 3", {"threshold": 0.1, "seed": 3}),
        ("--score gau --threshold 0.1", {"score": sf.scores.Gau(0.1)}),
        ("--sampler uniform --refine none", {"sampler": sf.samplers.Uniform(), "refine": "none"}),
        ("--direction 1,0,0 --max-angle 5 --no-verdict", {"direction": (1, 0, 0), "max_angle": 5, "verdict": False}),
        ("--min-inliers 290 --max-iterations 7", {"min_inliers": 290, "max_iterations": 7}),
    ],
)
def test_options_reach_the_library(flags, options):
    expected = sf.fit_plane(*scene("plane"), **options).to_dict()
    assert expected.items() <= run("fit", "plane", "plane.csv", "--json", "--rows", *flags.split()).json.items()


def test_a_calibration_serves_only_its_own_model():
    sf.calibrate(sf.Plane, [tuple(scene("plane", seed=seed)) for seed in range(3)]).save("score.json")
    assert run("fit", "plane", "plane.csv", "--score", "score.json").code == 0
    assert "calibrated for a Plane" in run("fit", "sphere", "plane.csv", "--score", "score.json").err


def test_standard_input():
    with open("plane.csv", "rb") as file:
        assert np.allclose(
            run("fit", "plane", "-", "--json", stdin=file.read()).json["model"]["normal"], NORMAL, atol=1e-2
        )


def test_each_file_has_its_own_result_and_the_worst_sets_the_exit_code():
    save_csv("noise.csv", np.random.default_rng(0).normal(size=(2, 3)))
    assert run("fit", "plane", "plane.csv", "noise.csv").code == 1
    done = run("fit", "plane", "lost.csv", "noise.csv", "plane.csv", "--json", "--inliers", "{name}-in.csv")
    assert done.code == 2
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["INVALID", "NO_MODEL", "OK"]
    assert sorted(os.listdir()) == ["noise.csv", "plane-in.csv", "plane.csv"]


def test_outputs_split_the_rows():
    result = run(
        "fit", "plane", "plane.csv", "--inliers", "i.csv", "--outliers", "o.csv", "--labels", "l.csv", "--json"
    )
    inliers, outliers, labelled = (np.loadtxt(f"{name}.csv", delimiter=",", skiprows=1) for name in "iol")
    assert len(inliers) == result.json["n_inliers"]
    assert np.array_equal(labelled[:, :3], *scene("plane"))
    assert np.array_equal(labelled[labelled[:, 3] == 1, :3], inliers)
    assert np.array_equal(labelled[labelled[:, 3] == 0, :3], outliers)


def test_all_structures():
    (floor,) = scene("plane", 600)
    save_csv("two.csv", np.r_[floor, floor[:, ::-1]])
    results = run("fit", "plane", "two.csv", "--all", "--json", "--labels", "l.csv", "--plot", "p.png").json
    assert sorted(np.argmax(result["model"]["normal"]) for result in results) == [0, 2]
    counts = np.bincount(np.loadtxt("l.csv", delimiter=",")[:, 3].astype(int))
    assert counts[1:].tolist() == [result["n_inliers"] for result in results]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plain plane.csv", "must be one of line, plane"),
        ("plane plane.csv -c x,y,w", "has no column w; it has x, y, z"),
        ("plane plane.csv -c x,y", "takes 3 columns"),
        ("plane plane.csv -c x,y,y", "twice"),
        ("homography plane.csv", "choose with --columns"),
        ("relative-pose plane.csv", "needs --camera"),
        ("plane plane.csv --score msac", "needs --threshold"),
        ("plane plane.csv --threshold -1", "threshold must be"),
        ("plane plane.csv --inliers ./plane.csv", "never overwritten"),
        ("plane plane.csv --labels soft.csv", "never overwritten"),
        ("plane plane.csv --outliers hard.csv", "never overwritten"),
        ("plane plane.csv --inliers a.csv --outliers a.csv", "two outputs"),
        ("plane plane.csv --inliers a.ply", "must end in"),
        ("plane plane.csv --inliers no/a.csv", "no folder"),
        ("plane plane.csv --plot a.doc", "must end in .png"),
        ("plane plane.csv hard.csv --inliers a.csv", "{name}"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(arguments, message):
    os.symlink("plane.csv", "soft.csv")
    os.link("plane.csv", "hard.csv")
    before = {entry.name: entry.stat().st_mtime_ns for entry in os.scandir()}
    done = run("fit", *arguments.split())
    assert (done.code, done.out) == (2, "")
    assert message in done.err
    assert before == {entry.name: entry.stat().st_mtime_ns for entry in os.scandir()}


def test_column_names_stay_text():
    save_csv("data.csv", *scene("linear"), header="\x1b[2J[bold]a,b,$\\frac$ y")
    done = run("fit", "linear", "data.csv", "--plot", "p.svg")
    assert done.code == 0
    assert "\\x1b[2J[bold]a" in done.out


def test_error_bars_from_a_column(tmp_path):
    rng = np.random.default_rng(0)
    x, bars = rng.uniform(0, 9, (200, 1)), 10 ** rng.uniform(-2, 0, (200, 1))
    y = rng.normal(2 * x, bars)
    done = run(
        "fit", "linear", save_csv(tmp_path / "a.csv", x, y, bars, header="x,y,dy"), "--noise", "dy", "--json", "--rows"
    )
    assert done.json["columns"] == ["x", "y"]
    np.testing.assert_allclose(done.json["noise"], bars[:, 0], rtol=0.2)


def test_a_tilted_ring_is_a_circle_in_space(tmp_path):
    turn = np.linspace(0, 6, 100)
    path = save_csv(tmp_path / "a.csv", np.c_[np.cos(turn), 0.6 * np.sin(turn), 0.8 * np.sin(turn)], header="x,y,z")
    model = run("fit", "circle", path, "--json").json["model"]
    assert [model["radius"], *model["normal"]] == pytest.approx([1, 0, 0.8, -0.6], abs=1e-9)
    assert run("fit", "circle", path, "--columns", "x,y", "--no-verdict", "--json").json["model"].keys() == {
        "center",
        "radius",
    }
