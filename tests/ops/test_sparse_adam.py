import pytest
import torch
from cases import assert_matches, generator, normal

from pyaan.ops import SparseAdam, reference
from pyaan.ops.library import native


def sparse(rows, values, table):
    return torch.sparse_coo_tensor(torch.as_tensor(rows)[None], values, table.shape, check_invariants=True)


def test_the_first_step_moves_used_rows_by_the_learning_rate():
    table = torch.zeros(4, 2, requires_grad=True)
    table.grad = sparse([3, 1, 3], torch.tensor([[1.0, 5.0], [-2.0, 0.0], [-3.0, 1.0]]), table)
    SparseAdam([table], lr=0.5).step()
    torch.testing.assert_close(table.data, torch.tensor([[0, 0], [0.5, 0], [0, 0], [0.5, -0.5]]))


@pytest.mark.parametrize("shape", [(50,), (50, 19), (5000, 2, 8)])
@pytest.mark.parametrize("dense", [False, True])
def test_it_follows_torchs_sparse_adam(shape, dense):
    random = generator()
    ours = normal(random, *shape, dtype=torch.float32)
    theirs = ours.detach().clone().requires_grad_()
    optimizers = SparseAdam([ours], lr=0.1), torch.optim.SparseAdam([theirs], lr=0.1)
    for _ in range(5):
        rows = torch.randint(shape[0], (40,), generator=random)
        theirs.grad = sparse(rows, torch.randn(40, *shape[1:], generator=random), ours)
        ours.grad = theirs.grad.to_dense() if dense else theirs.grad
        for optimizer in optimizers:
            optimizer.step()
    assert_matches([ours.data], [theirs.data])


@pytest.mark.parametrize(("count", "width"), [(0, 3), (1, 1), (300, 16), (3000, 100)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_update_follows_the_reference(instruction_set, set_threads, count, width, dtype):
    set_threads(3)
    random = generator()
    state = [torch.rand(200, width, generator=random, dtype=dtype) for _ in range(3)]
    expected = [tensor.double().clone() for tensor in state]
    rows = (200 * torch.rand(count, generator=random) ** 3).long()
    values = torch.randn(count, width, generator=random, dtype=dtype) * (rows != 1)[:, None]
    native.sparse_adam(*state, rows, values, False, 3, 0.1, 0.8, 0.9, 1e-3)
    reference.sparse_adam(*expected, rows, values.double(), 3, 0.1, 0.8, 0.9, 1e-3)
    assert_matches(state, expected)


def test_a_row_outside_the_table_changes_nothing():
    state, gradient = [torch.ones(3, 2) for _ in range(3)], (torch.tensor([0, 3]), torch.ones(2, 2))
    with pytest.raises((ValueError, RuntimeError), match=r"sparse_adam: rows\[1\] = 3 is outside \[0, 3\)"):
        native.sparse_adam(*state, *gradient, False, 1, 0.1, 0.9, 0.9, 1e-8)
    assert all(tensor.eq(1).all() for tensor in state)


def test_training_resumes_from_a_state_dict():
    def train(table, steps, state=None):
        optimizer = SparseAdam([table], lr=0.1)
        if state:
            optimizer.load_state_dict(state)
        for _ in range(steps):
            table.grad = table.detach().clone()
            optimizer.step()
        return optimizer.state_dict()

    whole, resumed = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2, requires_grad=True)
    train(whole, 4)
    train(resumed, 2, train(resumed, 2))
    assert torch.equal(whole, resumed)


def test_autograd_notices_a_step_between_forward_and_backward():
    table = torch.ones(2, 2, requires_grad=True)
    table.grad, loss = torch.ones(2, 2), table.square().sum()
    SparseAdam([table]).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("setting", [{"lr": -1}, {"betas": (0.9, 1)}, {"eps": 0}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=f"SparseAdam: {next(iter(setting))} must"):
        SparseAdam([torch.zeros(1, requires_grad=True)], **setting)
