import pytest
import torch
from cases import LENGTHS, assert_matches, gradcheck, in_float64, pool_case, run, strided

from pyaan.ops import reference, relevance_pool


@pytest.mark.parametrize("op", [relevance_pool, reference.relevance_pool])
def test_a_case_worked_by_hand(op):
    sentences = torch.tensor([[4.0, 0.0], [0.0, 8.0], [5.0, 5.0]], requires_grad=True)
    relevance = torch.tensor([3.0, 1.0, 2.0], requires_grad=True)
    pooled = op(sentences, relevance, torch.tensor([0, 2, 2, 3]), eps=0)
    pooled.sum().backward()
    assert pooled.tolist() == [[3, 2], [0, 0], [5, 5]]
    assert sentences.grad.tolist() == [[0.75, 0.75], [0.25, 0.25], [1, 1]]
    assert relevance.grad.tolist() == [-0.25, 0.75, 0]


@pytest.mark.parametrize("width", [0, 1, 16, 150])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_follows_the_reference(instruction_set, set_threads, width, dtype):
    set_threads(3)
    for lengths in LENGTHS:
        case = pool_case(lengths, width=width, dtype=dtype, eps=0.01)
        assert_matches(run(relevance_pool, case), run(reference.relevance_pool, in_float64(case)))


@pytest.mark.parametrize("eps", [0, 1e-8])
def test_all_zero_relevance_pools_to_zeros_with_finite_gradients(eps):
    case = pool_case([3, 2], dtype=torch.float32, eps=eps)
    case["relevance"].data.zero_()
    pooled, grad_sentences, grad_relevance = run(relevance_pool, case)
    assert not pooled.any()
    assert not grad_sentences.any()
    assert_matches([grad_relevance], run(reference.relevance_pool, in_float64(case))[2:])


def test_gradcheck():
    assert gradcheck(relevance_pool, pool_case([3, 0, 1], width=3, eps=0.1))


def test_it_takes_strided_tensors():
    case = pool_case([3, 0, 4])
    assert_matches(run(relevance_pool, strided(case)), run(relevance_pool, case))


def test_half_precision_is_summed_in_float32():
    ones = torch.ones(1000, dtype=torch.bfloat16)
    pooled = relevance_pool(3 * ones[:, None], ones, torch.tensor([0, 1000]))
    assert (pooled.dtype, pooled.item()) == (torch.bfloat16, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"relevance": torch.ones(4)}, r"relevance must have shape \[3\], got \[4\]"),
        ({"offsets": torch.tensor([0, 4])}, "must end at the number of sentences, 3, got 4"),
        ({"offsets": torch.tensor([0, -1, 3])}, "must not decrease"),
        ({"sentences": torch.ones(3)}, "sentences must have shape"),
        ({"sentences": torch.ones(3, 2).long(), "relevance": torch.ones(3).long()}, "float32 or float64"),
        ({"eps": -1.0}, "eps must not be negative"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=f"relevance_pool: .*{message}"):
        relevance_pool(**pool_case([1, 2]) | change)
