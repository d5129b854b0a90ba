"""Each CUDA op against the CPU kernel, on a GPU or on the host."""

import pytest
import torch
from cases import (
    LENGTHS,
    assert_matches,
    bag_case,
    conv_case,
    generator,
    map_tensors,
    normal,
    pool_case,
    run,
)

from pyaan.ops import bigram_bag, relevance_pool, reverse_gradient, sentence_conv
from pyaan.ops.library import native

# Lengths around a warp, a block and a stretch of sorted entries come on top of the CPU's.
ALL_LENGTHS = [*LENGTHS, [15, 16, 17, 31, 32, 33], [255, 256, 257]]
# Each pack size, fewer packs than a warp has lanes, and more than a block has threads.
WIDTHS = [1, 2, 3, 4, 33, 40, 100, 150, 257, 1028]

CONVS = {
    "bare": {"norm": False, "decoded": 0},
    "norm": {"decoded": 0, "dropout": 0.3},
    "decoder": {"norm": False, "dropout": 0.3, "dropout_per_word": True},
    "paper": {"dropout": 0.2, "sparse": True},
    "sampled": {"dropout": 0.2, "dropout_per_word": True, "sample_every": 3, "sparse": True, "words": 5000},
}
BAGS = {
    "gated": {},
    "words": {"buckets": 0, "gate_width": 0, "weighted": True, "normalize": "l2", "width": 16},
    "mapped": {"mapped": True, "sparse": True, "width": 100, "gate_width": 100},
    "weighted": {"mapped": True, "weighted": True, "width": 1, "gate_width": 16},
    "repeated": {"normalize": "sum", "width": 6, "gate_width": 18, "buckets": 1503, "sparse": True},
    "l2": {"mapped": True, "normalize": "l2", "gate_width": 0},
}
dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["float32", "float64"])


def moved(case, device, shift=0):
    """The case on `device`, with each tensor `shift` elements into its allocation."""

    def move(tensor):
        storage = tensor.new_empty(shift + tensor.numel(), device=device)
        return storage[shift:].view(tensor.shape).copy_(tensor.detach()).requires_grad_(tensor.requires_grad)

    return map_tensors(case, move)


def assert_agrees(cuda, op, case, use=None, shift=0):
    assert_matches(cuda.run(lambda device: run(op, moved(case, device, shift), use)), run(op, case, use))


@pytest.mark.parametrize("variant", CONVS.values(), ids=CONVS)
def test_the_convolution_agrees_on_awkward_lengths(cuda, variant):
    for lengths in ALL_LENGTHS:
        assert_agrees(cuda, sentence_conv, conv_case(lengths, dtype=torch.float32, **variant))
    assert_agrees(cuda, sentence_conv, conv_case([3, 0, 70], dtype=torch.float64, **variant))


@pytest.mark.parametrize(
    ("width", "filters", "window"),
    [(1, 1, 1), (8, 16, 3), (33, 31, 5), (100, 150, 3), (2, 257, 7), (1028, 2, 1), (3, 2, 101)],
)
def test_the_convolution_agrees_at_any_size(cuda, width, filters, window):
    sizes = {"width": width, "filters": filters, "window": window, "decoded": width}
    for variant in (CONVS["paper"], CONVS["sampled"] | {"words": 200}):
        assert_agrees(cuda, sentence_conv, conv_case([3, 120, 0, 2], dtype=torch.float32, **variant, **sizes))


def test_the_convolution_agrees_over_many_tiles_and_long_groups(cuda):
    assert_agrees(cuda, sentence_conv, conv_case([2100, 40], width=2, filters=4, decoded=2, words=2))


@pytest.mark.parametrize(("features", "rows"), [(1023, 255), (1024, 256), (3000, 65_536), (300_000, 2**24)])
def test_rows_are_grouped_whatever_their_number_and_range(cuda, features, rows):
    """Around a tile of the sort and each of its digits, and with several tiles to a block."""
    if features > 10_000 and cuda.device == "cpu":
        features, rows = 270_000, 200  # The host is slow, so it takes one digit.
    tokens = (rows * torch.rand(features, generator=generator(), dtype=torch.float64) ** 4).long()
    tokens[-1] = rows - 1

    def counts(device):
        table = torch.zeros(rows, 1, device=device, requires_grad=True)
        sums, _ = bigram_bag(
            table, tokens.to(device), torch.tensor([0, features], device=device), normalize="sum"
        )
        return torch.autograd.grad(sums.sum(), table)[0][:, 0]

    assert torch.equal(cuda.run(counts), tokens.bincount().float())


