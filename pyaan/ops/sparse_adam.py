"""Adam that touches only the rows in use."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from pyaan.ops.library import checked, native


class SparseAdam(torch.optim.Optimizer):
    """`torch.optim.SparseAdam` as one native pass, with no sorting of tensors or temporaries.

    It differs in two ways: it also takes dense gradients, and a row whose gradient is all zeros
    counts as unused, so neither it nor its moments move.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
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
            for table in group["params"]:
                if table.grad is not None and table.numel():
                    sparse_adam(table, self.state[table], group["lr"], group["betas"], group["eps"])
        return loss


def sparse_adam(
    table: Tensor,
    state: dict[str, Any],
    lr: float,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
) -> None:
    """One step on the table's gradient. The state starts empty.

    pyaan's trainers call this, since the first `torch.optim.Optimizer` takes a second to import torch's compiler.
    """
    grad, width = table.grad, math.prod(table.shape[1:])
    assert grad is not None
    if grad.is_sparse and grad.sparse_dim() != 1:
        raise ValueError("SparseAdam: a gradient may be sparse in its first dimension only")
    if not state:
        state.update(step=0, exp_avg=torch.zeros_like(table), exp_avg_sq=torch.zeros_like(table))
    state["step"] += 1
    matrices = [own.view(-1, width) for own in (table.detach(), state["exp_avg"], state["exp_avg_sq"])]
    rows, values = (grad._indices()[0], grad._values()) if grad.is_sparse else (None, grad)
    gradient = rows, values.detach().reshape(-1, width), rows is None or grad.is_coalesced()
    checked("sparse_adam", native.sparse_adam.default, *matrices, *gradient, state["step"], lr, *betas, eps)
    # Autograd must learn that graphs which saved the table are now stale.
    torch.autograd.graph.increment_version(table)


torch.library.register_fake("pyaan::sparse_adam", lambda *_: None)
