"""The step's gradient against that of the paper's equations on the ops' references, and its update against torch's."""

import copy

import numpy as np
import pytest
import torch
from plain_network import apply, batch_of, encode, set_up
from torch.nn import functional

from pyaan import ops
from pyaan.aan import sampling
from pyaan.aan.batches import Batches
from pyaan.aan.labels import UNKNOWN
from pyaan.aan.network import Dropout
from pyaan.aan.optimiser import Optimiser
from pyaan.aan.recipe import DOUBTFUL_NEGATIVE
from pyaan.aan.step import NetworkTrainer
from pyaan.aan.task import WHOLE_TEXT
from pyaan.runtime.distributed import Ranks

SIZE, PROGRESS = 16, 0.1
ELSEWHERE = ["No atypia here.", "The margins are clear. Necrosis is seen."] * 20
RECIPES = {
    "default": {},
    "domains": {"unlabeled": ELSEWHERE, "adversary": 0.1},
    "all parts": {"adversary": 0.1, "reconstruction": 0.1, "transform_penalty": 1.0},
    "paper": {"preset": "paper"},
    "paper-dropout": {"preset": "paper", "dropout": 0.2},
    "stable": {"preset": "stable"},
    "paper-domains": {"preset": "paper", "unlabeled": ELSEWHERE},
}


def draw_sides(data, labelled):
    """`labelled` says of each side whether it has labels. The odd texts are on the target's."""
    rng = np.random.default_rng(0)
    groups = sampling.labelled_groups(data, None), sampling.target_texts(data)
    sides = [sampling.draw(own, 1, SIZE, rng)[0] for own in groups]
    sides[1].documents[:4] = range(4)
    return [
        side._replace(labels=rng.integers(2, size=SIZE) if has_labels else np.full(SIZE, UNKNOWN))
        for side, has_labels in zip(sides, labelled, strict=False)
    ]


def stepped(data, network, sides):
    ranks = Ranks(0, 1, torch.device("cpu"))
    trainer = NetworkTrainer(network, ranks)
    trainer.step(Batches(data, network.recipe, ranks).assemble(sides, seed=0), PROGRESS)
    return trainer


def take_step(monkeypatch, data, network, sides):
    """The loss's terms, the gradients by name, and the dropout masks. No weight changes."""
    gradients, masks, drop = {}, [], Dropout.__call__

    def note_gradients(*_):
        gradients.update(
            {name: p.grad.to_dense() for name, p in network.named_parameters() if p.grad is not None}
        )

    def note_mask(dropout, values):
        if not dropout.rate:
            return values
        masks.append(drop(dropout, torch.ones_like(values)))
        return values * masks[-1]

    with monkeypatch.context() as patch:
        patch.setattr(Optimiser, "step", note_gradients)
        patch.setattr(Dropout, "__call__", note_mask)
        trainer = stepped(data, network, sides)
    return trainer.take_losses(), gradients, masks


def stable_terms(network, documents, side):
    """One side's part. A mean by class is the mean, over the predicted classes, of each one's own mean."""
    recipe, rho = network.recipe, network.recipe.schedule(PROGRESS)[0]
    classes = apply(network.label_head, documents).softmax(1).T

    def mean_by_class(values):
        return sum((share * values).mean() / (share.mean() + 1e-3) for share in classes.detach()) / len(
            classes
        )

    def losses(head, inputs):
        return -head.output(functional.leaky_relu(head.hidden(inputs), 0.2)).log_softmax(1)[:, side]

    seen = torch.cat([share[:, None] * ops.reverse_gradient(documents, rho) for share in classes.detach()], 1)
    yield "adversary", mean_by_class(losses(network.domain_head.conditional, seen))
    fading = ops.reverse_gradient(documents, rho * (1 - PROGRESS / recipe.marginal_until))
    yield "marginal_adversary", losses(network.domain_head.marginal, fading).mean()
    if side == 1:
        yield "entropy", rho * mean_by_class(torch.special.entr(classes).sum(0))
        least = recipe.least_share / len(classes)
        yield "class_floor", rho * ((least + 1e-3) / (classes.mean(1) + 1e-3)).log().relu().mean()


