"""Gate functions and adversaries compared, each at its best strength on the development half.

The variants run in a slow, plain rewrite of the default method for two labels. Its first row is the method
as shipped, so that the others differ from it in one thing each.
"""

from dataclasses import dataclass

import numpy as np
import source_sets as sets
import torch
from scipy import sparse
from torch.nn import functional

from pyaan import _core
from pyaan.scbow.adversary import game as rules
from pyaan.scbow.adversary.cells import find_source_labels

BATCH = 128
EPOCHS = 4
STRENGTHS = (0.1, 0.3, 1, 3, 10, 30)


@dataclass(frozen=True)
class Variant:
    gate: str = "sigmoid"
    gate_start: float = rules.GATE_START
    gates: int = _core.GATES
    hidden: int = 0
    conditional: bool = True
    lineup: bool = True
    penalty: str | None = "confusion"
    pressure: bool = True
    damped: bool = False


VARIANTS = {
    "**the default**": Variant(),
    "no adversary": Variant(penalty=None),
    "no adversary, clustered features weighted down": Variant(penalty=None, damped=True),
    "the adversary, with even pressure on all features": Variant(pressure=False),
    "sigmoid gates that start half open": Variant(gate_start=0),
    "tanh gates": Variant(gate="tanh", gate_start=0),
    "unbounded gates": Variant(gate="linear", gate_start=0),
    "no gates": Variant(gate="none"),
    "4 gates per feature": Variant(gates=4),
    "32 gates per feature": Variant(gates=32),
    "an adversary with a hidden layer": Variant(hidden=64),
    "all sources instead of a lineup": Variant(lineup=False),
    "not conditioned on the label": Variant(conditional=False),
    "the poster's penalty, abs(L - L_rand)": Variant(penalty="chance"),
}
GATES = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "linear": lambda logits: logits,
    "none": lambda logits: 1 + 0 * logits,
}


class RowAdaGrad:
    def __init__(self, values, rate):
        self.values, self.rate, self.squares = values, rate, torch.full((len(values), 1), 1e-12)

    def take(self, rows):
        self.rows, self.taken = rows, self.values.index_select(0, rows).requires_grad_()
        return self.taken

    def step(self, gradient):
        self.squares.index_add_(0, self.rows, gradient.square().mean(1, keepdim=True))
        rates = self.rate * self.squares.index_select(0, self.rows).rsqrt()
        self.values.index_copy_(0, self.rows, self.taken.detach().addcmul(gradient, rates, value=-1))


class Opponent:
    def __init__(self, variant, cells, rows, seed):
        self.variant, self.cells, self.random = variant, cells, np.random.default_rng(seed)
        torch.manual_seed(seed)
        self.gates = RowAdaGrad(torch.full((rows, variant.gates), float(variant.gate_start)), rules.GATE_RATE)
        shapes = [(variant.hidden, variant.gates)] * bool(variant.hidden)
        shapes.append((len(cells), variant.hidden or variant.gates))
        bound = rules.GUESS_START
        self.layers = [
            RowAdaGrad(torch.empty(shape).uniform_(-bound, bound), rules.GUESS_RATE) for shape in shapes
        ]
        self.group = cells.label * variant.conditional
        self.pool = cells.of_text

    def play(self, texts, rows, bags, weights):
        """Takes one step, and returns the penalty's gradient by the rows' weights."""
        own = self.cells.of_text[texts]
        # A weight speaks for the second label, so its vote changes sign with the text's label.
        signs = torch.from_numpy(2 * self.cells.label[own, None] - 1) if self.variant.conditional else 1
        gates = self.gates.take(torch.from_numpy(rows))
        opened, weights = GATES[self.variant.gate](gates), torch.from_numpy(weights)[:, None]
        view = (signs * torch.from_numpy(bags @ (weights * opened.detach()).numpy())).requires_grad_()
        layers = [layer.take(torch.arange(len(layer.values))) for layer in self.layers]
        logits = ((view @ layers[0].T).relu() if self.variant.hidden else view) @ layers[-1].T
        surprise, prior, true = self.guess(logits, own)
        loss = surprise.gather(1, true).sum()
        if self.variant.penalty == "confusion":
            penalty = (prior * surprise).sum()
        else:
            penalty = (loss + prior.gather(1, true).log().sum()).abs()

        def by_row(gradient):
            return torch.from_numpy(bags.T @ (signs * gradient).numpy())

        pushed = by_row(torch.autograd.grad(penalty, view, retain_graph=True)[0])
        by_view, *by_layer = torch.autograd.grad(loss, [view, *layers])
        self.gates.step(torch.autograd.grad(opened, gates, by_row(by_view) * weights)[0])
        for layer, gradient in zip(self.layers, by_layer, strict=True):
            layer.step(gradient)
        return (pushed * opened.detach()).sum(1).numpy()

    def guess(self, logits, own):
        """Each candidate's surprise and chance, and the place of the true one."""
        if not self.variant.lineup:
            prior = torch.from_numpy(np.bincount(self.pool) * (self.group == self.group[own, None])).float()
            prior = functional.normalize(prior, p=1)
            return (
                -(logits + (prior + 1e-30).log()).log_softmax(1),
                prior,
                torch.from_numpy(own).long()[:, None],
            )
        lineups = np.repeat(own[:, None], _core.LINEUP, axis=1)
        for group in np.unique(self.group[own]):
            texts = self.group[own] == group
            lineups[texts, 1:] = self.random.choice(
                self.pool[self.group[self.pool] == group], lineups[texts, 1:].shape
            )
        surprise = -logits.gather(1, torch.from_numpy(lineups).long()).log_softmax(1)
        return (
            surprise,
            torch.full_like(surprise, 1 / _core.LINEUP),
            torch.zeros((len(own), 1), dtype=torch.long),
        )


