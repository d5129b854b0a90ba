import pytest
import torch
from cases import LENGTHS, assert_matches, conv_case, gradcheck, in_float64, run, strided
from torch import nn

from pyaan.ops import BatchNorm, Reconstruction, reference, sentence_conv
from pyaan.ops.library import threads_to_ops

VARIANTS = {
    "bare": {"norm": False, "decoded": 0},
    "norm": {"decoded": 0, "dropout": 0.3},
    "decoder": {"norm": False, "dropout": 0.3, "dropout_per_word": True},
    "paper": {"dropout": 0.2, "sparse": True},
    "sampled": {"dropout": 0.2, "dropout_per_word": True, "sample_every": 3, "sparse": True, "words": 5000},
}
variants = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


def assert_follows_reference(case, use=None):
    assert_matches(run(sentence_conv, case, use), run(reference.sentence_conv, in_float64(case), use))


@pytest.mark.parametrize("op", [sentence_conv, reference.sentence_conv])
def test_a_case_worked_by_hand(op):
    table = torch.tensor([[1.0], [2.0], [3.0]], requires_grad=True)
    weight = torch.tensor([[[100.0, 10.0, 1.0]], [[0.0, -1.0, 0.0]]])
    tokens, offsets = torch.tensor([0, 1, 2, 2]), torch.tensor([0, 3, 3, 4])
    # The first filter gives 12, 123, 230 and, in a sentence of its own, 30. The second is never positive.
    sentences, loss = op(table, tokens, offsets, weight, torch.tensor([1.0, 0.5]))
    sentences.sum().backward()
    assert sentences.tolist() == [[231, 0], [0, 0], [31, 0]]
    assert loss == 0
    assert table.grad.tolist() == [[0], [100], [20]]


@pytest.mark.parametrize("op", [sentence_conv, reference.sentence_conv])
def test_the_earliest_word_wins_a_tie(op):
    table = torch.ones(300, 1, requires_grad=True)
    op(table, torch.arange(300).flip(0), torch.tensor([0, 300]), torch.ones(1, 1, 1), torch.zeros(1))[
        0
    ].backward()
    assert table.grad.flatten().nonzero().tolist() == [[299]]


def test_it_equals_torchs_layers_on_one_sentence_in_training_and_evaluation():
    case = conv_case([40], norm=False, decoded=0)
    layer = nn.BatchNorm1d(19).double()
    layer.weight.data.normal_(generator=torch.Generator().manual_seed(0))
    layer.bias.data = case["bias"].detach()
    mean, variance = layer.running_mean.clone(), layer.running_var.clone()
    conv = nn.functional.conv1d(case["table"][case["tokens"]].T[None], case["weight"], padding=1)
    for training in (True, False):
        expected = layer.train(training)(conv).relu().amax(dim=2)
        actual, _ = sentence_conv(**case, norm=BatchNorm(layer.weight, mean, variance, training))
        assert_matches([actual, mean, variance], [expected, layer.running_mean, layer.running_var])


@variants
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_follows_the_reference_on_awkward_lengths(instruction_set, variant, dtype):
    for lengths in LENGTHS:
        assert_follows_reference(conv_case(lengths, dtype=dtype, **variant))


@pytest.mark.parametrize(
    ("width", "filters", "window"),
    [(1, 1, 1), (8, 16, 3), (33, 31, 5), (100, 150, 3), (2, 65, 7), (3, 2, 101)],
)
def test_it_follows_the_reference_at_any_size(instruction_set, width, filters, window):
    for name in ("paper", "sampled"):
        sizes = {"width": width, "filters": filters, "window": window, "decoded": width + 1}
        assert_follows_reference(conv_case([3, 120, 0, 2], dtype=torch.float32, **VARIANTS[name], **sizes))


