"""The manual's examples run, and its links lead somewhere."""

import gzip
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pyaan
from pyaan.data import synthetic

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(pyaan.__path__[0]).parent)}
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


# The shell's examples that install, measure or need more machines are left to .ci/run and tools/.
COMMAND = r"(?m)^(?:pyaan|python -m pyaan)\b(?:.*\\\n)*.*"


def examples(page):
    """Each block's language and code, in the page's order."""
    blocks = re.findall(r"(?ms)(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```", page.read_text())
    return [(language, code) for language, code in blocks if language == "python" or re.search(COMMAND, code)]


def write_the_readers_files():
    """Those that the shell's examples take the reader to have."""
    reviews, reports = synthetic.reviews(), synthetic.reports(300)
    grades = ["good" if label == "positive" else "bad" for label in reviews.train["label"]]
    Path("crawl").mkdir()
    tables = {
        "reviews.csv": synthetic.reviews(16_000).unseen,
        "hotels.jsonl": reviews.train | {"source": reviews.train["product"]},
        "new.csv": {"id": [1], "text": ["It broke"]},
        "reports.csv": reports.train,
        "rated.jsonl": {"text": reviews.train["text"], "label": grades},
        "stars.jsonl": {"text": reviews.train["text"], "label": [1 + 4 * (g == "good") for g in grades]},
        "crawl/pages.jsonl": {"text": reviews.seen["text"]},
    }
    for file, table in tables.items():
        synthetic.write(table, file)
    for file in ("hotels.jsonl", "crawl/pages.jsonl"):
        Path(f"{file}.gz").write_bytes(gzip.compress(Path(file).read_bytes()))
        Path(file).unlink()
    Path("keywords.json").write_text(json.dumps(reports.keywords))
    languages = pyaan.train(["das ist gut", "this is good"] * 9, ["de", "en"] * 9, preset="fasttext")
    pyaan.fasttext.export(languages, "lid.bin")
    quantized = pyaan.fasttext.load_model("lid.bin")
    quantized.quantize()
    quantized.save_model("lid.176.ftz")


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    if any(language == "sh" for language, _ in examples(page)):
        write_the_readers_files()
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, name(page), "exec"), namespace)
            continue
        for command in re.findall(COMMAND, code):
            program, *arguments = shlex.split(command.replace("\\\n", ""), comments=True)
            module = ["-m", "pyaan"] if program == "pyaan" else []
            subprocess.run([sys.executable, *module, *arguments], check=True, env=ENVIRONMENT)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]
