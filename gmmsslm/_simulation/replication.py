"""The loop of every simulation study: draw samples, fit each method, and score each fit.

The samples are drawn in blocks, so that a method can fit a whole block as one batch. Each block
has its own seed, and the results therefore do not depend on the number of workers.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.study import Study, plain_study
from gmmsslm._r_functions.classify import weighted_error
from gmmsslm._resampling.replicates import draw_samples, replicates_per_block
from gmmsslm._resampling.runner import block_sizes, run, spawn_seeds
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import require_xi
from gmmsslm._results.parameters import Parameters
from gmmsslm._simulation.error_rates import error_of_model
from gmmsslm._simulation.integration import Nodes, error_at_nodes, nodes_under, true_errors
from gmmsslm._simulation.label_masking import CustomMechanism
from gmmsslm._types import Seed

# The number of integration nodes of each class at which a block's fits are scored.
_NODES_PER_CLASS = 2**13


class Samples(NamedTuple):
    """The S samples of a block, with and without their missing labels."""

    partial: Sample
    complete: Sample

    def seen_by(self, fit_type: str) -> Sample:
        """Return the samples as a fit of type "com", "labelled", "ign" or "full" sees them."""
        if fit_type == "com":
            return self.complete
        if fit_type == "labelled":
            return self.partial.only_labelled()
        return self.partial


class Fits(NamedTuple):
    """The fits of one method to the S samples of a block."""

    # Either a batch of Gaussian rules, which are scored together, or a list of classifiers, in
    # which None stands for a failed fit. A single classifier stands for all S samples.
    classifiers: Rule | list[Rule | Fitted | None]
    # For each sample, whatever else the method reports about its fit.
    details: list[Any]


class SimulatedMethod(Protocol):
    """A method of classification in a simulation study. It is pickled to reach a worker."""

    def fit(self, samples: Samples) -> Fits:
        """Fit every sample of a block."""


class BayesRule(NamedTuple):
    """The method that knows the true model. Its error is the least possible."""

    classifiers: Rule | list[Rule | Fitted | None]

    def fit(self, samples: Samples) -> Fits:
        """Return the true rule, whatever the samples are."""
        return Fits(self.classifiers, details=[])


class Experiment(NamedTuple):
    """How samples are drawn, which methods are fitted to them, and how the fits are scored."""

    truth: Parameters
    # The mechanism in this spec removes labels, with the ξ of `truth`.
    spec: Spec
    methods: Mapping[Hashable, SimulatedMethod]
    # If it is given, this removes the labels instead.
    custom_mechanism: CustomMechanism | None = None
    # The nodes at which every fit is scored. By default each block draws its own.
    nodes: Nodes | None = None
    # Each batch of rules is also scored on this many new rows for each sample.
    n_held_out: int = 0


class Block(NamedTuple):
    """Some samples of one size, which are drawn and fitted together."""

    n: int
    n_samples: int
    seed: np.random.SeedSequence


class Outcomes(NamedTuple):
    """How one method did on each of B samples."""

    errors: Array  # (B,), the true error rates
    held_out_errors: Array  # (B,), NaN if the method was not scored on held-out rows
    details: list[Any]


class Replicates(NamedTuple):
    """The results for B samples."""

    n: Array  # (B,), the number of rows
    missing: Array  # (B,), the proportion of missing labels
    outcomes: dict[Hashable, Outcomes]  # under the keys of `Experiment.methods`


def plan_blocks(
    sample_sizes: Sequence[int], n_samples: int, rng: Seed
) -> tuple[list[Block], np.random.SeedSequence]:
    """Divide ``n_samples`` samples of each size into blocks. Also return one spare seed."""
    shapes = []
    for n in sample_sizes:
        for count in block_sizes(n_samples, replicates_per_block(n)):
            shapes.append((n, count))

    spare_seed, *seeds = spawn_seeds(rng, 1 + len(shapes))
    blocks = [Block(*shape, seed) for shape, seed in zip(shapes, seeds, strict=True)]
    return blocks, spare_seed


def replicate(
    experiment: Experiment, blocks: list[Block], n_jobs: int, progress: bool
) -> Replicates:
    """Run the experiment on every block, and join the results in the order of the blocks."""
    jobs = [(experiment, block) for block in blocks]
    results = list(run(_run_block, jobs, n_jobs, progress))

    outcomes = {}
    for key in experiment.methods:
        outcomes[key] = _join_outcomes([result.outcomes[key] for result in results])
    return Replicates(
        n=np.concatenate([result.n for result in results]),
        missing=np.concatenate([result.missing for result in results]),
        outcomes=outcomes,
    )


def study_of(sample: Sample, index: int, truth: Parameters) -> Study:
    """Return one sample of a batch as a study, with the true model's names."""
    rows = sample.rows[index]  # (p, n)
    row_index = None if truth.features is None else pd.RangeIndex(rows.shape[1])
    codes = sample.labelled[index].argmax(axis=0)
    codes[sample.unlabelled[index]] = -1
    features = Features(rows, truth.features, row_index, truth.levels)
    return plain_study(features, Labels(codes, truth.classes))


