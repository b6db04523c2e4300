"""FGM and PGD: training on word embeddings that were moved in the worst direction.

A perturbation `delta` [windows, tokens, embedding size] is added to the embeddings' output, so
the weights are never edited. A perturber sees the model only through an `Objective`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from mrclib.config import Config


@dataclass
class Objective:
    """The loss of one micro-batch as a function of the perturbation."""

    loss: Callable[[Tensor | None], Tensor]
    zeros: Callable[[], Tensor]
    #: What a loss is multiplied by before `backward`: the batch's share, and fp16's scale.
    scale: Callable[[Tensor], Tensor] = lambda loss: loss

    def learn(self, delta: Tensor | None = None, weight: float = 1.0) -> Tensor:
        """Add the loss at `delta` to the weights' gradients, and return it.

        If `delta` requires a gradient, the same pass leaves that in `delta.grad`.
        """
        loss = self.loss(delta)
        self.scale(weight * loss).backward()
        return loss.detach()

    def gradient(self, delta: Tensor) -> Tensor:
        """The direction in which the loss rises at `delta`. The weights' gradients stay as is."""
        delta = delta.detach().requires_grad_()
        return torch.autograd.grad(self.scale(self.loss(delta)), delta)[0]


class Perturber:
    """Plain training, and the base of the adversarial methods."""

    def __init__(self, config: Config) -> None:
        self.epsilon, self.steps = config.epsilon, config.attack_steps
        self.axes = (1, 2) if config.norm == "example" else (0, 1, 2)

    def train(self, objective: Objective) -> Tensor:
        """Accumulate one micro-batch's gradients, and return its clean loss."""
        return objective.learn()

    def norm(self, vector: Tensor) -> Tensor:
        return torch.linalg.vector_norm(vector, dim=self.axes, keepdim=True)

    def unit(self, gradient: Tensor) -> Tensor:
        """g / ||g||, or zero where the gradient is zero or has overflowed."""
        return (gradient / self.norm(gradient)).nan_to_num(0.0, 0.0, 0.0)

    def project(self, delta: Tensor) -> Tensor:
        """The nearest point of the ball of radius epsilon."""
        return delta * (self.epsilon / self.norm(delta)).clamp(max=1.0)


class FGM(Perturber):
    """The fast gradient method: one step of length epsilon up the gradient (Eqs. 14 and 15)."""

    def attack(self, objective: Objective, gradient: Tensor) -> Tensor:
        return self.epsilon * self.unit(gradient)

    def train(self, objective: Objective) -> Tensor:
        origin = objective.zeros().requires_grad_()
        loss = objective.learn(origin, weight=0.5)  # The clean pass also gives the direction.
        assert origin.grad is not None
        objective.learn(self.attack(objective, origin.grad), weight=0.5)
        return loss


class PGD(FGM):
    """Projected gradient descent: several such steps, kept inside the ball (Eqs. 16 and 17)."""

    def attack(self, objective: Objective, gradient: Tensor) -> Tensor:
        delta = self.epsilon * self.unit(gradient)
        for _ in range(self.steps - 1):
            delta = self.project(delta + self.epsilon * self.unit(objective.gradient(delta)))
        return delta
