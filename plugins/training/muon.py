"""The Muon optimizer for convolutions. torch's own takes only matrices, and needs fast bfloat16."""

from collections.abc import Iterable

import torch

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEP_COUNT = 4
_MOMENTUM = 0.9


class Muon:
    """Applies orthogonalized Nesterov momentum, which needs fewer steps than AdamW."""

    def __init__(self, parameters: Iterable[torch.Tensor], weight_decay: float) -> None:
        self._momenta = {parameter: torch.zeros_like(parameter) for parameter in parameters}
        self._weight_decay = weight_decay

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Update each parameter from its gradient, and clear the gradient."""
        for parameter, momentum in self._momenta.items():
            assert parameter.grad is not None
            momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
            update = _orthogonalize(parameter.grad.lerp(momentum, _MOMENTUM).flatten(1))
            parameter.mul_(1 - learning_rate * self._weight_decay)
            parameter.sub_(update.view(parameter.shape), alpha=learning_rate)
            parameter.grad = None


def _orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    """Return `matrix` with all singular values close to 1."""
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x: torch.Tensor = matrix / (torch.linalg.norm(matrix) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEP_COUNT):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