def equation_8(data, network, sides, masks):
    recipe, terms = network.recipe, {}
    batches = [batch_of(data, network, side.documents, side.aspects) for side in sides]
    of_sentences = masks[0].split([len(batch.aspects) for batch in batches]) if masks else (1, 1)
    of_labels, of_domains = (masks[i].split(SIZE) if len(masks) > 1 else (1, 1) for i in (1, -1))

    def add(name, term):
        terms[name] = terms.get(name, 0) + term

    for number, (side, batch) in enumerate(zip(sides, batches, strict=True)):
        documents, relevance, reconstruction = encode(network, batch, number, of_sentences[number])
        if recipe.reconstruction:
            share = len(batch.tokens) / np.mean([len(own.tokens) for own in batches])
            add("reconstruction", reconstruction * (1 if recipe.batch_norm else share))
        errors, has_keyword = (relevance - batch.hits) ** 2, batch.hits.any(1)
        if data.task.keywords and recipe.relevance_loss == "keywords only":
            own = [] if side.aspects[0] == WHOLE_TEXT else [side.aspects[0]]
            add("relevance", errors[has_keyword][:, own].sum() / SIZE)
        elif data.task.keywords:
            weights = torch.where(has_keyword, 1.0, DOUBTFUL_NEGATIVE)
            add("relevance", errors.sum(1) @ weights / (weights.sum() + 1))
        if side.labels[0] != UNKNOWN and (number == 0 or recipe.self_training):
            logits = apply(network.label_head, documents, of_labels[number])
            add(
                ["label", "self_training"][number],
                functional.cross_entropy(logits, torch.tensor(side.labels)),
            )
        if recipe.adversary and len(sides) == 2 and recipe.stable:
            for name, term in stable_terms(network, documents, number):
                add(name, term)
        elif recipe.adversary and len(sides) == 2:
            opposed = ops.reverse_gradient(documents, recipe.schedule(PROGRESS)[0])
            logits = apply(network.domain_head, opposed, of_domains[number])
            add("adversary", -logits.log_softmax(1)[:, number].mean())
    if recipe.transforms:
        add("transformation", (network.deviation**2).sum())
    sum(recipe.loss_weights[name] * term for name, term in terms.items()).backward()
    return terms, {name: p.grad for name, p in network.named_parameters() if p.grad is not None}


@pytest.mark.parametrize("options", RECIPES.values(), ids=RECIPES)
@pytest.mark.parametrize("labelled", [(True, True), (True, False), (False, False), (True,)], ids=str)
def test_the_gradient_is_that_of_equation_8(reports, monkeypatch, options, labelled):
    _, data, network = set_up(reports, hidden=12, exact=True, **options)
    sides = draw_sides(data, labelled)
    *found, masks = take_step(monkeypatch, data, network, sides)
    torch.testing.assert_close(found, equation_8(data, network, sides, masks), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("recipe", ["domains", "paper"])
def test_the_update_is_torchs(reports, recipe):
    network = set_up(reports, hidden=12, **RECIPES[recipe])[2]
    theirs, recipe = copy.deepcopy(network), network.recipe
    rest = [p for name, p in theirs.named_parameters() if not name.startswith(("domain_head", "tuned_"))]
    groups = [{"params": rest}, {"params": theirs.domain_head.parameters()}]
    dense = getattr(torch.optim, recipe.optimiser)(groups, recipe.lr, weight_decay=recipe.weight_decay)
    sparse, ours = ops.SparseAdam([theirs.tuned_vectors]), Optimiser(network)
    average, random = copy.deepcopy(theirs.state_dict()), torch.Generator().manual_seed(0)

    for step in range(1, 5):
        rows, values = torch.tensor([3, step, 3]), torch.randn(3, 20, generator=random)
        theirs.tuned_vectors.grad = torch.zeros_like(theirs.tuned_vectors).index_add_(0, rows, values)
        network.zero_grad()
        network.tuned_vectors.grad = theirs.tuned_vectors.grad.to_sparse(1)
        for name, parameter in theirs.named_parameters():
            if name != "tuned_vectors" and (step % 2 == 0 or not name.startswith("label_head")):
                parameter.grad = torch.randn(parameter.shape, generator=random)
                network.get_parameter(name).grad = parameter.grad.clone()
        ours.step(step, recipe.schedule(step / 5)[1])
        for optimiser in (dense, sparse):
            optimiser.param_groups[0]["lr"] = recipe.schedule(step / 5)[1]
            optimiser.step()
            optimiser.zero_grad()
        for name, value in theirs.state_dict().items():
            average[name].lerp_(value, max(1 - recipe.averaging, 1 / step))

    torch.testing.assert_close(network.state_dict(), theirs.state_dict())
    torch.testing.assert_close(ours.weights, average)


@pytest.mark.parametrize("recipe", ["default", "paper-dropout"])
@pytest.mark.parametrize("texts", [0, 2])
def test_a_step_on_empty_texts_or_none_keeps_the_weights_finite(reports, monkeypatch, recipe, texts):
    """A rank's share of a small batch can have no text."""
    _, data, network = set_up(reports, hidden=12, **RECIPES[recipe])
    monkeypatch.setattr(Ranks, "shard", lambda self, items: items[:texts])
    empty = sampling.Selection(np.zeros(2, np.int64), np.zeros(2, np.int32), np.zeros(2, np.int64))
    trainer = stepped(data, network, [empty, empty])
    assert all(values.isfinite().all() for values in (trainer.weights | trainer.take_losses()).values())