def _run_block(experiment: Experiment, block: Block) -> Replicates:
    """Draw the samples of one block, then fit and score every method."""
    truth = experiment.truth
    rng = np.random.default_rng(block.seed)
    samples = _draw(experiment, block, rng)

    # With new nodes in each block, the error of integration averages out over the blocks.
    nodes = experiment.nodes
    if nodes is None:
        nodes = nodes_under(truth, _NODES_PER_CLASS, rng)
    held_out = None
    if experiment.n_held_out:
        held_out = truth.rule.draw((block.n_samples, experiment.n_held_out), rng)

    outcomes = {}
    for key, method in experiment.methods.items():
        classifiers, details = method.fit(samples)
        errors = np.empty(block.n_samples)
        held_out_errors = np.full(block.n_samples, np.nan)
        if isinstance(classifiers, list):
            errors[:] = [_error_of(classifier, truth, nodes) for classifier in classifiers]
        else:
            errors[:] = true_errors(classifiers, truth.rule, nodes)
            if held_out is not None:
                held_out_errors[:] = _held_out_errors(classifiers, truth.rule.pi, *held_out)
        outcomes[key] = Outcomes(errors, held_out_errors, details)

    return Replicates(
        n=np.full(block.n_samples, block.n),
        missing=samples.partial.unlabelled.mean(axis=1),
        outcomes=outcomes,
    )


def _draw(experiment: Experiment, block: Block, rng: np.random.Generator) -> Samples:
    """Draw the samples of a block from the true model, and remove some of their labels."""
    truth = experiment.truth
    partial, complete = draw_samples(
        truth.rule, experiment.spec, require_xi(truth), block.n_samples, block.n, rng
    )
    if experiment.custom_mechanism is not None:
        partial = experiment.custom_mechanism.remove_labels(complete, rng)
    return Samples(partial, complete)


def _error_of(classifier: Rule | Fitted | None, truth: Parameters, nodes: Nodes) -> float:
    """Return the true error rate of one classifier. A failed fit guesses a class at random."""
    if classifier is None:
        return 1 - 1 / truth.g
    if isinstance(classifier, Fitted):
        return error_of_model(classifier, truth, nodes)
    return error_at_nodes(bayes_codes(classifier.scores(nodes.rows)), nodes)


def _held_out_errors(rules: Rule, pi: Array, rows: Array, classes: Array) -> list[float]:
    """Return Σ_k π_k r_k for each rule, where r_k is its error rate in class k.

    Each rule is applied to its own held-out rows (S, p, m), whose classes are (S, m). The rates
    r_k are equation 2.5 of Lyu (2023).
    """
    is_wrong = bayes_codes(rules.scores(rows)) != classes  # (S, m)
    return [weighted_error(pi, classes[index], is_wrong[index]) for index in range(len(classes))]


def _join_outcomes(by_block: list[Outcomes]) -> Outcomes:
    """Join one method's outcomes in several blocks."""
    details = []
    for outcomes in by_block:
        details.extend(outcomes.details)
    return Outcomes(
        errors=np.concatenate([outcomes.errors for outcomes in by_block]),
        held_out_errors=np.concatenate([outcomes.held_out_errors for outcomes in by_block]),
        details=details,
    )