class Arena:
    """One data set, cut into batches once for all variants."""

    def __init__(self, parts, threads):
        self.parts, self.problem = parts, sets.posed(parts["k_train"], threads)
        self.cells, examples = find_source_labels(self.problem).cells(), self.problem.examples
        assert len(self.problem.labels.classes) == 2 and self.cells.of_text.min() >= 0
        self.pressure = rules.find_pressure(self.problem, self.cells)
        offsets = examples.offsets[:: examples.shards]
        corpus = sparse.csr_matrix((np.repeat(examples.scale, np.diff(offsets)), examples.rows, offsets))
        self.batches = []
        for texts in np.array_split(
            np.random.default_rng(0).permutation(len(examples)), len(examples) // BATCH
        ):
            rows = np.unique(corpus[texts].indices).astype(np.int64)
            bags, gated = corpus[texts][:, rows].tocsc(), np.flatnonzero(self.pressure[rows])
            self.batches.append((texts, rows, bags, gated, bags[:, gated]))

    def train(self, variant, strength, seed):
        """Fills in the problem's table."""
        problem, gain = self.problem, self.problem.examples.gain
        game = rules.Game.set_up(problem, self.cells, self.pressure, rules.Plan(strength, EPOCHS))
        pressure = game.pressure if variant.pressure else np.ones_like(gain)
        if variant.damped:
            gain = gain / (1 + _core.source_clustering(problem.examples, self.cells, 2).clip(0)) ** 2
        signs, weights = np.float32(2 * problem.labels.codes - 1), np.zeros(len(gain), np.float32)
        opponent, random = Opponent(variant, self.cells, len(gain), seed), np.random.default_rng(seed)
        for epoch in game.schedule():
            rates = np.linspace(epoch.first_rate, epoch.last_rate, len(self.batches), False, dtype=np.float32)
            for rate, index in zip(rates, random.permutation(len(rates)), strict=True):
                texts, rows, bags, gated, gated_bags = self.batches[index]
                margins = signs[texts] * (bags @ weights[rows]) - game.problem.recipe.margin
                gradient = bags.T @ (-signs[texts] * (0.5 - 0.5 * np.tanh(margins / 2)))
                if epoch.adversarial and variant.penalty:
                    if not variant.pressure:
                        gated, gated_bags = slice(None), bags
                    push = opponent.play(texts, rows[gated], gated_bags, weights[rows[gated]])
                    gradient[gated] += game.penalty * pressure[rows[gated]] * push
                # A weight is the difference of two columns, which both move.
                weights[rows] -= 2 * rate * gain[rows] * gradient
        problem.weights.table[:] = np.nan_to_num(weights)[:, None] * (-0.5, 0.5)

    def score(self, variant, strength, seed):
        """K-test, R and U, and then R and U on the development half."""
        self.train(variant, strength, seed)
        tests = [(sets.predictions(self.problem, self.parts[part]), self.parts[part]) for part in sets.TESTS]
        development = [sets.balanced_accuracy(*test, sets.is_development(test[1])) for test in tests[1:]]
        return [*(sets.balanced_accuracy(*test) for test in tests), *development]


def score(arenas, variant, strength, seed):
    return np.array([arena.score(variant, strength, seed) for arena in arenas])


def best_strength(arenas, variant):
    """Climbs from 1. Returns the strength, and the scores of its first seed."""
    place = STRENGTHS.index(1)
    best = score(arenas, variant, 1, 0)
    for step in (1, -1) if variant.penalty else ():
        while 0 <= place + step < len(STRENGTHS):
            scores = score(arenas, variant, STRENGTHS[place + step], 0)
            if scores[:, 3:].sum() <= best[:, 3:].sum():
                break
            place, best = place + step, scores
        if STRENGTHS[place] != 1:
            break
    return STRENGTHS[place], best


def main():
    args = sets.parser(__doc__).parse_args()
    torch.set_num_threads(1)
    data = sets.load(args.data)
    arenas = [Arena(parts, args.threads) for parts in data.values()]
    sets.print_head("K-test / R / U", "strength", *data)
    for title, variant in VARIANTS.items():
        strength, first = best_strength(arenas, variant)
        scores = [first, *(score(arenas, variant, strength, seed) for seed in range(1, args.seeds))]
        sets.print_row(
            title, strength if variant.penalty else "", *map(sets.slashed, np.mean(scores, 0)[:, :3])
        )


if __name__ == "__main__":
    main()
