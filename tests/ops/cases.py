"""Awkward inputs for the ops, and a way to run an op forward and backward."""

import itertools

import torch

from pyaan.ops import BatchNorm, Reconstruction

# Empty segments in every place, lengths around a block of the convolution, and heavy skew.
LENGTHS = [[], [0], [1], [2], [0, 2, 0, 3, 0], [93, 1, 95, 96, 97], [1] * 70 + [500]]


def offsets_of(lengths):
    return torch.tensor([0, *itertools.accumulate(lengths)])


def generator(seed=0):
    return torch.Generator().manual_seed(seed)


def normal(random, *shape, dtype, spread=1.0):
    return (spread * torch.randn(shape, generator=random, dtype=torch.float64)).to(dtype).requires_grad_()


def conv_case(
    lengths,
    *,
    words=23,
    width=13,
    filters=19,
    window=3,
    norm=True,
    decoded=7,
    sample_every=None,
    dtype=torch.float64,
    **options,
):
    """Keyword arguments for sentence_conv. `decoded` is the target's width, or 0 for no reconstruction."""
    random, count = generator(), sum(lengths)
    case = {
        "table": normal(random, words, width, dtype=dtype),
        "tokens": torch.randint(words, (count,), generator=random),
        "offsets": offsets_of(lengths),
        "weight": normal(random, filters, width, window, dtype=dtype, spread=(width * window) ** -0.5),
        "bias": normal(random, filters, dtype=dtype, spread=0.5),
        "seed": -(2**40) - 7,
    }
    if norm:
        case["norm"] = BatchNorm(normal(random, filters, dtype=dtype), eps=1e-3)
    if decoded:
        case["reconstruction"] = Reconstruction(
            normal(random, words, decoded, dtype=dtype).detach().tanh(),
            normal(random, decoded, filters, dtype=dtype, spread=filters**-0.5),
            normal(random, decoded, dtype=dtype),
            torch.arange(count)[1::sample_every] if sample_every else None,
        )
    return case | options


def pool_case(lengths, *, width=19, dtype=torch.float64, **options):
    random, count = generator(), sum(lengths)
    return {
        "sentences": normal(random, count, width, dtype=dtype),
        "relevance": (0.1 + torch.rand(count, generator=random)).to(dtype).requires_grad_(),
        "offsets": offsets_of(lengths),
    } | options


def bag_case(
    lengths,
    *,
    width=13,
    gate_width=13,
    buckets=11,
    mapped=False,
    weighted=False,
    dtype=torch.float64,
    **options,
):
    """Keyword arguments for bigram_bag. `mapped` adds word hashes and a bucket-to-row map with gaps."""
    random, words, rows = generator(), 17, 17 + buckets
    case = {
        "table": normal(random, rows, width, dtype=dtype),
        "tokens": torch.randint(words, (sum(lengths),), generator=random),
        "offsets": offsets_of(lengths),
        "buckets": buckets,
    }
    if gate_width:
        case["gates"] = normal(random, rows, gate_width, dtype=dtype, spread=2)
    if mapped:
        case["word_hashes"] = torch.randint(-(2**31), 2**31, (words,), generator=random).int()
        case["bucket_rows"] = (
            torch.randint(-rows // 2, rows, (buckets,), generator=random).clamp(min=-1).int()
        )
    if weighted:
        case["weights"] = (0.1 + torch.rand(rows, generator=random)).to(dtype)
    return case | options


def map_tensors(case, change):
    """The case with `change` applied to each tensor, those inside named tuples too."""

    def visit(value):
        if isinstance(value, tuple):
            return type(value)(*map(visit, value))
        return change(value) if isinstance(value, torch.Tensor) else value

    return {name: visit(value) for name, value in case.items()}


def parameters_of(case):
    found = []
    map_tensors(case, found.append)
    return [tensor for tensor in found if tensor.requires_grad]


def run(op, case, use=None):
    """The op's outputs, then the dense gradients of a fixed random mix of them (or of those in `use`)."""
    outputs = op(**case)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    random, parameters = generator(1), parameters_of(case)
    total = sum(parameter.sum() * 0 for parameter in parameters if not case.get("sparse"))
    for index in range(len(outputs)) if use is None else use:
        mix = torch.randn(outputs[index].shape, generator=random, dtype=torch.float64)
        total = total + (outputs[index] * mix.to(outputs[index])).sum()
    gradients = torch.autograd.grad(total, parameters, materialize_grads=True)
    return [*(output.detach() for output in outputs), *(gradient.to_dense() for gradient in gradients)]


def assert_matches(actual, expected):
    """Sums of a few hundred terms in another order: a few hundred roundings of the largest value."""
    for got, wanted in zip(actual, expected, strict=True):
        tolerance = 2e-5 if got.dtype == torch.float32 else 1e-10
        largest = max(1.0, wanted.abs().max().item()) if wanted.numel() else 1.0
        torch.testing.assert_close(got.cpu().double(), wanted.double(), rtol=0, atol=tolerance * largest)


def in_float64(case):
    def widen(tensor):
        return (
            tensor.detach().double().requires_grad_(tensor.requires_grad)
            if tensor.is_floating_point()
            else tensor
        )

    return map_tensors(case, widen)


def strided(case):
    """The same values with every other element skipped in memory."""

    def spread(tensor):
        return torch.stack([tensor, tensor], -1).detach()[..., 0].requires_grad_(tensor.requires_grad)

    return map_tensors(case, spread)


def gradcheck(op, case):
    def call(*values):
        supply = iter(values)
        return op(**map_tensors(case, lambda tensor: next(supply) if tensor.requires_grad else tensor))

    return torch.autograd.gradcheck(call, parameters_of(case))
