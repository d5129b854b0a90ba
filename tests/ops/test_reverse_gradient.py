import pytest
import torch
from cases import assert_matches, generator, normal, run, strided

from pyaan.ops import reference, reverse_gradient


@pytest.mark.parametrize("op", [reverse_gradient, reference.reverse_gradient])
@pytest.mark.parametrize("strength", [0.5, torch.tensor(0.5, dtype=torch.float64)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_case_worked_by_hand(op, strength, dtype):
    values = torch.tensor([1.0, -2.0], dtype=dtype, requires_grad=True)
    result = op(values, strength)
    result.backward(torch.tensor([4.0, -6.0], dtype=dtype))
    assert (result.dtype, result.tolist(), values.grad.tolist()) == (dtype, [1, -2], [-2, 3])


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (2, 3, 17), (300, 333)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_follows_the_reference(shape, dtype):
    case = strided({"values": normal(generator(), *shape, dtype=dtype), "strength": 0.3})
    assert_matches(run(reverse_gradient, case), run(reference.reverse_gradient, case))


def test_two_reversals_that_cancel_pass_gradcheck_twice_over():
    def square(values):
        return reverse_gradient(reverse_gradient(values, 4), 0.25).square()

    values = normal(generator(), 5, dtype=torch.float64)
    assert torch.autograd.gradcheck(square, values)
    assert torch.autograd.gradgradcheck(square, values)


def test_it_copies_nothing_going_forward():
    values = torch.ones(3, 2, requires_grad=True)
    assert reverse_gradient(values).data_ptr() == values.data_ptr()


def test_the_strength_must_be_one_number():
    with pytest.raises(ValueError, match=r"reverse_gradient: strength must have shape \[\], got \[2\]"):
        reverse_gradient(torch.ones(2), torch.ones(2))
