import re
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import pyaan
from pyaan.cli import main
from pyaan.data import open_dataset, synthetic
from pyaan.report import sample, write_report

REVIEWS = synthetic.reviews(1200, products=20)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.markup, self.tags, self.attributes, self.texts = path.read_text("utf-8"), [], set(), []
        self.feed(self.markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts.append(data)

    def section(self, title):
        found = re.search(f"<h2>{title}</h2>(.*?)</section>", self.markup, re.DOTALL)[1]
        return [text.strip() for text in re.split("<[^>]*>", found) if text.strip()]


@pytest.fixture(scope="module")
def model():
    return pyaan.train(REVIEWS.train, source="product", adversary=3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def test_the_page_shows_the_models_own_figures(model, path):
    write_report(model, REVIEWS.unseen, path)
    page, scores = Page(path), model.evaluate(REVIEWS.unseen)
    assert f"{scores.accuracy:.1%}" in page.texts
    counts = [int(text) for text in page.section("Confusion matrix") if text.isdigit()]
    assert counts == scores.confusion.ravel().tolist()
    assert {"Label loss", "Adversary loss", "chance"} <= set(page.section("Learning curves"))

    wrong = model.predict(REVIEWS.unseen["text"]) != REVIEWS.unseen["label"]
    surest = np.argmax(model.predict_proba(REVIEWS.unseen["text"]).max(1) * wrong)
    assert page.section("Most confident mistakes")[3].endswith(f"row {surest + 1}")


def test_the_strongest_features_give_a_leak_away(path):
    write_report(pyaan.train(REVIEWS.train, word_ngrams=1), REVIEWS.seen, path, source="product")
    brands = {product.split()[0].lower() for product in REVIEWS.train["product"]}
    assert len(brands & set(Page(path).section("Strongest features"))) > 5
    assert brands & set(" ".join(Page(path).section("Source audit")).lower().split())


def test_without_quotes_no_word_of_a_text_or_source_remains(tmp_path, path):
    def marked(text):
        return re.sub(r"\w+", r"zq\g<0>", text)

    table = REVIEWS.train | {
        column: list(map(marked, REVIEWS.train[column])) for column in ("text", "product")
    }
    pyaan.train(table, epochs=1).save(tmp_path / "model.pyaan")
    data = synthetic.write(table, tmp_path / "data.csv")
    command = ["report", str(tmp_path / "model.pyaan"), str(data), "--source", "product", "-o", str(path)]
    assert main(command) == 0
    assert "zq" in Page(path).markup
    assert main([*command, "--no-quotes"]) == 0
    assert "zq" not in Page(path).markup
    assert {"Most confident mistakes", "Source audit"} <= set(Page(path).texts)


def test_markup_in_the_data_stays_text_and_the_page_fetches_nothing(path):
    labels = ['<img src="a">', "</style><script>1</script>"] * 30
    texts = [f'"><b onclick="{index % 2}"> {label} {index}' for index, label in enumerate(labels)]
    model = pyaan.train(texts, labels, tokenizer="whitespace")
    sources = [f"<iframe {index % 12}>" for index in range(60)]
    write_report(model, texts, path, labels=labels[::-1], source=sources)
    page = Page(path)
    assert not {"img", "script", "iframe", "link"} & set(page.tags)
    assert not {"src", "href", "onclick"} & page.attributes
    assert set(labels) <= set(page.texts)


@pytest.mark.filterwarnings("ignore::pyaan.PyaanWarning")
@pytest.mark.parametrize("multilabel", [False, True])
def test_many_labels_and_unseen_ones_fit_on_the_page(path, multilabel):
    texts = [f"word{index % 40} other{index % 3}" for index in range(400)]
    labels = [[index % 40, *[40 + index % 3] * multilabel] for index in range(400)]
    write_report(pyaan.train(texts, labels, epochs=1), texts, path, labels=[[99]] * 50 + labels[50:])
    page = Page(path)
    assert page.section("Scores by label")[6 + 15 * multilabel] == "99"
    assert ("Confusion matrix" in page.texts) != multilabel


def test_a_transfer_model_shows_its_keywords_unless_quotes_are_off(path):
    reports = synthetic.reports(300)
    task = {"label": "carcinoma", "target": ["necrosis", "hyperplasia"], "keywords": reports.keywords}
    model = pyaan.train(reports.train, **task, epochs=1, threads=1)
    write_report(model, reports.test, path, aspect="necrosis")
    coverage = Page(path).section("Keyword coverage")
    assert coverage[coverage.index("necrotic debris") + 1] == str(
        model.keyword_matches_["necrosis"]["necrotic debris"]
    )
    write_report(model, reports.test, path, aspect="necrosis", quotes=False)
    assert not re.search("debris|breast|identified", Page(path).markup)


def test_a_transfer_model_needs_no_labels(tmp_path, path):
    reports = synthetic.reports(300)
    task = {
        "label": "carcinoma",
        "target": "necrosis",
        "keywords": reports.keywords,
        "epochs": 1,
        "threads": 1,
    }
    first, second = (pyaan.train(reports.train, **task, seed=seed) for seed in (0, 1))
    texts = reports.test["text"]
    write_report(first, texts, path, compare=[second, first])
    page, predicted = Page(path), first.predict(texts)
    assert f"{np.mean(predicted == 'present'):.1%}" in page.section("Predicted shares")
    agreement = page.section("Agreement between seeds")
    assert agreement[-6] == f"{np.mean(predicted == second.predict(texts)):.1%}"
    assert float(agreement[-5]) == pytest.approx(
        cohen_kappa_score(predicted, second.predict(texts)), abs=0.006
    )
    assert f"row {first.suggest_texts(texts, 10)[0] + 1}" in page.section("Doubtful texts")
    assert {"present", "absent"} <= set(page.section("Typical texts"))
    assert "Keyword coverage" in page.texts and "Accuracy" not in page.texts

    first.save(tmp_path / "model")
    for name, more in (("a.csv", {}), ("b.jsonl", {}), ("c.csv", {"necrosis": [""] * len(texts)})):
        data = synthetic.write({"text": texts} | more, tmp_path / name)
        command = ["report", str(tmp_path / "model"), str(data), "-o", str(path)]
        assert main([*command, "--compare", command[1], "--no-quotes"]) == 0
        assert "100.0%" in Page(path).section("Agreement between seeds")
        assert not re.search("debris|breast|identified", Page(path).markup)
        assert main([*command, "--label", "misspelt"]) != 0


def test_large_data_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(sample, "MAX_TEXTS", 100)
    dataset = open_dataset(list(map(str, range(1, 2001))), columns={"label": ["a", None] * 1000})
    examples, labelled = sample.read_sample(dataset)
    assert (len(examples), labelled) == (100, 1000)
    assert all(example.text == str(example.row) and example.labels == ["a"] for example in examples)
    assert 30 < sum(example.row > 1000 for example in examples) < 70


def test_a_failed_report_leaves_the_old_page(model, path):
    path.write_text("old")
    with pytest.raises(pyaan.DataError, match="no labelled texts"):
        write_report(model, ["a text"], path, labels=[None])
    assert path.read_text() == "old"


def test_wrong_labels_are_found_even_where_the_model_has_learned_them(path):
    texts = [f"{'good' if row % 2 else 'bad'} thing{row} item{row % 7}" for row in range(300)]
    labels = ["up" if row % 2 or row == 40 else "down" for row in range(300)]
    model = pyaan.train(texts, labels, lr=100, epochs=50)
    assert model.predict(texts[40]) == "up"
    write_report(model, texts, path, labels=labels)
    assert Page(path).section("Likeliest wrong labels")[1:] == ["down", "labelled up, row 41", texts[40]]
    write_report(model, texts, path, labels=labels, quotes=False)
    assert Page(path).section("Likeliest wrong labels")[-3:] == ["41", "up", "down"]


def test_texts_without_labels_get_shares_of_classes_and_of_unfamiliar_texts(model, path):
    texts = REVIEWS.unseen["text"] + [f"où est la gare numéro {row}" for row in range(100)]
    write_report(model, {"text": texts}, path)
    page = Page(path)
    assert f"{np.mean(model.predict(texts) == 'positive'):.1%}" in page.section("Predicted shares")
    unfamiliar = np.mean(model.familiarity(texts) < 0.05)
    assert f"{unfamiliar:.1%}" == page.texts[page.texts.index("Unfamiliar texts") + 1] and unfamiliar > 0.25
    assert "gare" in "".join(page.section("Least familiar texts"))
    write_report(pyaan.train(REVIEWS.train, preset="fasttext"), {"text": texts}, path)
    assert "without a preset" in Page(path).markup


def test_a_file_of_plain_lines_needs_no_labels(model, path):
    lines = path.with_suffix(".txt")
    lines.write_text("\n".join(REVIEWS.unseen["text"]))
    write_report(model, lines, path)
    assert "Unfamiliar texts" in Page(path).texts


def test_a_model_that_may_give_no_label_is_not_scored_on_texts_without_a_column_of_labels(path):
    tags = [["good"] * (label == "positive") for label in REVIEWS.train["label"]]
    write_report(
        pyaan.train(REVIEWS.train["text"], tags, allow_empty=True), {"text": REVIEWS.seen["text"]}, path
    )
    assert "Predicted shares" in Page(path).texts and "Micro F1" not in Page(path).texts


def test_a_few_texts_do_not_dispute_labels_that_the_model_gives(path):
    texts, labels = (
        [f"about topic{row % 40} item{row}" for row in range(400)],
        [row % 40 for row in range(400)],
    )
    write_report(pyaan.train(texts, labels), texts[:50], path, labels=labels[:50])
    assert "Likeliest wrong labels" not in Page(path).texts
