"""The `lattice` architecture: a transformer that reads a trip and rescores its lattice.

It sees only relative geometry and timing, so one model serves any street layer. Shapes in the
comments: A anchors, N nodes, M moves, all of a batch's runs laid end to end with no padding.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class LatticeConfig:
    anchor_features: int
    node_features: int
    move_features: int
    width: int = 64
    layers: int = 3
    heads: int = 2
    reach: int = 8  # anchors that one layer sees on each side
    node_width: int = 48
    move_width: int = 48


class Tokens(NamedTuple):
    anchors: Tensor  # (A, anchor_features)
    nodes: Tensor  # (N, node_features)
    moves: Tensor  # (M, move_features)
    anchor_run: Tensor  # (A,)
    node_anchor: Tensor  # (N,)
    source: Tensor  # (M,) nodes
    target: Tensor  # (M,)
    belief: Tensor  # (M,) the HMM's probability of each move


class LatticeTransformer(nn.Module):
    def __init__(self, config: LatticeConfig) -> None:
        super().__init__()
        self.config = config
        width, node, move = config.width, config.node_width, config.move_width
        self.read_node = nn.Linear(config.node_features, node)
        self.read_move = _MoveLayer(config.move_features, node, move)
        self.read_anchor = nn.Linear(config.anchor_features + move, width)
        self.blocks = nn.ModuleList(_Block(config) for _ in range(config.layers))
        self.context = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, node))
        self.revise_node = nn.Linear(node + move, node)
        self.revise_move = _MoveLayer(move, node, move)
        self.score_node = nn.Linear(node, 1)
        self.score_move = nn.Linear(move, 1)
        self.scale_corrections(0.0)  # Untrained, the model is the HMM.

    def widened(self, node_features: int, move_features: int) -> LatticeTransformer:
        """The same function, with room for further features that it does not yet heed."""
        config = replace(self.config, node_features=node_features, move_features=move_features)
        wider, weights = LatticeTransformer(config), self.state_dict()
        for name, size in (("read_node", node_features), ("read_move.own", move_features)):
            own = weights[f"{name}.weight"]
            weights[f"{name}.weight"] = functional.pad(own, (0, size - own.shape[1]))
        wider.load_state_dict(weights)
        return wider

    def scale_corrections(self, factor: float) -> None:
        for parameter in (*self.score_node.parameters(), *self.score_move.parameters()):
            parameter.data.mul_(factor)

    def forward(self, tokens: Tokens) -> Tensor:
        """What to add to the HMM's score of each move: (M,)."""
        nodes = self.read_node(tokens.nodes).relu_()
        moves = self.read_move(tokens.moves, nodes, tokens)

        # An anchor's token is what the HMM believes of the moves that reach it.
        arriving = _sum_by(moves * tokens.belief[:, None], tokens.target, len(nodes))  # (N, move)
        believed = _sum_by(arriving, tokens.node_anchor, len(tokens.anchors))
        trip = self.read_anchor(torch.cat([tokens.anchors, believed], dim=1))  # (A, width)

        block = 2 * self.config.reach
        padding = -len(trip) % block
        trip = functional.pad(trip, (0, 0, 0, padding))
        run = functional.pad(tokens.anchor_run, (0, padding), value=-1)
        seen = _windows(run[:, None] + 2, self.config.reach).squeeze(-1)  # (blocks, 2 * block)
        is_apart = (run + 2).view(-1, 1, block, 1) != seen[:, None, None, :]
        for layer in self.blocks:
            trip = layer(trip, is_apart)

        context = self.context(trip).index_select(0, tokens.node_anchor)
        nodes = (self.revise_node(torch.cat([nodes, arriving], dim=1)) + context).relu_()
        moves = self.revise_move(moves, nodes, tokens)
        scores: Tensor = self.score_move(moves) + self.score_node(nodes).index_select(
            0, tokens.target
        )
        return scores.squeeze(1)


class _MoveLayer(nn.Module):
    """A move together with the nodes at its two ends."""

    def __init__(self, inputs: int, node: int, move: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, move, bias=False)
        self.source = nn.Linear(node, move, bias=False)
        self.target = nn.Linear(node, move)

    def forward(self, moves: Tensor, nodes: Tensor, tokens: Tokens) -> Tensor:
        total: Tensor = self.own(moves)
        total += self.source(nodes).index_select(0, tokens.source)
        total += self.target(nodes).index_select(0, tokens.target)
        return total.relu_()


class _Block(nn.Module):
    """Attention over a band of neighbours in the same run, so cost is linear in trip length."""

    def __init__(self, config: LatticeConfig) -> None:
        super().__init__()
        width, reach = config.width, config.reach
        self.heads, self.reach = config.heads, reach
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(inplace=True), nn.Linear(2 * width, width)
        )
        # Heads start by looking alternately just behind and just ahead.
        offsets = torch.arange(-reach, reach + 1.0)
        centres = torch.arange(config.heads) % 2 * 2 - 1
        self.position_bias = nn.Parameter(-0.7 * (offsets - centres[:, None]).abs())

    def forward(self, trip: Tensor, is_apart: Tensor) -> Tensor:
        block, size = 2 * self.reach, trip.shape[1] // self.heads
        normed = self.before_attention(trip)
        query = self.query(normed).view(-1, block, self.heads, size).transpose(1, 2)
        around = _windows(self.key_value(normed), self.reach)  # (blocks, 2 * block, 2 * width)
        key, value = around.unflatten(2, (2, self.heads, size)).permute(2, 0, 3, 1, 4)

        places = torch.arange(2 * block, device=trip.device)
        offset = places - places[:block, None]  # (block, 2 * block); `reach` is the anchor itself
        bias = self.position_bias[:, offset.clamp(0, block)]
        bias = bias.masked_fill(is_apart | (offset < 0) | (offset > block), -torch.inf)
        attended = functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))
        trip = trip + self.mix(attended.transpose(1, 2).flatten(2).flatten(0, 1))
        result: Tensor = trip + self.mlp(self.before_mlp(trip))
        return result


def _windows(rows: Tensor, reach: int) -> Tensor:
    """Each block of 2 * reach rows, with `reach` more on either side."""
    blocks = functional.pad(rows, (0, 0, reach, reach)).unflatten(0, (-1, 2 * reach))
    return torch.cat([blocks[:-1], blocks[1:]], dim=1)


def _sum_by(rows: Tensor, owner: Tensor, owners: int) -> Tensor:
    total = rows.new_zeros(owners, rows.shape[1])
    return total.scatter_add_(0, owner[:, None].expand_as(rows), rows)
