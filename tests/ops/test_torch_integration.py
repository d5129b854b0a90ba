"""opcheck, torch.compile and the modules."""

import copy

import pytest
import torch
from cases import (
    assert_matches,
    bag_case,
    conv_case,
    generator,
    map_tensors,
    normal,
    offsets_of,
    parameters_of,
    pool_case,
    run,
)
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from pyaan import ops
from pyaan.ops.library import native

LENGTHS = [3, 0, 6]
CALLS = {
    "conv": (ops.sentence_conv, conv_case(LENGTHS, dropout=0.2, sample_every=2)),
    "bare conv": (ops.sentence_conv, conv_case(LENGTHS, norm=False, decoded=0)),
    "sparse conv": (ops.sentence_conv, conv_case(LENGTHS, sparse=True)),
    "pool": (ops.relevance_pool, pool_case(LENGTHS)),
    "bag": (ops.bigram_bag, bag_case(LENGTHS, mapped=True, weighted=True)),
    "sparse bag": (ops.bigram_bag, bag_case(LENGTHS, buckets=0, gate_width=0, sparse=True)),
    "reversal": (ops.reverse_gradient, {"values": normal(generator(), 2, 3, dtype=torch.float32)}),
}


class NativeCalls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "pyaan":
            self.calls.append((op, args))
        return op(*args, **kwargs or {})


@pytest.mark.parametrize(("op", "case"), CALLS.values(), ids=CALLS)
def test_opcheck_forward_and_backward(op, case):
    with NativeCalls() as recorded:
        run(op, case)
    *forward_calls, backward_call = recorded.calls
    assert len(forward_calls) == (op is not ops.reverse_gradient)  # going forward, that is a view
    for forward, arguments in [] if case.get("sparse") else forward_calls:
        assert set(torch.library.opcheck(forward, arguments).values()) == {"SUCCESS"}
    backward, saved = backward_call
    saved = [value.detach() if isinstance(value, torch.Tensor) else value for value in saved]
    report = torch.library.opcheck(backward, saved, test_utils=("test_schema", "test_faketensor"))
    assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", ["conv", "pool", "bag"])
def test_a_second_derivative_is_refused_not_wrong(name):
    op, case = CALLS[name]
    first = parameters_of(case)[0]
    (gradient,) = torch.autograd.grad(op(**case)[0].square().sum(), first, create_graph=True)
    with pytest.raises(RuntimeError, match=f"{op.__name__} has no second derivative"):
        torch.autograd.grad(gradient.sum(), first)


def as_function(op, case):
    """The op's first output as a function of its first parameter, and that parameter."""
    first = parameters_of(case)[0]
    return lambda value: torch.atleast_2d(
        op(**map_tensors(case, lambda t: value if t is first else t))[0]
    ), first


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", ["conv", "pool", "bag", "reversal"])
def test_torch_funcs_transforms_give_autograds_answers(name):
    function, first = as_function(*CALLS[name])
    jacobian = torch.autograd.functional.jacobian(function, first)
    torch.testing.assert_close(
        torch.func.grad(lambda value: function(value).sum())(first), jacobian.sum((0, 1))
    )
    torch.testing.assert_close(torch.func.jacrev(function)(first), jacobian)
    both = torch.vmap(function)(torch.stack([first, 2 * first]))
    torch.testing.assert_close(both, torch.stack([function(first), function(2 * first)]))


def test_torch_func_is_refused_a_second_derivative_too():
    function, first = as_function(*CALLS["pool"])
    slope = torch.func.grad(lambda value: function(value).square().sum())
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.func.grad(lambda value: slope(value).sum())(first)


def test_opcheck_sparse_adam():
    state = [torch.ones(4, 3) for _ in range(3)]
    gradient = torch.tensor([2, 0, 2]), torch.ones(3, 3)
    arguments = (*state, *gradient, False, 1, 0.1, 0.9, 0.99, 1e-8)
    assert set(torch.library.opcheck(native.sparse_adam.default, arguments).values()) == {"SUCCESS"}


