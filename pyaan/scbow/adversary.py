"""Training with `source=`: check the sources, choose a plan on held-out ones, and play it on all texts."""

from pyaan.scbow.adversary_game import CHANCE, Game, MakeTrainer, NativeGameTrainer, find_pressure
from pyaan.scbow.adversary_poster import fit_poster
from pyaan.scbow.adversary_search import choose_plan
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.native_training import watched_count
from pyaan.scbow.problem import HeldOut, Problem
from pyaan.scbow.sources import find_origins


def fit_adversarial(problem: Problem, monitor: Monitor) -> HeldOut | None:
    if problem.settings.preset == "paper":
        fit_poster(problem, monitor)
        return None
    return fit_robustly(problem, monitor, NativeGameTrainer)


def fit_robustly(problem: Problem, monitor: Monitor, make_trainer: MakeTrainer) -> HeldOut | None:
    origins = find_origins(problem)
    plan = choose_plan(problem, origins, make_trainer)
    cells = origins.cells()
    game = Game.set_up(problem, cells, find_pressure(problem, cells), plan)
    trainer = make_trainer(game)
    monitor.adversary = plan.strength
    with monitor.running(plan.epochs):
        for index, epoch in enumerate(game.schedule(), 1):
            loss, guess_loss = trainer.run_epoch(epoch, monitor.advance)
            measures = {"adversary_loss": guess_loss, "adversary_chance": CHANCE} if epoch.adversarial else {}
            # Validation data from the training sources would pick the epoch that leaks most.
            monitor.end_epoch(loss, game.problem.recipe.lr, eligible=index == plan.epochs, **measures)
    if not watched_count(problem):
        return None
    return HeldOut(
        trainer.watched_texts(), trainer.held_out_logits().reshape(-1, len(problem.labels.classes))
    )
