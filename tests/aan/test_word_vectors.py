import gzip
import sys
import types

import numpy as np
import pytest

from pyaan import _core
from pyaan.aan.vectors import learn_vectors
from pyaan.base.vectors.pretrained import pretrained_vectors
from pyaan.errors import DataError, FileError, PyaanWarning, SettingsError


def topical_corpus(topics=4, words=20, passages=800):
    """Each passage draws on the words of one topic; word w belongs to topic w % topics."""
    random = np.random.default_rng(0)
    lengths = random.integers(0, 15, passages)
    tokens = np.repeat(random.integers(0, topics, passages), lengths)
    tokens = tokens + topics * random.integers(0, words, len(tokens))
    tokens[random.random(len(tokens)) < 0.1] = -1
    return tokens.astype(np.int32), np.concatenate([[0], np.cumsum(lengths)]), topics * words


def plain_pmi(tokens, offsets, size):
    counts, mass = np.zeros((size, size)), np.zeros(size)
    for passage in np.split(tokens, offsets[1:-1]):
        for here, word in enumerate(passage):
            for there, context in enumerate(passage):
                if word >= 0 and 0 < abs(here - there) <= 5:
                    mass[word] += 1 / abs(here - there)
                    counts[word, context] += (context >= 0) / abs(here - there)
    shares = mass**0.75 / (mass**0.75).sum()
    return np.log(np.maximum(counts / counts.sum(axis=1, keepdims=True) / shares, 1))


def dense(matrix, size, width):
    return matrix.multiply(np.eye(size, width, dtype=np.float32), 2)[:, :size]


@pytest.fixture(params=_core.available_isas())
def isa(request):
    before = _core.active_isa()
    _core.use_isa(request.param)
    yield
    _core.use_isa(before)


@pytest.mark.parametrize("width", [80, 512])
def test_native_pmi_matches_plain_counting(isa, width):
    tokens, offsets, size = topical_corpus(passages=200)
    pmi = _core.positive_pmi(tokens, offsets, size, 5, 0.75, 10**6, 2)
    expected = plain_pmi(tokens, offsets, size)
    np.testing.assert_allclose(dense(pmi, size, width), expected, atol=1e-5)
    np.testing.assert_allclose(dense(pmi.transposed(), size, width), expected.T, atol=1e-5)


def test_a_budget_of_occurrences_bounds_the_matrix():
    tokens, offsets, size = topical_corpus()
    sampled = dense(_core.positive_pmi(tokens, offsets, size, 1, 0.75, 3 * size, 1), size, size)
    assert 0 < np.count_nonzero(sampled, axis=1).min() <= np.count_nonzero(sampled, axis=1).max() <= 6


def test_vectors_match_an_exact_svd():
    tokens, offsets, size = topical_corpus()
    left, values, _ = np.linalg.svd(plain_pmi(tokens, offsets, size))
    exact = left[:, :4] * np.sqrt(values[:4])
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    vectors = learn_vectors(tokens, offsets, size, 4, threads=1, seed=0)
    np.testing.assert_allclose(vectors @ vectors.T, exact @ exact.T, atol=0.01)


def test_vectors_do_not_depend_on_the_threads():
    corpus = topical_corpus(words=100)
    assert np.array_equal(learn_vectors(*corpus, 20, 1, 5), learn_vectors(*corpus, 20, 3, 5))


@pytest.mark.parametrize(
    ("tokens", "offsets", "lengths"),
    [([], [0], [0, 0, 0]), ([0, 1, -1], [0, 1, 3], [0, 0, 0]), ([0, 1, 2], [0, 2, 3], [1, 1, 0])],
)
def test_a_word_without_neighbours_gets_zeros(tokens, offsets, lengths):
    vectors = learn_vectors(np.array(tokens, np.int32), np.array(offsets), 3, 50, 2, 0)
    assert vectors.shape == (3, 50)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), lengths, atol=1e-6)


@pytest.mark.parametrize(("tokens", "offsets"), [([3], [0, 1]), ([0], [0, 2]), ([0], [1, 0]), ([0], [])])
def test_bad_ids_and_offsets_are_refused(tokens, offsets):
    with pytest.raises(DataError, match="positive_pmi"):
        learn_vectors(np.array(tokens, np.int32), np.array(offsets, np.int64), 3, 4, 1, 0)


VEC_LINES = "Good 0 0 9\ngood 1 0 0\nfine 1 0 0\nBad -1 0 0\n1999 0 1 0\n. . . 0 1 0\n, 0 -1 0\n"


