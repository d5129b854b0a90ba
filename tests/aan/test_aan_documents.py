"""Sentences, keywords and batches, as the native code makes them."""

import textwrap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyaan import DataError, SettingsError, _core
from pyaan.aan.keywords import words_of
from pyaan.aan.reading import ReadingRules, read_negations

THIS, OTHER, NONE, REST = range(4)
UNMENTIONED, NEGATED, AFFIRMED = range(3)


def corpus_of(
    texts, keywords=(), clauses=True, threads=1, memory=1 << 20, folder=".", negations=None, format=3
):
    rules = ReadingRules(format, clauses, read_negations(negations))
    corpus = _core.DocumentCorpus(rules, memory, str(folder))
    for start in range(0, len(texts), 3000):
        corpus.add(_core.Texts(texts[start : start + 3000]), threads)
    stems = [word for some in keywords for word in words_of(some) if word.endswith("*")]
    words = [*corpus.frequent_words(1, 1, 1), *stems]
    corpus.finish(_core.AanLexicon(_core.Texts(words), list(keywords), rules))
    return corpus, words


def batch_of(corpus, aspect=-1, word_dropout=0.0):
    aspects, dropout = np.full(len(corpus), aspect, np.int32), np.full(len(corpus), word_dropout, np.float32)
    return corpus.batch(np.arange(len(corpus)), aspects, True, dropout, 0)


def assertion_status(text, keyword, **rules):
    corpus, _ = corpus_of([text], [[keyword]], **rules)
    return corpus.assertion_statuses(np.zeros(1, np.int64), np.zeros(1, np.int32), 1).item()


def sentences(text, clauses=True, **rules):
    corpus, words = corpus_of([text], clauses=clauses, **rules)
    rows, _, tokens, offsets, *_ = batch_of(corpus)
    return [" ".join(words[row - 1] for row in rows[part]) for part in np.split(tokens, offsets[1:])[:-1]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (" \n ", []),
        ("Good.Bad!!! Why?", ["good .", "bad ! ! !", "why ?"]),
        ("Nice, but slow; fine but dear", ["nice ,", "but slow ;", "fine", "but dear"]),
        ("It is 3.5 cm, or 1,000. 2 more", ["it is 3 . 5 cm ,", "or 1 , 000 .", "2 more"]),
        ("Dr. Li saw e.g. this. Vitamin D. Next", ["dr . li saw e . g . this .", "vitamin d .", "next"]),
        ('"Go." (Now.) "Yes"', ['" go . "', "( now . )", '" yes "']),
        ("food: good\r\nservice: bad", ["food : good", "service : bad"]),
        ("x" * 60 + " no\nnecrosis\nEnd", ["x" * 60 + " no necrosis", "end"]),
        ("No growth of K. pneumoniae. Done", ["no growth of k . pneumoniae .", "done"]),
        ("Hepatitis B. No edema", ["hepatitis b .", "no edema"]),
        ("No pus, blood or edema, but pain", ["no pus , blood or edema ,", "but pain"]),
        ("THERE IS NO EVIDENCE OF\nEDEMA.", ["there is no evidence of edema ."]),
        ("No edema\nSmall effusion\nNo mass", ["no edema", "small effusion", "no mass"]),
        ("Invasion: no\nNecrosis: yes", ["invasion : no", "necrosis : yes"]),
        ("Kamar bersih tapi AC rusak", ["kamar bersih", "tapi ac rusak"]),
        ("好吃。太吵，贵", ["好 吃 。", "太 吵 ，", "贵"]),
    ],
)
def test_texts_split_into_clauses(text, expected):
    assert sentences(text) == expected


@pytest.mark.parametrize(
    ("parts", "mentions"),
    [
        (["the food was good", "and the staff was slow ."], [THIS, REST]),
        (["slow staff", "and good food ."], [REST, THIS]),
        (["good food", "slow staff ."], [THIS, REST]),
        (["staff slow", "food good"], [REST, THIS]),
        (["food present", "no staff noted"], [THIS, REST]),
        (["the food and the staff were good ."], [THIS]),
        (["good food and staff ."], [THIS]),
        (["no food or staff"], [THIS]),
        (["the staff was slow and the room was dark"], [OTHER]),
    ],
)
def test_a_clause_is_cut_where_it_passes_between_this_aspect_and_another(parts, mentions):
    def seen(format):
        corpus, words = corpus_of([" ".join(parts)], [["food"], ["staff"], ["room"]], format=format)
        rows, _, tokens, offsets, _, _, kinds, _ = batch_of(corpus, aspect=0)
        clauses = np.split(rows[tokens], offsets[1:-1])
        return [" ".join(words[row - 1] for row in clause) for clause in clauses], kinds.tolist()

    assert seen(format=3) == (parts, mentions)
    assert seen(format=2) == ([" ".join(parts)], [min(mentions)])


@pytest.mark.parametrize(
    "text",
    [
        "Small effusion with no edema seen.",
        "There is a small effusion without evidence of edema on the left.",
        "Small effusion without pulmonary edema today",
        "No effusion is seen or edema noted.",
        "There is no effusion that is causing edema here.",
    ],
)
def test_a_cut_parts_no_keyword_from_its_negation(text):
    corpus, _ = corpus_of([text], [["effusion"], ["edema"]])
    assert corpus.assertion_statuses(np.zeros(1, np.int64), np.ones(1, np.int32), 1).item() == NEGATED


def test_format_1_keeps_its_splitter():
    found = sentences("No K. pneumoniae, pus or\nBLOOD", format=1, negations=[])
    assert found == ["no k .", "pneumoniae ,", "pus or", "blood"]