@variants
@pytest.mark.parametrize("threads", [2, 7])
def test_threads_share_the_work_and_repeat_exactly(set_threads, variant, threads):
    set_threads(threads)
    sizes = {"words": 900, "width": 48, "filters": 70, "decoded": variant.get("decoded", 48)}
    case = conv_case([0, 700, *range(40), 0], **variant | sizes)
    assert_follows_reference(case)
    assert all(map(torch.equal, run(sentence_conv, case), run(sentence_conv, case)))


def test_the_ops_own_threads_give_the_bits_of_torchs_and_hand_them_back(set_threads):
    set_threads(5)
    case = conv_case(
        [0, 700, *range(40), 0], **VARIANTS["paper"], words=900, width=48, filters=70, decoded=48
    )
    expected = run(sentence_conv, case)
    with threads_to_ops():
        assert torch.get_num_threads() == 1
        assert all(map(torch.equal, run(sentence_conv, case), expected))
    assert torch.get_num_threads() == 5
    set_threads(1)
    assert not all(map(torch.equal, run(sentence_conv, case), expected))


@pytest.mark.parametrize("use", [[0], [1]])
def test_either_output_alone_has_the_right_gradient(use):
    assert_follows_reference(conv_case([5, 0, 9], dropout=0.2), use)


@pytest.mark.parametrize("frozen", [["table"], ["weight"], ["table", "weight"]])
@pytest.mark.parametrize(("per_word", "lengths"), [(False, [5, 0, 9]), (False, [1, 2, 1]), (True, [5, 0, 9])])
def test_frozen_inputs_leave_the_other_gradients_alone(frozen, per_word, lengths):
    case = conv_case(lengths, dropout=0.2, dropout_per_word=per_word)
    assert_follows_reference(case | {name: case[name].detach() for name in frozen})


@pytest.mark.parametrize("lengths", [[4, 8, 7, 9, 3], [191, 193, 385], [1, 2] * 150])
def test_dropout_per_token_follows_the_reference_with_and_without_tiles(instruction_set, lengths):
    """Tiles hold four words and blocks 48 tiles. The last case is too short for them."""
    assert_follows_reference(conv_case(lengths, dropout=0.2, norm=False, decoded=0, dtype=torch.float32))


def test_a_zero_scale_still_gets_its_gradient():
    case = conv_case([5, 4], decoded=0)
    case["norm"].scale.data.zero_()
    assert_follows_reference(case)


def test_evaluation_follows_the_reference():
    case = conv_case([5, 0, 9])
    statistics = torch.linspace(0.5, 2, 19, dtype=torch.float64)
    assert_follows_reference(
        case | {"norm": BatchNorm(case["norm"].scale, statistics - 1, statistics, False)}
    )


@variants
def test_gradcheck(variant):
    sizes = {"words": 6, "width": 2, "filters": 3, "decoded": variant.get("decoded", 2), "sparse": False}
    assert gradcheck(sentence_conv, conv_case([3, 0, 1, 5], **variant | sizes))


def test_it_takes_strided_tensors_and_narrow_ids():
    case = conv_case([5, 0, 9], dropout=0.2, sample_every=2)
    narrow = case | {"tokens": case["tokens"].int(), "offsets": case["offsets"].int()}
    assert_matches(run(sentence_conv, strided(narrow)), run(sentence_conv, case))


def test_a_sparse_gradient_names_only_the_words_in_use():
    case = conv_case([5, 9], words=5000, sparse=True)
    case["tokens"][3:8] = 77
    sentence_conv(**case)[0].sum().backward()
    assert torch.equal(case["table"].grad.coalesce().indices()[0], case["tokens"].unique())


def test_one_huge_sentence_is_finite_and_its_statistics_are_accurate():
    case = conv_case([100_000], width=4, filters=5, decoded=3, dtype=torch.float32, window=1)
    case["table"].data += 30
    actual, expected = run(sentence_conv, case), run(reference.sentence_conv, in_float64(case))
    assert all(tensor.isfinite().all() for tensor in actual)
    assert_matches(actual[:2], expected[:2])