class EveryModule(nn.Module):
    def __init__(self, sparse=False, dropout=0.0):
        super().__init__()
        self.conv = ops.SentenceConv(
            torch.randn(20, 6), 8, reconstruction=True, dropout=dropout, sparse=sparse
        )
        self.bag = ops.BigramBag(20, 50, 8, gated=True, sparse=sparse)
        self.pool, self.reverse = ops.RelevancePool(), ops.ReverseGradient(-0.5)
        self.scorer, self.head = nn.Linear(8, 1), nn.Linear(8, 2)

    def forward(self, tokens, offsets, documents):
        sentences, loss = self.conv(tokens, offsets)
        plain, gated = self.bag(tokens, offsets)
        sentences = sentences + plain + self.reverse(gated)
        return self.head(self.pool(sentences, self.scorer(sentences).sigmoid()[:, 0], documents)), loss


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_one_compiled_graph_serves_every_batch_size(backend):
    eager = EveryModule()
    twin = copy.deepcopy(eager)
    compiled = torch.compile(twin, fullgraph=True, dynamic=True, backend=backend)
    for step, lengths in enumerate([[3, 0, 4, 2, 2], [5, 9, 1, 1, 0, 7, 2]]):
        batch = torch.randint(20, (sum(lengths),)), offsets_of(lengths), torch.tensor([0, 1, 2, len(lengths)])
        results = []
        for model in (compiled, eager):
            with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
                logits, loss = model(*batch)
            results.append([logits, *torch.autograd.grad(logits.square().sum() + loss, model.parameters())])
        assert_matches([*results[0], *twin.buffers()], [*results[1], *eager.buffers()])


def test_compiled_ops_keep_sparse_gradients_and_draw_new_masks():
    conv = ops.SentenceConv(torch.randn(20, 6), 8, batch_norm=False, dropout=0.5, sparse=True)
    compiled = torch.compile(conv, fullgraph=True, backend="aot_eager")
    first, second = (compiled(torch.tensor([7, 3, 7]), offsets_of([3]))[0] for _ in range(2))
    first.sum().backward()
    assert not torch.equal(first, second)
    assert conv.table.grad.coalesce().indices().tolist() == [[3, 7]]


def test_a_model_made_of_the_modules_learns():
    model = EveryModule(sparse=True, dropout=0.1)
    tables = [model.conv.table, model.bag.table, model.bag.gates]
    others = [
        parameter for parameter in model.parameters() if all(parameter is not table for table in tables)
    ]
    optimizers = ops.SparseAdam(tables, lr=0.03), torch.optim.Adam(others, lr=0.03)

    def batch():
        # Two sentences of four words. The label is the first word.
        labels, tokens = torch.randint(2, (64,)), torch.randint(2, 20, (64, 8))
        tokens[:, 0] = labels
        return labels, (tokens.flatten(), torch.arange(0, 513, 4), torch.arange(0, 129, 2))

    for _ in range(60):
        labels, inputs = batch()
        logits, loss = model(*inputs)
        model.zero_grad()
        (nn.functional.cross_entropy(logits, labels) + 0.1 * loss).backward()
        for optimizer in optimizers:
            optimizer.step()
    labels, inputs = batch()
    assert model.eval()(*inputs)[0].argmax(1).eq(labels).float().mean() > 0.95


def test_the_ops_run_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        logits, loss = (model := EveryModule())(torch.arange(6), offsets_of([2, 4]), offsets_of([2]))
    (logits.sum() + loss).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(("op", "make"), [(ops.sentence_conv, conv_case), (ops.bigram_bag, bag_case)])
def test_a_table_may_come_out_of_a_linear_layer_under_autocast(op, make):
    case, layer = make(LENGTHS, dtype=torch.float32), nn.Linear(13, 13)
    with torch.autocast("cpu", torch.bfloat16):
        table = layer(case["table"])
        found = op(**case | {"table": table})[0]
    torch.testing.assert_close(found, op(**case | {"table": table.float()})[0].to(found.dtype))
    found.sum().backward()
    assert layer.weight.grad.any()


def test_the_modules_run_in_half_precision():
    model, batch = EveryModule(), (torch.arange(6), offsets_of([2, 4]), offsets_of([2]))
    logits, _ = copy.deepcopy(model).bfloat16()(*batch)
    torch.testing.assert_close(logits, model(*batch)[0].bfloat16(), rtol=0.05, atol=0.05)


@pytest.mark.parametrize("vectors", [1000, torch.ones(5), torch.ones(5, 2).long(), [[1.0]]])
def test_the_convolution_module_says_that_it_takes_vectors_not_sizes(vectors):
    with pytest.raises(TypeError, match=r"vectors must be a float tensor \[words, width\]"):
        ops.SentenceConv(vectors, 64)
