"""Adam that touches only the rows in use."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from pyaan.ops.library import as_product, checked, native


class SparseAdam(torch.optim.Optimizer):
    """`torch.optim.SparseAdam` as one native pass, with no sorting of tensors or temporaries.

    It differs in two ways: it also takes dense gradients, and a row whose gradient is all zeros
    counts as unused, so neither it nor its moments move. A step can be captured in a CUDA
    graph; an `lr` that changes must then be a scalar tensor.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        if not lr >= 0:
            raise ValueError(f"SparseAdam: lr must not be negative, got {lr}")
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"SparseAdam: betas must be in [0, 1), got {betas}")
        if not eps > 0:
            raise ValueError(f"SparseAdam: eps must be positive, got {eps}")
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps})

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        """Update every parameter that has a gradient."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            tables = [table for table in group["params"] if table.grad is not None and table.numel()]
            sparse_adam(
                tables, [self.state[table] for table in tables], group["lr"], group["betas"], group["eps"]
            )
        return loss


def sparse_adam(
    tables: Sequence[Tensor],
    states: Sequence[dict[str, Tensor]],
    lr: float | Tensor,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
) -> None:
    """One step on each table's gradient. A state starts empty.

    pyaan's trainers call this, since the first `torch.optim.Optimizer` takes a second to import torch's compiler.
    """
    for table, state in zip(tables, states, strict=True):
        if not state:
            step = table.new_zeros((), dtype=torch.int64)
            state.update(step=step, exp_avg=torch.zeros_like(table), exp_avg_sq=torch.zeros_like(table))
        state["step"] = torch.as_tensor(
            state["step"], device=table.device
        )  # Loading a state does not move it.
    if states:
        torch._foreach_add_([state["step"] for state in states], 1)
    for table, state in zip(tables, states, strict=True):
        grad, width = table.grad, math.prod(table.shape[1:])
        assert grad is not None
        if grad.is_sparse and grad.sparse_dim() != 1:
            raise ValueError("SparseAdam: a gradient may be sparse in its first dimension only")
        rows, values = (grad._indices()[0], grad._values()) if grad.is_sparse else (None, grad)
        checked(
            "sparse_adam",
            native.sparse_adam.default,
            table.detach().view(-1, width),
            state["exp_avg"].view(-1, width),
            state["exp_avg_sq"].view(-1, width),
            rows,
            values.detach().reshape(-1, width),
            rows is None or grad.is_coalesced(),
            state["step"],
            *as_product(lr, table),
            *betas,
            eps,
        )
        # Autograd must learn that graphs which saved the table are now stale.
        torch.autograd.graph.increment_version(table)


torch.library.register_fake("pyaan::sparse_adam", lambda *_: None)
