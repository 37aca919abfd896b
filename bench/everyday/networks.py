"""Neural networks and embeddings, all in float32."""

from typing import Any

import numpy as np
from numpy.random import Generator

from everyday.libraries import Library
from everyday.workload import Builder, Workload, single
from models import Floats


def _weights(rng: Generator, spread: float, shapes: list[tuple[int, int]]) -> list[Floats]:
    return [single(spread * rng.normal(size=shape)) for shape in shapes]


def dense_layers_f32(lib: Library, rng: Generator) -> Workload:
    """A 784-512-512-10 classifier on a batch of 256, all of the first class."""

    def loss(params: Any, x: Any) -> Any:
        first, second, output = params
        hidden = lib.nn.relu(lib.nn.relu(x @ first) @ second)
        return -lib.xp.mean(lib.nn.log_softmax(hidden @ output)[:, 0])

    params = _weights(rng, 0.05, [(784, 512), (512, 512), (512, 10)])
    return Workload(lib.grad(loss), params, single(rng.normal(size=(256, 784))))


def attention(lib: Library, rng: Generator) -> Workload:
    """A causal transformer block of width 128 with 4 heads, on 8 sequences of 128."""
    xp = lib.xp
    batch, length, width, heads = 8, 128, 128, 4
    depth = width // heads

    def normalise(x: Any) -> Any:
        x = x - xp.mean(x, axis=-1, keepdims=True)
        return x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-5)

    def loss(params: Any, x: Any, causal: Any) -> Any:
        *projections, merge, widen, narrow = params
        q, k, v = ((normalise(x) @ w).reshape(batch, length, heads, depth) for w in projections)
        scores = xp.where(causal, xp.einsum("bqhd,bkhd->bhqk", q, k) / depth**0.5, -1e9)
        attended = xp.einsum("bhqk,bkhd->bqhd", lib.nn.softmax(scores), v)
        x = x + attended.reshape(batch, length, width) @ merge
        hidden = normalise(x) @ widen
        return xp.mean((x + (hidden * lib.sigmoid(hidden)) @ narrow) ** 2)

    params = _weights(rng, 0.1, [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)])
    x = single(rng.normal(size=(batch, length, width)))
    return Workload(lib.grad(loss), params, x, np.tri(length, dtype=bool))


def two_tower(lib: Library, rng: Generator) -> Workload:
    """A recommender that scores 1,024 users against each other's items, from tables of 5,000."""
    xp = lib.xp
    rows, width, batch = 5000, 64, 1024

    def tower(embedded: Any, hidden: Any, output: Any) -> Any:
        v = lib.nn.relu(embedded @ hidden) @ output
        return v / xp.sqrt(xp.sum(v * v, axis=1, keepdims=True))

    def loss(params: Any, users: Any, items: Any) -> Any:
        user_table, item_table, *layers = params
        queries = tower(user_table[users], *layers[:2])
        keys = tower(item_table[items], *layers[2:])
        return -xp.mean(xp.diagonal(lib.nn.log_softmax(10 * queries @ keys.T, axis=1)))

    params = _weights(rng, 0.1, [(rows, width)] * 2 + [(width, 2 * width), (2 * width, width)] * 2)
    users, items = rng.integers(0, rows, batch), rng.integers(0, rows, batch)
    return Workload(lib.grad(loss), params, users, items)


def skip_gram(lib: Library, rng: Generator) -> Workload:
    """word2vec on 4,096 pairs with 10 negative samples each. The 10,000 words follow Zipf's law."""
    xp = lib.xp
    vocabulary, width, pairs, negatives = 10_000, 100, 4096, 10

    def loss(params: Any, words: Any, contexts: Any, signs: Any) -> Any:
        word_table, context_table = params
        scores = xp.einsum("bd,bkd->bk", word_table[words], context_table[contexts])
        return -xp.sum(lib.log_sigmoid(signs * scores))

    params = _weights(rng, 0.1, [(vocabulary, width)] * 2)
    drawn = rng.zipf(1.2, size=(pairs, 2 + negatives)) % vocabulary
    signs = single([1] + [-1] * negatives)
    return Workload(lib.grad(loss), params, drawn[:, 0], drawn[:, 1:], signs)


def graph_network(lib: Library, rng: Generator) -> Workload:
    """Two graph convolutions of width 32, on 10,000 nodes and 100,000 weighted edges."""
    xp = lib.xp
    nodes, edges, width = 10_000, 100_000, 32

    def loss(layers: Any, h: Any, sources: Any, targets: Any, strengths: Any) -> Any:
        for layer in layers:
            messages = (h @ layer)[sources] * strengths[:, None]
            h = xp.tanh(lib.segment_sum(messages, targets, nodes))
        return xp.mean(h * h)

    layers = _weights(rng, 0.2, [(width, width)] * 2)
    features, strengths = single(rng.normal(size=(nodes, width))), single(0.2 * rng.random(edges))
    sources, targets = rng.integers(0, nodes, (2, edges))
    return Workload(lib.grad(loss), layers, features, sources, targets, strengths)


WORKLOADS: dict[str, Builder] = {
    "dense_layers_f32": dense_layers_f32,
    "attention": attention,
    "two_tower": two_tower,
    "skip_gram": skip_gram,
    "graph_network": graph_network,
}