def test_the_earliest_word_wins_a_tie(cuda):
    case = conv_case([700], words=700, width=1, filters=1, window=1, norm=False, decoded=0)
    for name in ("table", "weight", "bias"):
        case[name].data.fill_(1)
    assert_agrees(cuda, sentence_conv, case | {"tokens": torch.arange(700).flip(0)})


@pytest.mark.parametrize("position", [0, 2, 150])
def test_a_nan_reaches_its_own_sentence_only(cuda, position):
    case = conv_case([200, 3], norm=False, decoded=0, dtype=torch.float32)
    case["tokens"].clamp_(min=1)[position] = 0
    case["table"].data[0, 0] = torch.nan
    sentences, _ = cuda.run(lambda device: sentence_conv(**moved(case, device)))
    assert sentences[0].isnan().all()
    assert sentences[1].isfinite().all()


@dtypes
def test_the_pooling_agrees_on_awkward_lengths(cuda, dtype):
    for lengths in ALL_LENGTHS:
        assert_agrees(cuda, relevance_pool, pool_case(lengths, dtype=dtype))


def test_the_pooling_agrees_where_nothing_is_relevant(cuda):
    case = pool_case([3, 2], eps=0.0)
    case["relevance"].data[:3] = 0
    assert_agrees(cuda, relevance_pool, case)


@pytest.mark.parametrize("variant", BAGS.values(), ids=BAGS)
def test_the_bag_agrees_on_awkward_lengths(cuda, variant):
    for lengths in ALL_LENGTHS:
        assert_agrees(cuda, bigram_bag, bag_case(lengths, dtype=torch.float32, **variant))
    assert_agrees(cuda, bigram_bag, bag_case([3, 0, 70], dtype=torch.float64, **variant))


@pytest.mark.parametrize("width", WIDTHS)
def test_the_pooling_and_the_bag_agree_at_any_width(cuda, width):
    options = {"width": width, "dtype": torch.float32}
    assert_agrees(cuda, relevance_pool, pool_case([3, 0, 40], **options))
    assert_agrees(cuda, bigram_bag, bag_case([3, 0, 40], gate_width=2 * width, sparse=True, **options))


@pytest.mark.parametrize("shift", [1, 2])
def test_tensors_need_not_start_on_a_vector_boundary(cuda, shift):
    options = {"width": 8, "dtype": torch.float32}
    reversal = {"values": normal(generator(), 8, dtype=torch.float32)}
    assert_agrees(cuda, sentence_conv, conv_case([3, 5], filters=8, decoded=8, **options), shift=shift)
    assert_agrees(cuda, relevance_pool, pool_case([3, 5], **options), shift=shift)
    assert_agrees(cuda, bigram_bag, bag_case([3, 5], gate_width=8, **options), shift=shift)
    assert_agrees(cuda, reverse_gradient, reversal, shift=shift)


@pytest.mark.parametrize("use", [[0], [1]])
@pytest.mark.parametrize("frozen", ["table", "weight", "gates"])
def test_unused_outputs_and_frozen_inputs_are_left_out(cuda, use, frozen):
    for op, case in [(sentence_conv, conv_case([5, 0, 9], dropout=0.2)), (bigram_bag, bag_case([5, 0, 9]))]:
        if frozen in case:
            assert_agrees(cuda, op, case | {frozen: case[frozen].detach()}, use)


@dtypes
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (3, 2), (257, 4)])
def test_gradient_reversal_agrees(cuda, shape, dtype):
    values = torch.randn(shape, generator=generator(), dtype=dtype).requires_grad_()
    assert_agrees(cuda, reverse_gradient, {"values": values, "strength": 0.3})


