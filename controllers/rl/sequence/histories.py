"""Networks that sum up the last steps of an episode: feed-forward, a GRU and a Decision Transformer.

Each takes stretches of consecutive steps, and gives features for every position that has a whole context
before it. A position sees its own context and no more, however long the stretch. Acting is the case of one
position, so a network sees the same in training and in a controller.
"""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

AGE, TO_GO = 0, 1
"""A step's first columns: how many steps of its episode are in its context, and the return-to-go."""
UNSEEN_SCORE = -1e9

type Kind = Literal["ffn", "gru", "dt"]


class Shape(NamedTuple):
    """After its first columns, a step has the observations and then the action that led to them."""

    observations: int
    action: int
    context: int
    width: int
    layers: int
    heads: int

    @property
    def columns(self) -> int:
        return 2 + self.observations + self.action

    @property
    def observed(self) -> slice:
        return slice(2, 2 + self.observations)


class History(nn.Module):
    """The feed-forward case: the present observations alone."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._shape, self.size = shape, shape.observations

    def forward(self, scaled: Tensor, ages: Tensor) -> Tensor:
        """From (stretch, step, column) and (stretch, position) to (stretch, position, feature)."""
        return scaled[:, self._shape.context - 1 :, self._shape.observed]


class Gru(History):
    """Runs from rest over each position's context."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.size += shape.width
        # An input of one stands in for the biases. Padding is all zeros, and so leaves the GRU at rest.
        self.gru = nn.GRU(shape.columns - 1, shape.width, shape.layers, bias=False)

    def forward(self, scaled: Tensor, ages: Tensor) -> Tensor:
        context, (stretches, positions) = self._shape.context, map(int, ages.shape)
        inputs = torch.cat([torch.ones_like(scaled[..., :1]), scaled[..., 2:]], dim=2).transpose(0, 1)
        places = torch.arange(context)[:, None] + torch.arange(positions)
        windows = inputs.index_select(0, places.flatten()).reshape(context, positions * stretches, -1)
        lags = torch.arange(context - 1, -1, -1.0)[:, None]
        seen = (lags < ages.T.reshape(1, -1)).float()
        hidden = self.gru(windows * seen[..., None])[1][-1].reshape(positions, stretches, -1)
        return torch.cat([super().forward(scaled, ages), hidden.transpose(0, 1)], dim=2)


class Transformer(History):
    """One layer of causal attention over returns-to-go, states and actions (Chen et al., arXiv 2106.01345).

    Only state tokens are attention queries. A token's embedding and its projection to a key and a value are
    one linear map, and its position is a learned bias for how long ago it was. The
    perceptron that takes these features is the layer's feed-forward part.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.size += shape.width
        self._token_sizes, width = [1, shape.observations, shape.action], shape.width
        self.tokens = nn.ModuleList(nn.Linear(size, 2 * width) for size in self._token_sizes)
        self.embedding, self.query = (nn.Linear(shape.observations, width) for _ in range(2))
        self.mix, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        # At first, each head looks four times as far back as the one before.
        slopes = 2 * 0.25 ** torch.arange(shape.heads)
        self.recency = nn.Parameter((-slopes[:, None, None] * torch.arange(shape.context)).repeat(1, 3, 1))

    def forward(self, scaled: Tensor, ages: Tensor) -> Tensor:
        shape, (stretches, positions) = self._shape, map(int, ages.shape)
        states, depth = super().forward(scaled, ages), shape.width // shape.heads

        def by_head(values: Tensor) -> Tensor:
            return values.reshape(stretches, -1, shape.heads, depth).transpose(1, 2)

        parts = zip(self.tokens, scaled[..., TO_GO:].split(self._token_sizes, dim=2), strict=True)
        tokens = torch.cat([embed(part) for embed, part in parts], dim=1)
        keys, values = map(by_head, tokens.split(shape.width, dim=2))

        steps = torch.arange(shape.context - 1 + positions)
        lags = steps[shape.context - 1 :, None] - steps
        recency = self.recency[:, :, lags.clamp(0, shape.context - 1)].transpose(1, 2).flatten(2)
        distances = lags.masked_fill(lags < 0, shape.context).repeat(1, 3).float()
        unseen = (distances >= ages[:, None, :, None]).float() * UNSEEN_SCORE
        scores = by_head(self.query(states) / math.sqrt(depth)) @ keys.transpose(2, 3) + recency + unseen
        recalled = (scores.softmax(3) @ values).transpose(1, 2).flatten(2)
        return torch.cat([states, self.norm(self.embedding(states) + self.mix(recalled))], dim=2)


HISTORIES: dict[Kind, type[History]] = {"ffn": History, "gru": Gru, "dt": Transformer}
