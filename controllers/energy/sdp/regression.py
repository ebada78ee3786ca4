"""The actor's small networks, and fitting them."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

BATCH = 512


def network(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    layers = [nn.Linear(*sizes) for sizes in itertools.pairwise([inputs, *hidden, outputs])]
    return nn.Sequential(*[each for layer in layers for each in (layer, nn.ReLU())][:-1])


@torch.enable_grad()
def regress(
    network: nn.Module, loss: Callable[[Tensor], Tensor], rows: int, updates: int, rate: float
) -> None:
    """`loss` takes the rows of a batch."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.99), weight_decay=0.02, fused=True)
    for update in range(updates):
        optimiser.param_groups[0]["lr"] = rate * min(1, (update + 1) / 20, 1.5 * (1 - update / updates))
        optimiser.zero_grad()
        loss(torch.randint(rows, (BATCH,))).backward()
        optimiser.step()
