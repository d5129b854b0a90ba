import io
import sys
from html.parser import HTMLParser

import pytest

from pyaan.base.explanation import Explanation, Span


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def review():
    spans = [
        Span(0, 3, "not", -0.5),
        Span(4, 7, "bad", -1.0),
        Span(0, 7, "not bad", 4.0),
        Span(12, 15, "bad", -1.0),
        Span(15, 15, "</s>", 0.1),
    ]
    return Explanation("Not bad, or bad", "positive", 0.75, "contribution", spans)


def test_repeats_of_a_feature_add_up(review):
    assert review.top(3) == [("not bad", 4.0), ("bad", -2.0), ("not", -0.5)]


def test_words_share_the_features_that_cover_them(review):
    assert list(review._pieces()) == [("Not", 4), (" ", 0), ("bad", 3), (", or ", 0), ("bad", -3)]


def test_weak_relevance_is_not_stretched_to_full_strength():
    spans = [Span(0, 4, "One.", 0.25), Span(5, 9, "Two.", 0.0)]
    explanation = Explanation("One. Two.", "absent", 0.9, "relevance", spans)
    assert list(explanation._pieces()) == [("One.", 1), (" Two.", 0)]


def test_colour_appears_only_on_a_terminal_that_wants_it(review, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" not in str(review)
    monkeypatch.setattr(sys, "stdout", Terminal())
    assert "\x1b[" in str(review)
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in str(review)


def test_markup_in_a_text_or_label_stays_text():
    text = "<img src=x> &amp; <script>1</script>"
    explanation = Explanation(text, "<i>", 1.0, "contribution", [Span(0, 4, "<img", 1.0)])
    page = Page(explanation._repr_html_())
    assert page.tags == {"div", "p", "b", "small", "span"}
    assert text in page.text
    assert "<i>" in page.text


def test_control_characters_never_reach_the_terminal():
    text = "a\x1b[2J\rb\u202e\ud800"
    shown = Explanation(text, "\x07", 1.0, "contribution", [Span(0, 5, text[:5], 1.0)]).to_text()
    assert all(line.isprintable() for line in shown.split("\n"))


@pytest.mark.parametrize("kind", ["contribution", "relevance"])
def test_an_empty_text_shows_its_label(kind):
    explanation = Explanation("", 3, 0.5, kind, [])
    assert str(explanation) == "3 (probability 0.500)"
    assert Page(explanation.to_html()).text == ""