@pytest.mark.parametrize("header", ["", "7 3\n"])
@pytest.mark.parametrize("name", ["words.vec", "words.txt.gz"])
@pytest.mark.parametrize("dim", [2, 5])
def test_a_vec_file_gives_the_words_asked_for_then_common_ones(tmp_path, header, name, dim):
    content = (header + VEC_LINES).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    words, vectors, _ = pretrained_vectors(tmp_path / name, [",", "unheard", "good"], dim)
    assert words == [",", "unheard", "good", "fine", "bad"]
    assert vectors.shape == (5, dim)
    assert not vectors[1].any()
    assert vectors[2] @ vectors[3] == pytest.approx(1)
    assert vectors[2] @ vectors[4] < 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no word vectors"),
        (b"good 1 2\nbad 1\n", "line 2: expected 2 finite"),
        (b"good 1 nan\n", "line 1: expected 2 finite"),
        (b"3 2\ngood 1 2\n", "cut short"),
        (b"\xba\x16\x4f\x2f\x0c\x00\x00", "as in a .vec text file"),
        (b"gut 1 2\n", "none of the words"),
    ],
)
def test_a_bad_vec_file_is_refused(tmp_path, content, message):
    (tmp_path / "words.vec").write_bytes(content)
    with pytest.raises(DataError, match=message):
        pretrained_vectors(tmp_path / "words.vec", ["good"], 2)


def test_a_missing_file_is_not_looked_up_on_the_hub():
    with pytest.raises(FileError, match="no such file"):
        pretrained_vectors("missing.vec", ["good"], 2)


@pytest.fixture
def encoded(tmp_path, monkeypatch):
    """Puts a small encoder in sentence-transformers' place, and lists the words that it encodes."""
    seen = []

    class Encoder:
        revision = 0

        def __init__(self, name, device):
            assert device == "cpu"
            self.tokenizer = types.SimpleNamespace(
                get_vocab=lambda: {"tea": 2, "[CLS]": 0, "the": 1, "##s": 3},
                encode=lambda text, **_: [0],
            )

        def encode(self, words, **_):
            seen.extend(words)
            vectors = np.array([[len(word), ord(word[0]), ord(word[-1])] for word in words], np.float32)
            return np.roll(vectors, self.revision, axis=1)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    module = types.SimpleNamespace(SentenceTransformer=Encoder)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    return seen


def test_a_word_is_cached_and_stays_with_whoever_brought_it(encoded, monkeypatch):
    first = pretrained_vectors("some/encoder", ["tea", "smith"], 2)
    assert pretrained_vectors("some/encoder", ["jones"], 2)[0] == ["jones", "the", "tea"]
    assert encoded == ["the", "tea", "smith"] * 2 + ["jones"]  # the second time as a check of the model
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    np.testing.assert_equal(pretrained_vectors("some/encoder", ["tea", "smith"], 2), first)
    with pytest.raises(SettingsError, match="pip install sentence-transformers"):
        pretrained_vectors("some/encoder", ["brown"], 2)


def test_the_cache_does_not_mix_two_revisions_of_a_model(encoded):
    pretrained_vectors("some/encoder", ["smith"], 3)
    sys.modules["sentence_transformers"].SentenceTransformer.revision = 1
    cached, fresh = (pretrained_vectors(name, ["smith", "jones"], 3) for name in ("some/encoder", "its/twin"))
    np.testing.assert_equal(cached, fresh)


def test_only_its_owner_can_read_the_cache(encoded, tmp_path):
    folder = tmp_path / "cache/pyaan"
    folder.mkdir(0o755, parents=True)
    for word in ("smith", "jones"):
        pretrained_vectors("some/encoder", [word], 2)
        (path,) = folder.iterdir()
        assert path.stat().st_mode & 0o777 == 0o600
        path.chmod(0o644)


def test_an_unusable_cache_only_warns(encoded, tmp_path):
    (tmp_path / "cache").write_text("a file, not a folder")
    with pytest.warns(PyaanWarning, match="cannot use the cache"):
        assert pretrained_vectors("some/encoder", ["smith"], 2)[0] == ["smith", "the", "tea"]


@pytest.mark.slow
def test_minilm_knows_words_that_training_never_saw():
    words, vectors, _ = pretrained_vectors("sentence-transformers/all-MiniLM-L6-v2", ["delicious"], 100)
    similarity = dict(zip(words, vectors @ vectors[0], strict=True))
    assert similarity["flavor"] > similarity["parliament"] + 0.3