@pytest.mark.parametrize(
    ("count", "width", "shift"), [(0, 3, 0), (1, 1, 0), (300, 16, 1), (900, 150, 0), (40, 1028, 0)]
)
@pytest.mark.parametrize("kind", ["repeats", "merged", "dense"])
@dtypes
def test_the_sparse_update_agrees(cuda, count, width, shift, kind, dtype):
    random = generator()
    rows = (50 * torch.rand(count, generator=random) ** 3).long()
    case = {
        name: torch.rand(50, width, generator=random, dtype=dtype) for name in ("table", "mean", "variance")
    }
    case |= {
        "rows": rows,
        "values": torch.randn(count, width, generator=random, dtype=dtype) * (rows != 1)[:, None],
        "merged": False,
        "step": 3,
        "lr": 0.1,
    }
    if kind != "repeats":
        dense = torch.zeros_like(case["table"]).index_add_(0, rows, case["values"])
        listed = {"rows": torch.arange(60) % 50, "values": torch.cat([dense, 0 * dense[:10]]), "merged": True}
        case |= listed if kind == "merged" else {"rows": None, "values": dense}

    def update(device):
        arguments = moved(case, device, shift)
        native.sparse_adam(*arguments.values(), 0.8, 0.9, 1e-3)
        return [arguments[name] for name in ("table", "mean", "variance")]

    assert_matches(cuda.run(update), update("cpu"))


@pytest.mark.parametrize("lengths", [[1], [5, 0, 9], [300, 40]])
@pytest.mark.parametrize("op", [sentence_conv, bigram_bag])
def test_a_sparse_gradient_lists_the_cpus_rows_and_only_those_in_use(cuda, op, lengths):
    case = conv_case(lengths, words=500) if op is sentence_conv else bag_case(lengths, buckets=0)
    case |= {"sparse": True, "tokens": case["tokens"] % 3 * 4 + 2}

    def rows(device):
        arguments = moved(case, device)
        return torch.autograd.grad(op(**arguments)[0].sum(), arguments["table"])[0]._indices()[0]

    found = cuda.run(rows)
    assert found.tolist() == rows("cpu").tolist()
    listed, repeats = found.unique(return_counts=True)
    assert listed.tolist() == case["tokens"].unique().tolist()
    assert repeats.max() - repeats.min() <= 1, "the spare entries make one long run"


def sampling(*positions):
    case = conv_case([1, 2])
    return case | {"reconstruction": case["reconstruction"]._replace(sample=torch.tensor(positions))}


# On a GPU a failed check ends the process's use of CUDA, so these run on the host alone.
@pytest.mark.parametrize(
    ("op", "case", "message"),
    [
        (sentence_conv, conv_case([1, 2]) | {"tokens": torch.tensor([0, 23, 1])}, "outside its table"),
        (sentence_conv, conv_case([1, 2]) | {"tokens": torch.tensor([0, 1, -1])}, "outside its table"),
        (sentence_conv, conv_case([1, 2]) | {"offsets": torch.tensor([0, 9, 3])}, "offsets must rise"),
        (sentence_conv, conv_case([1, 2]) | {"offsets": torch.tensor([0])}, "offsets must rise"),
        (sentence_conv, sampling(0, 3), "sample must be increasing"),
        (sentence_conv, sampling(1, 1), "sample must be increasing"),
        (relevance_pool, pool_case([1, 2]) | {"offsets": torch.tensor([1, 3])}, "offsets must rise"),
        (bigram_bag, bag_case([1, 2]) | {"offsets": torch.tensor([0, 4])}, "offsets must rise"),
        (bigram_bag, bag_case([1, 2]) | {"tokens": torch.tensor([0, 17, 1])}, "outside its table"),
        (bigram_bag, bag_case([1, 2]) | {"bucket_rows": torch.full((11,), 28).int()}, "a bucket's row"),
    ],
)
def test_bad_ids_and_offsets_stop_a_kernel_before_it_indexes_with_them(host, op, case, message):
    with pytest.raises(RuntimeError, match=message):
        host.run(lambda _: op(**case))