@pytest.mark.parametrize("position", [0, 2, 150])
def test_a_nan_reaches_its_own_sentence_only(instruction_set, position):
    case = conv_case([200, 3], norm=False, decoded=0, dtype=torch.float32)
    case["tokens"].clamp_(min=1)[position] = 0
    case["table"].data[0, 0] = torch.nan
    sentences, _ = sentence_conv(**case)
    assert sentences[0].isnan().all()
    assert sentences[1].isfinite().all()


def kept_by_dropout(words, **options):
    """Through identity filters, one-word sentences show the mask."""
    tokens, offsets = torch.tensor(words), torch.arange(len(words) + 1)
    table, weight = torch.ones(max(words) + 1, 64), torch.eye(64)[:, :, None]
    return sentence_conv(table, tokens, offsets, weight, torch.zeros(64), dropout=0.2, **options)[0]


def test_dropout_has_the_right_rate_and_no_pattern():
    first, second = kept_by_dropout([0] * 2000, seed=1), kept_by_dropout([0] * 2000, seed=2)
    assert first.unique().tolist() == [0, 1.25]
    # Five standard errors of 128,000 draws.
    assert first.mean().item() == pytest.approx(1, abs=0.007)
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].abs() < 0.015


def test_dropout_per_word_repeats_with_the_word():
    masks = kept_by_dropout([4, 5, 4], seed=0, dropout_per_word=True)
    assert torch.equal(masks[0], masks[2])
    assert not torch.equal(masks[0], masks[1])


def test_without_a_seed_dropout_follows_torchs_generator():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        first, second = kept_by_dropout([0, 1]), kept_by_dropout([0, 1])
        torch.manual_seed(0)
        assert torch.equal(kept_by_dropout([0, 1]), first)
    assert not torch.equal(first, second)


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.float64)


def sampled(*positions):
    return Reconstruction(zeros(23, 7), zeros(7, 19), zeros(7), torch.tensor(positions))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tokens": torch.tensor([0, 23, 1])}, r"tokens\[1\] = 23 is outside \[0, 23\)"),
        ({"tokens": torch.tensor([0, 1, -1])}, r"tokens\[2\] = -1"),
        ({"tokens": torch.tensor([0, 1, 2**32])}, r"tokens\[2\] = 4294967296"),
        ({"tokens": torch.zeros(3)}, "tokens must be Long, got Float"),
        ({"offsets": torch.tensor([1, 3])}, "must start at 0, got 1"),
        ({"offsets": torch.tensor([0, 9, 3])}, r"offsets\[2\] = 3 follows 9"),
        ({"offsets": torch.tensor([0, 2])}, "must end at the number of tokens, 3, got 2"),
        ({"offsets": torch.tensor([], dtype=torch.long)}, "one more entry"),
        ({"weight": zeros(19, 12, 3)}, r"weight must have shape \[\*, 13, \*\], got \[19, 12, 3\]"),
        ({"weight": zeros(19, 13, 2)}, "must be odd, got 2"),
        ({"bias": torch.zeros(19)}, "bias must be Double, got Float"),
        ({"dropout": 1.0}, r"dropout must be in \[0, 1\)"),
        ({"dropout": float("nan")}, r"dropout must be in \[0, 1\)"),
        ({"norm": BatchNorm(zeros(18))}, r"scale must have shape \[19\]"),
        ({"norm": BatchNorm(zeros(19), training=False)}, "needs the running statistics"),
        ({"reconstruction": Reconstruction(zeros(22, 7), zeros(7, 19), zeros(7))}, "target must have shape"),
        ({"reconstruction": sampled(0, 3)}, r"sample\[1\] = 3 is outside"),
        ({"reconstruction": sampled(1, 1)}, "the sample must increase"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=f"sentence_conv: .*{message}"):
        sentence_conv(**conv_case([1, 2]) | change)
