"""Reading gives the true table or a question, whose calls all run, and one gives that table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.advice import of_file

TOPICS = ["Whales are fish", "Add halves", "Name a prime", "Why rain falls", "Spell it", "Round up"]
# Made-up ways to name a question's columns, some of them in words that the reader cannot know
MARKS = ["{} (Earned)", "Points - {}", "{} [Score]", "{}_ok", "Resultado {}", "{}"]
COMPANIONS = ["{} (extra)", "Zusatz {}", "{}_aux", "Info - {}"]
TIME_FORMATS = ["%Y-%m-%d %H:%M:%S", "%m/%d/%Y %H:%M", "%d.%m.%Y %H:%M", "%d %b %Y %H:%M", "%s"]

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def true_table(rng):
    """Each item has a right and a wrong answer."""
    n_rows, n_items = rng.integers(14, 40), rng.integers(3, 7)
    truth = 1.0 * (rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, n_items)) > 0)
    truth[rng.random(truth.shape) < pick(rng, [0, 0.08])] = np.nan
    truth[1], truth[2] = 1, 0
    return truth


def item_names(rng, n_items):
    style = pick(rng, ["Q{}", "Task {}", "item_{:02}", None])
    return [style.format(k + 1) for k in range(n_items)] if style else TOPICS[:n_items]


def as_marks(rng, truth, full):
    lower = rng.integers(0, full, truth.shape)
    lower[2] = 0
    return np.where(truth == 0, lower, truth * full)


def saved(rng, frame, path):
    form = pick(rng, ["csv", "csv", "semicolons", "xlsx", "parquet"])
    path = path.with_suffix(".csv" if form == "semicolons" else f".{form}")
    if form == "semicolons":
        frame.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")
    else:
        getattr(frame.convert_dtypes(), f"to_{form}".replace("xlsx", "excel"))(path, index=False)
    return path


def assert_promise(path, truth, is_log=False, **options):
    tables = [data.to_frame() for data in of_file(path, **options)]
    tables = [x.sort_index().sort_index(axis=1) if is_log else x for x in tables]
    assert any(np.array_equal(table, truth, equal_nan=True) for table in tables), path


def with_ids(rng, columns):
    frame = pd.DataFrame(columns)
    frame.insert(0, pick(rng, ["Student ID", "email", "id"]), [f"s{k:02}" for k in frame.index])
    return frame


def companion(rng, kind, own, full):
    """Give what a further column holds for an item with these marks."""
    return {
        "twin": own,
        "worth": np.full(len(own), full),
        "claim": (own == full) == rng.integers(2),
        "seconds": rng.integers(3, 300, len(own)),
        "flag": rng.permutation(len(own)) % 2,
        "remark": rng.choice(["Well done", "See page 3", ""], len(own)),
    }[kind]


@pytest.mark.exhaustive
@settings(max_examples=120)
@given(seeds)
def test_companion_columns(folder, seed):
    rng = np.random.default_rng(seed)
    truth = true_table(rng)
    kind = pick(rng, ["twin", "worth", "claim", "seconds", "flag", "remark", "manual"])
    full = (
        rng.integers(1, 5, truth.shape[1]) if rng.random() < 0.4 else np.ones(truth.shape[1], int)
    )
    marks, names = as_marks(rng, truth, full), item_names(rng, truth.shape[1])
    style, other_style, is_first = pick(rng, MARKS), pick(rng, COMPANIONS), rng.random() < 0.3
    pairs = []
    for name, own, most in zip(names, marks.T, full, strict=True):
        if kind == "manual":
            other = np.where(rng.random(len(own)) < 0.15, own, np.nan)
            other[2] = 0
            own = np.where(np.isnan(other), own, most * (other < most))
        else:
            other = companion(rng, kind, own, most)
        pair = [(style.format(name), own), (other_style.format(name), other)]
        pairs.append(pair[::-1] if is_first else pair)
    is_in_blocks = style == "{}" and rng.random() < 0.5
    groups = zip(*pairs, strict=True) if is_in_blocks else pairs
    frame = with_ids(rng, dict(column for group in groups for column in group))
    assert_promise(saved(rng, frame, folder / "companions"), truth)


@pytest.mark.exhaustive
@settings(max_examples=80)
@given(seeds)
def test_marks(folder, seed):
    rng = np.random.default_rng(seed)
    truth = true_table(rng)
    full = rng.choice([2, 3, 4, 5, 10], truth.shape[1])
    heading = pick(rng, ["{} ({} pts)", "{} /{}.00", "{} [{} marks]", "{} (out of {})", "{}"])
    marks, names = as_marks(rng, truth, full), item_names(rng, truth.shape[1])
    if heading == "{}":  # Only the highest marks can be offered, and they must not look like codes.
        marks = as_marks(rng, truth, full := full.clip(2, 5))
    elif (quirk := rng.integers(4)) == 0:
        marks[1, 0] += 1  # A bonus
    elif quirk == 1:  # Nobody gets more than one mark.
        marks, truth = marks.clip(0, 1), truth * 0
    elif quirk == 2:
        marks[np.isnan(marks)] = 99
    columns = dict(zip(map(heading.format, names, full, strict=True), marks.T, strict=True))
    assert_promise(saved(rng, with_ids(rng, columns), folder / "marks"), truth)


@settings(max_examples=60)
@given(seeds)
def test_keys(folder, seed):
    rng = np.random.default_rng(seed)
    truth = true_table(rng)
    names = item_names(rng, truth.shape[1])
    kinds = ["A B C D", "1 2 3 4", "Co CO Na None", "1,2 1.2 12 21", "1_/_2 2_/_4 1_/_3 3_/_1"]
    options = [word.replace("_", " ") for word in pick(rng, kinds).split()]
    right = rng.integers(4, size=truth.shape[1])
    chosen = np.where(truth == 1, right, (right + rng.integers(1, 4, truth.shape)) % 4)
    cells = np.where(np.isnan(truth), "", np.array(options)[chosen])
    key = [options[k] for k in right]
    if options[0] == "A":
        other = (right[0] + 1) % 4
        key[0] = pick(rng, [key[0].lower(), "", str(right[0] + 1), f"{key[0]},{options[other]}"])
        truth[:, 0] += ("," in key[0]) * (cells[:, 0] == options[other])
    table = pd.DataFrame({"item": names, "key": key, "remark": "checked"})
    table = table if rng.random() < 0.5 else table[["item", "key"]]
    if rng.random() < 0.5:
        table.to_csv(folder / "key.csv", index=False, header=rng.random() < 0.5)
    else:
        table.T.to_csv(folder / "key.csv", index=rng.random() < 0.5, header=False)
    frame = with_ids(rng, dict(zip(names, cells.T, strict=True)))
    assert_promise(saved(rng, frame, folder / "options"), truth, key=str(folder / "key.csv"))


@pytest.mark.exhaustive
@settings(max_examples=80)
@given(seeds)
def test_logs(folder, seed):
    rng = np.random.default_rng(seed)
    truth = true_table(rng)
    truth[:, 0] = np.nan_to_num(truth[:, 0])
    last = pd.DataFrame(truth).stack().dropna().rename_axis(["user", "item"]).reset_index(name="is")
    earlier = last.sample(frac=0.3, random_state=rng).assign(**{"is": lambda x: 1 - x["is"]})
    log = pd.concat([earlier, last.sample(frac=1, random_state=rng)], ignore_index=True)
    times = pd.Series(pd.date_range("2030-01-02", periods=len(log), freq="1507min"))
    form = pick(rng, TIME_FORMATS)
    answers = log["is"].astype(int)
    columns = {
        pick(rng, ["user_id", "Student"]): log["user"].map("s{:02}".format),
        pick(rng, ["item", "Problem Name"]): log["item"].map("q{}".format),
        pick(rng, ["date", "submitted", "Wann", "t"]): (
            times.astype("int64") // 10**6 if form == "%s" else times.dt.strftime(form)
        ),
    }
    if (style := rng.integers(3)) == 0:
        columns["correct"] = answers
    elif style == 1:
        columns["First Attempt"] = answers.map({1: "correct", 0: "incorrect"})
        columns["Incorrects"] = (1 - answers) * rng.integers(1, 4, len(log))
        columns["Corrects"] = rng.integers(2, size=len(log))
    else:
        columns["max_points"] = log["item"] + 2
        columns["points"] = np.where(answers, log["item"] + 2, rng.integers(2, size=len(log)))
    frame = pd.DataFrame(columns)
    frame = pick(rng, [frame, frame[::-1], frame.sample(frac=1, random_state=rng)])
    path = saved(rng, frame, folder / "log")
    assert_promise(path, truth, is_log=True, **pick(rng, [{}, {"repeats": "last"}]))
