"""The AAN's forward pass as the paper writes it, one side at a time and on autograd."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from pyaan import ops
from pyaan.aan.batches import RaggedBatch
from pyaan.aan.network import Network
from pyaan.aan.task import WHOLE_TEXT
from pyaan.aan.train import prepare
from pyaan.ops import reference

ODD_TEXTS = ["", "zzz", "Necrosis", "No necrotic debris, but atypia. " * 60]


def set_up(reports, dropout=0.0, **options):
    """The texts, their training data, and a network whose every weight matters."""
    texts = ODD_TEXTS + reports.train["text"][:200]
    labels = [None] * len(ODD_TEXTS) + reports.train["carcinoma"][:200]
    task = {"label": "carcinoma", "target": "necrosis", "keywords": reports.keywords}
    data, recipe, _ = prepare(texts, labels, dim=20, **{} if "unlabeled" in options else task, **options)
    recipe = replace(recipe, dropout=dropout, word_dropout=(0.0, 0.0), least_share=1.0)
    network = Network(recipe, data.vectors, len(data.task.keywords), 2, seed=0)
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    return texts, data, network


def batch_of(data, network, documents, aspects):
    marks, no_dropout = network.recipe.pooling.mark_keywords, np.zeros(len(documents), np.float32)
    return RaggedBatch(*map(torch.from_numpy, data.corpus.batch(documents, aspects, marks, no_dropout, 0)))


def apply(head, values, kept=1):
    hidden = functional.linear(values, head.hidden.weight, head.hidden.bias).relu()
    return functional.linear(hidden * kept, head.output.weight, head.output.bias)


def encode(network, batch, seed=0, kept=1):
    """The documents, their sentences' relevance and the reconstruction loss. `kept` is the sentences' dropout."""
    recipe, pooling, decoder = network.recipe, network.recipe.pooling, network.decoder
    vectors = network.initial_vectors if network.tuned_vectors is None else network.tuned_vectors
    table = vectors[batch.rows] + (batch.marked[:, None] * network.marker if pooling.mark_keywords else 0)
    norm = ops.BatchNorm(network.scale, network.running_mean, network.running_var, eps=1e-6)
    target = ops.Reconstruction(network.initial_vectors[batch.rows].tanh(), decoder.weight, decoder.bias)
    sentences, reconstruction = reference.sentence_conv(
        *(table, batch.tokens, batch.sentence_offsets, network.filters, network.filter_bias),
        norm=norm if recipe.batch_norm else None,
        reconstruction=target if recipe.reconstruction else None,
        dropout=recipe.dropout,
        seed=seed,
    )
    sentences = sentences * kept
    relevance = apply(network.scorer, sentences).sigmoid()
    scored = relevance.detach() if recipe.detached_relevance else relevance
    weights = [
        torch.tensor(1.0)
        if aspect == WHOLE_TEXT
        else pooling.base[mention] + pooling.gain[mention] * own[aspect]
        for own, aspect, mention in zip(scored, batch.aspects, batch.mentions, strict=True)
    ]
    pooled = reference.relevance_pool(
        sentences, torch.stack(weights), batch.document_offsets, eps=pooling.eps
    )
    documents = pooled + pooled @ network.deviation.T if network.recipe.transforms else pooled
    return documents, relevance, reconstruction