@pytest.mark.parametrize("case", [str, str.upper])
@pytest.mark.parametrize("width", [30, 45, 72])
def test_hard_wrapping_changes_no_clause(case, width):
    text = (
        "The lungs show no focal airspace consolidation, large pleural effusion or pneumothorax. There is a "
        "small calcified granuloma near the left hilum. Degenerative changes affect the thoracic spine."
    )
    assert sentences(textwrap.fill(case(text), width)) == sentences(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The lungs are clear.", UNMENTIONED),
        ("Mild edema.", AFFIRMED),
        ("No edema.", NEGATED),
        ("No edema on the left. Edema on the right.", AFFIRMED),
        ("No mass, effusion, edema in the bases or pneumothorax.", NEGATED),
        ("Negative for mass, edema, fracture.", NEGATED),
        ("Edema, mass and effusion are absent.", NEGATED),
        ("Edema: none", NEGATED),
        ("Edema is not seen.", NEGATED),
        ("No evid. of pulm. edema.", NEGATED),
        ("No mass. Edema.", AFFIRMED),
        ("No mass, but edema.", AFFIRMED),
        ("No mass, edema is present.", AFFIRMED),
        ("Edema without effusion.", AFFIRMED),
        ("Edema, no effusion.", AFFIRMED),
        ("No change in the edema.", AFFIRMED),
        ("Edema cannot be excluded.", AFFIRMED),
    ],
)
def test_a_negation_reaches_its_keyword_and_no_further(text, expected):
    assert assertion_status(text, "edema") == expected


def test_negations_can_be_replaced(tmp_path):
    assert assertion_status("Kein Erguss.", "erguss") == AFFIRMED
    assert assertion_status("Kein Erguss.", "erguss", negations=["kein"]) == NEGATED
    assert assertion_status("No edema.", "edema", negations=[]) == AFFIRMED
    (tmp_path / "words.json").write_text('{"after": ["ausgeschlossen"]}')
    assert assertion_status("Erguss ausgeschlossen.", "erguss", negations=tmp_path / "words.json") == NEGATED
    with pytest.raises(SettingsError, match="no kind 'behind'"):
        read_negations({"behind": ["x"]})


def test_a_star_matches_any_ending():
    corpus, _ = corpus_of(
        ["Necrosis", "necrotic debris", "osteonecrosis", "음식이", "necro"], [["necro*", "음식*"]]
    )
    assert corpus.match_keywords(1)[0][:, 0].tolist() == [True, True, False, True, True]


def test_without_clauses_only_sentences_end():
    assert sentences("Nice, but slow; dear. Fine", clauses=False) == ["nice , but slow ; dear .", "fine"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text(st.sampled_from([*"ab1 .,!\"')\n\r\0é。好", "\u0301"])), st.booleans())
def test_splitting_keeps_every_token_and_leaves_no_empty_sentence(text, clauses):
    found = sentences(text, clauses)
    assert all(found)
    assert " ".join(found) == " ".join(token for token, _, _ in _core.tokenize(text))


def test_keywords_match_whole_words_and_phrases_in_any_case():
    texts = ["PLEURAL  Fluid. Pleural rub. Heart", "heartburn", "Cafe\u0301 heart heart", "pleural", "fluid"]
    corpus, _ = corpus_of(texts, [["pleural fluid", "unseen"], ["Heart", "CAFÉ"]])
    mentions, matches = corpus.match_keywords(1)
    assert matches == [1, 0, 3, 1]
    assert mentions.tolist() == [[True, True], [False, False], [False, True], [False, False], [False, False]]


def test_a_batch_marks_the_aspects_own_keywords():
    corpus, _ = corpus_of(["pleural fluid heart. pleural rub. heart", ""], [["pleural fluid"], ["heart"]])
    _, marked, tokens, sentence_offsets, document_offsets, aspects, mentions, hits = batch_of(
        corpus, aspect=0
    )
    assert marked[tokens].tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    assert (sentence_offsets.tolist(), document_offsets.tolist()) == ([0, 4, 7, 8], [0, 3, 3])
    assert (aspects.tolist(), mentions.tolist()) == ([0, 0, 0], [THIS, NONE, OTHER])
    assert hits.tolist() == [[1, 1], [0, 0], [0, 1]]


def test_a_phrase_with_a_comma_makes_both_clauses_relevant():
    corpus, _ = corpus_of(["carcinoma, ductal, large"], [["carcinoma, ductal"]])
    assert batch_of(corpus, aspect=0)[6].tolist() == [THIS, THIS, NONE]


def test_word_dropout_hides_about_its_share_of_words():
    rows, _, tokens, *_ = batch_of(corpus_of(["a b c d e"] * 400)[0], word_dropout=0.3)
    assert np.mean(rows[tokens] == 0) == pytest.approx(0.3, abs=0.04)


def test_the_corpus_is_the_same_on_disk_and_with_more_threads(tmp_path):
    texts = [f"w{i % 977} x{i}, then y{i % 13}. " * 4 for i in range(7000)]
    plain, words = corpus_of(texts, memory=1 << 30)
    spilled, same_words = corpus_of(texts, threads=3, memory=4096, folder=tmp_path)
    assert words == same_words
    for ours, theirs in zip(batch_of(plain), batch_of(spilled), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(("document", "aspect"), [(1, 0), (-1, 0), (0, 1), (0, -2)])
def test_a_batch_refuses_what_the_corpus_lacks(document, aspect):
    corpus, _ = corpus_of(["a"], [["a"]])
    with pytest.raises(DataError, match="there is no"):
        corpus.batch(np.array([document]), np.array([aspect], np.int32), True, np.zeros(1, np.float32), 0)
