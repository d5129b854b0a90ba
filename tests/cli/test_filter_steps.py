"""`pyaan filter` with several models, grades, labels and the top share."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas
import pytest

import pyaan
import pyaan.fasttext
from pyaan.cli import main
from pyaan.filtering import corpus, shard, top
from pyaan.filtering.steps import Step

LANGUAGES = {"de": "und", "en": "and", "fr": "et"}
BEST = "lid --add-label lang --then stars --grade --top 0.1 --per lang --add stars"
FORMATS = {
    "jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        lambda path: pandas.read_json(path, lines=True, precise_float=True),
    ),
    "csv": (lambda frame, path: frame.to_csv(path, index=False), pandas.read_csv),
    "parquet": (pandas.DataFrame.to_parquet, pandas.read_parquet),
}


def pages(count, seed):
    """French pages are the worst, so that a top tenth of all pages has none."""
    draw = np.random.default_rng(seed)
    languages = draw.choice(list(LANGUAGES), count, p=[0.3, 0.6, 0.1])
    stars = np.where(languages == "fr", draw.integers(-2, 0, count), draw.integers(-2, 3, count))
    words = np.clip(draw.normal(10 * stars[:, None], 8, (count, 6)), -30, 30).astype(int) + 30
    texts = [
        f"{LANGUAGES[language]} " * 3 + " ".join(f"w{word}" for word in row)
        for language, row in zip(languages, words, strict=True)
    ]
    return pandas.DataFrame({"id": range(count), "text": texts, "site": languages, "truth": stars})


PAGES = pages(1500, 1)


@pytest.fixture(scope="module")
def trained():
    rated = pages(1500, 0)
    return {"lid": pyaan.train(rated, label="site"), "stars": pyaan.train(rated, label="truth")}


@pytest.fixture(autouse=True)
def models(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shard, "BLOCK_BYTES", 9001)
    monkeypatch.setattr(top, "_ROWS_AT_ONCE", 400)
    for name, model in trained.items():
        model.save(name)
    return trained


@pytest.fixture
def run(capsys):
    def run(line, output="out", status=0):
        model, *flags = line.split()
        code = main(["filter", model, "in", *flags, "-o", output])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return json.loads(printed.out) if "--json" in flags else printed.out + printed.err

    return run


def write(frame=PAGES, format="jsonl", parts=3):
    Path("in").mkdir(exist_ok=True)
    for part in range(parts):
        FORMATS[format][0](frame[frame["id"] % parts == part].reset_index(drop=True), f"in/{part}.{format}")


def kept(format="jsonl"):
    return pandas.concat(map(FORMATS[format][1], Path("out").glob(f"*.{format}"))).sort_values("id")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def scored(models):
    texts = PAGES["text"]
    return PAGES.assign(lang=models["lid"].predict(texts), stars=models["stars"].predict_grade(texts))


@pytest.mark.parametrize("format", FORMATS)
def test_each_step_sees_what_the_last_kept_and_adds_its_fields(run, models, format):
    write(format=format)
    figures = run(
        "lid --score de --below 0.5 --add-label site --then stars --grade --above -0.5 --below 1 "
        "--add stars --add-label likeliest --json"
    )
    first = scored(models).query("lang != 'de'")
    expected, found = first.query("-0.5 <= stars < 1"), kept(format)
    assert list(found) == ["id", "text", "site", "truth", "likeliest", "stars"]
    assert found["id"].tolist() == expected["id"].tolist() != []
    assert found["site"].tolist() == expected["lang"].tolist()
    assert found["likeliest"].tolist() == models["stars"].predict(expected["text"]).tolist()
    assert found["stars"].tolist() == pytest.approx(expected["stars"].tolist())
    counts = [(step["read"], step["kept"]) for step in figures["steps"]]
    assert counts == [(1500, len(first)), (len(first), len(expected))]
    for share, grade in figures["steps"][1]["quantiles"].items():
        low, high = first["stars"].quantile([int(share[:-1]) / 100 + miss for miss in (-0.01, 0.01)])
        assert low - 0.003 < grade < high + 0.003


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("per", "line"), [("lang", BEST), ("site", "stars --grade --top 0.1 --per site")])
def test_the_top_share_is_taken_within_each_group(run, models, format, per, line):
    write(format=format)
    groups = run(f"{line} --json")["steps"][-1]["groups"]
    table, chosen = run(line), set(kept(format)["id"])
    assert [group["group"] for group in groups] == ["en", "de", "fr"]
    for group in groups:
        own = scored(models).query(f"{per} == @group['group']")
        best = own.nlargest(round(len(own) * 0.1), "stars")
        assert chosen & set(own["id"]) == set(best["id"])
        assert (group["read"], group["kept"]) == (len(own), len(best))
        assert group["threshold"] == pytest.approx(best["stars"].min())
        assert group["quantiles"]["50%"] == pytest.approx(own["stars"].median(), abs=0.1)
        (row,) = (row.split() for row in table.splitlines() if row.startswith(f"    {group['group']}"))
        assert row[1:3] == [str(len(own)), str(len(best))]
        assert float(row[4]) == pytest.approx(group["threshold"])


@pytest.mark.parametrize("share", [0.001, 0.3, 1])
def test_tied_scores_still_give_the_share_and_from_all_over_the_corpus(run, share):
    write(PAGES.assign(text="and w30"))
    assert run(f"stars --grade --top {share} --json")["kept"] == round(1500 * share)
    if share == 0.3:
        assert all(130 < count < 170 for count in np.bincount(kept()["id"] // 500))
        assert all(130 < count < 170 for count in np.bincount(kept()["id"] % 3))


def test_a_second_top_is_a_share_of_the_first(run):
    write()
    figures = run("stars --grade --top 0.5 --then lid --score de --top 0.2 --json")
    assert [step["kept"] for step in figures["steps"]] == [750, 150]


def test_selection_agrees_with_sorting(models):
    draw = np.random.default_rng(0)
    scores = draw.choice([-2, -1e-300, -0.0, 0.0, 1 - 2**-53, 1, *draw.normal(size=50)], 3000)
    records = top.Ranked(scores, top.draw_lots(7, 0, 3000), draw.geometric(0.5, 3000) % 9, list("abcdefghi"))
    for share in (0.1, 0.5, 0.52, 0.9):
        step = Step("", models["stars"], None, None, True, None, None, share, "g", None, None)
        survey = top.Survey(step, io.BytesIO())
        survey.add(0, records)
        survey.add(1, records._replace(scores=scores + 1))
        found = top.within_top(records, survey.cuts([0]))
        for group in range(9):
            order = [i for i in np.lexsort((records.lots, scores))[::-1] if records.groups[i] == group]
            assert [i for i in order if found[i]] == order[: round(len(order) * share)]


def test_groups_come_from_nested_fields_and_folders_and_may_be_missing(run):
    Path("in/year=2024").mkdir(parents=True)
    abouts = [{"n": 1}, {"n": "1"}, {"n": None}, {}]
    lines = (json.dumps({"text": text, "about": abouts[i % 4]}) for i, text in enumerate(PAGES["text"]))
    Path("in/year=2024/a.jsonl").write_text("\n".join(lines))

    def groups(per):
        (step,) = run(f"stars --grade --top 0.2 --per {per} --json", output=per)["steps"]
        return {group["group"]: group["kept"] for group in step["groups"]}

    assert groups("about.n") == {"1": 150, None: 150}
    assert groups("year") == {"2024": 300}
    assert "no column 'langauge'" in run("stars --grade --top 0.2 --per langauge", status=1)


def test_too_many_groups_end_the_run_before_any_output(run, monkeypatch):
    write()
    monkeypatch.setattr(top, "MOST_GROUPS", 100)
    assert "more than 100 groups" in run("stars --grade --top 0.1 --per id", status=1)
    assert not contents("out")


def test_a_resumed_run_uses_the_recorded_thresholds(run, monkeypatch):
    write()
    first, whole = run(f"{BEST} --json"), contents("out")
    os.remove("out/1.jsonl")
    monkeypatch.delattr(corpus, "Survey")
    assert run(f"{BEST} --json") == first | {"done_before": 2}
    assert contents("out") == whole
    assert "another --top in step 2 (0.1)" in run(BEST.replace("0.1", "0.2"), status=1)
    assert "another number of steps (2)" in run("lid --add-label lang", status=1)


def test_a_mended_shard_moves_the_thresholds_for_all(run):
    write(PAGES.sort_values("truth").assign(id=np.arange(1500) // 500))
    whole = Path("in/2.jsonl").read_text()
    Path("in/2.jsonl").write_text(whole + "{\n")
    figures = run(f"{BEST} --json", status=1)
    assert (figures["failed"], figures["read"]) == (["in/2.jsonl"], 1000)
    assert figures["kept"] == pytest.approx(100, abs=1)
    before = contents("out")
    Path("in/2.jsonl").write_text(whole)
    assert "every output is written again" in run(f"{BEST} --threads 1")
    run(f"{BEST} --threads 3", output="fresh")
    assert contents("out") == contents("fresh") and contents("out")["1.jsonl"] != before["1.jsonl"]


@pytest.mark.parametrize("loss", ["softmax", "hs", "ova"])
def test_fasttexts_models_give_grades_and_labels(run, loss):
    Path("train").write_text("".join(f"__label__{row.truth} {row.text}\n" for row in PAGES.itertuples()))
    pyaan.fasttext.train_supervised("train", loss=loss, dim=8, lr=0.5).save_model("stars.bin")
    write(format="parquet")
    run("stars.bin --grade --add grade --add-label label")
    model, found = pyaan.load("stars.bin"), kept("parquet")
    assert found["grade"].tolist() == pytest.approx(model.predict_grade(PAGES["text"]))
    assert found["label"].tolist() == model.predict(PAGES["text"]).tolist()
    sure = model.predict_top(PAGES["text"]).probabilities >= 0.6
    assert run("stars.bin --add-label label --above 0.6 --json", output="sure")["kept"] == sure.sum()


def test_several_fields_go_into_one_json_object(run):
    Path("in").mkdir()
    Path("in/a.jsonl").write_text('{"m": { }, "text": "und"}\n{"text": "und", "m": {"p": null }}\r\n')
    run("lid --add-label m.lang --add m.p --then lid --add-label z")
    for line in Path("out/a.jsonl").read_text().splitlines():
        assert json.loads(line) == {
            "m": {"lang": "de", "p": pytest.approx(1, abs=0.1)},
            "text": "und",
            "z": "de",
        }


def test_labels_stay_text_in_every_format(run):
    label = '=HYPERLINK("a,b")\n€ 好'
    pyaan.train(["und", "and"] * 9, [label, "en"] * 9).save("odd")
    for format in FORMATS:
        write(PAGES[:1].assign(text="und"), format, parts=1)
    run("odd --add-label lang")
    assert [kept(format)["lang"].item() for format in FORMATS] == [label, f"'{label}", label]
    assert "cannot add '好' to in/0.csv" in run("odd --add-label lang --encoding cp1252", "other", status=1)


def test_models_that_disagree_about_the_texts_need_them_named(run):
    for name in ("body", "page"):
        pyaan.train({name: ["und", "and"], "label": ["de", "en"]}, text=name).save(name)
    write(PAGES.rename(columns={"text": "body"}))
    run("lid --add-label a --then body --add-label b")
    assert "give --text" in run("page --add-label a --then body --add-label b", "other", status=1)
    run("page --add-label a --then body --add-label b --text body", "other")
