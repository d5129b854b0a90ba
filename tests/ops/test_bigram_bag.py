import pytest
import torch
from cases import LENGTHS, assert_matches, bag_case, gradcheck, in_float64, run, strided

from pyaan.ops import bigram_bag, reference

VARIANTS = {
    "gated": {},
    "words": {"buckets": 0, "gate_width": 0, "weighted": True, "normalize": "l2", "width": 16},
    "mapped": {"mapped": True, "sparse": True, "width": 100, "gate_width": 100},
    "weighted": {"mapped": True, "weighted": True, "width": 1, "gate_width": 16},
    "repeated": {"normalize": "sum", "width": 3, "gate_width": 21, "buckets": 100_003, "sparse": True},
    "l2": {"mapped": True, "normalize": "l2", "gate_width": 0},
}
variants = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
both = pytest.mark.parametrize("op", [bigram_bag, reference.bigram_bag])


def assert_follows_reference(case, use=None):
    assert_matches(run(bigram_bag, case, use), run(reference.bigram_bag, in_float64(case), use))


@both
def test_a_case_worked_by_hand(op):
    # Two words and two buckets. The multiplier is odd, so the bigram (0, 1) is in bucket 1, which is row 3.
    table = torch.tensor([[3.0], [6.0], [100.0], [9.0]])
    gates = torch.tensor([[0.0], [50.0], [0.0], [-50.0]])
    plain, gated = op(table, torch.tensor([0, 1, 1]), torch.tensor([0, 2, 2, 3]), gates=gates, buckets=2)
    assert plain.flatten().tolist() == pytest.approx([6, 0, 6])
    assert gated.flatten().tolist() == pytest.approx([2.5, 0, 6])


@both
@pytest.mark.parametrize("hashes", [(5, 7), (-5, 7), (5, -7), (-(2**31), -(2**31)), (2**31 - 1, 2**31 - 1)])
def test_bigrams_hash_as_in_fasttext(op, hashes):
    buckets = 1009
    table = torch.cat([torch.zeros(2), torch.arange(buckets)])[:, None]
    options = {"buckets": buckets, "word_hashes": torch.tensor(hashes).int(), "normalize": "sum"}
    bucket, _ = op(table, torch.tensor([0, 1]), torch.tensor([0, 2]), **options)
    assert bucket.item() == (hashes[0] * 116049371 + hashes[1]) % 2**64 % buckets


@both
def test_a_bigram_without_a_row_counts_only_when_there_are_no_weights(op):
    arguments = (torch.tensor([[6.0]]), torch.tensor([0, 0]), torch.tensor([0, 2]))
    options = {"buckets": 1, "bucket_rows": torch.tensor([-1]).int()}
    assert op(*arguments, **options)[0].item() == pytest.approx(4)
    assert op(*arguments, **options, weights=torch.ones(1))[0].item() == 6
    assert op(*arguments, **options, weights=torch.zeros(1))[0].item() == 0


@variants
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_follows_the_reference(instruction_set, variant, dtype):
    variant = variant | {"buckets": min(variant.get("buckets", 11), 1500)}
    for lengths in LENGTHS:
        assert_follows_reference(bag_case(lengths, dtype=dtype, **variant))


@variants
def test_threads_share_the_work_and_repeat_exactly(set_threads, variant):
    set_threads(5)
    case = bag_case([0, 3000, *range(90), 0], **variant)
    assert_follows_reference(case)
    assert all(map(torch.equal, run(bigram_bag, case), run(bigram_bag, case)))


@pytest.mark.parametrize("use", [[0], [1]])
@pytest.mark.parametrize("frozen", [[], ["table"], ["gates"]])
def test_only_the_gradients_in_use_are_needed(use, frozen):
    case = bag_case([5, 0, 9])
    assert_follows_reference(case | {name: case[name].detach() for name in frozen}, use)


@pytest.mark.parametrize("variant", [{"gate_width": 2}, {"gate_width": 4, "mapped": True, "weighted": True}])
def test_gradcheck(variant):
    assert gradcheck(bigram_bag, bag_case([3, 0, 1, 5], width=2, buckets=3, **variant))


def test_it_takes_strided_tensors():
    case = bag_case([5, 0, 9], mapped=True, weighted=True)
    assert_matches(run(bigram_bag, strided(case)), run(bigram_bag, case))


def test_sparse_gradients_name_only_the_rows_in_use():
    table, gates = torch.ones(1000, 2, requires_grad=True), torch.ones(1000, 2, requires_grad=True)
    bigram_bag(table, torch.tensor([9, 5, 9]), torch.tensor([0, 3]), gates=gates, sparse=True)[
        1
    ].sum().backward()
    assert table.grad.coalesce().indices().tolist() == gates.grad.coalesce().indices().tolist() == [[5, 9]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tokens": torch.tensor([0, 17, 1])}, r"tokens\[1\] = 17 is outside \[0, 17\)"),
        ({"tokens": torch.tensor([0, 1, 2]), "word_hashes": torch.zeros(2).int()}, r"is outside \[0, 2\)"),
        ({"offsets": torch.tensor([0, 4])}, "must end at the number of tokens"),
        ({"buckets": 29}, "last 29 rows should hold the buckets, but it has only 28"),
        ({"buckets": -1}, "must not be negative"),
        ({"bucket_rows": torch.full((11,), 28).int()}, r"bucket_rows has a value outside \[-1, 28\)"),
        ({"bucket_rows": torch.full((11,), -2).int()}, r"bucket_rows has a value outside \[-1, 28\)"),
        ({"bucket_rows": torch.zeros(10).int()}, r"bucket_rows must have shape \[11\]"),
        ({"word_hashes": torch.zeros(17).long()}, "word_hashes must be Int, got Long"),
        ({"gates": torch.zeros(28, 14).double()}, "multiple of the table's, 13, got 14"),
        ({"weights": torch.ones(27).double()}, r"weights must have shape \[28\]"),
        ({"normalize": "max"}, "normalize must be one of"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=f"bigram_bag: .*{message}"):
        bigram_bag(**bag_case([1, 2]) | change)
