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
                    self._update(table, table.grad.detach(), group)
        return loss

    def _update(self, table: Tensor, grad: Tensor, group: dict[str, Any]) -> None:
        rows, values = _rows_and_values(grad)
        state = self.state[table]
        if not state:
            state.update(step=0, exp_avg=torch.zeros_like(table), exp_avg_sq=torch.zeros_like(table))
        step = state["step"] + 1
        beta1, beta2 = group["betas"]
        width = math.prod(table.shape[1:])
        checked(
            "sparse_adam",
            native.sparse_adam.default,
            table.detach().view(-1, width),
            state["exp_avg"].view(-1, width),
            state["exp_avg_sq"].view(-1, width),
            rows,
            values.reshape(-1, width),
            table.new_full((), float(group["lr"]) * math.sqrt(1 - beta2**step) / (1 - beta1**step)),
            beta1,
            beta2,
            group["eps"],
        )
        state["step"] = step
        # Autograd must learn that graphs which saved the table are now stale.
        torch.autograd.graph.increment_version(table)


def _rows_and_values(grad: Tensor) -> tuple[Tensor, Tensor]:
    if not grad.is_sparse:
        return torch.arange(grad.shape[0] if grad.dim() else 1, device=grad.device), grad
    if grad.sparse_dim() != 1:
        raise ValueError("SparseAdam: a gradient may be sparse in its first dimension only")
    return grad._indices()[0], grad._values()


torch.library.register_fake("pyaan::sparse_adam", lambda *_: None)
