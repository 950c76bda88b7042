"""The rankers that a report compares. The ablations are fitted here, so that training need not fit them."""

from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from models.core.progress import ProgressCallback
from models.model import Model
from models.ranking.features.counts import EXISTING_LINK_FEATURES, TOPIC_FEATURES
from models.ranking.features.graph import GRAPH_FEATURES
from models.ranking.ranker import Ranker, Task, get_ranker_directory
from models.training.fit import fit_ranker
from models.training.stored_examples import load_examples

_WIKI_FEATURES = (*EXISTING_LINK_FEATURES, *TOPIC_FEATURES, *GRAPH_FEATURES)


def prepare_rankers(
    model: Model, task: Task, variants: Sequence[str], progress: ProgressCallback
) -> dict[str, Ranker]:
    """Return the ranker of each of `variants`: the model's own if it has one, and otherwise a fitted one."""
    rankers = {}
    for variant_number, variant in enumerate(variants, 1):
        if get_ranker_directory(model.directory, task, variant).exists():
            rankers[variant] = model.get_ranker(task, variant)
        else:
            with threadpool_limits(1):
                rankers[variant] = fit_ranker(
                    *load_examples(model.directory, task),
                    seed=0,
                    excluded_features=_WIKI_FEATURES if variant == "no_wiki_features" else (),
                    with_second_stage=variant != "no_second_stage",
                )
        progress(f"Fitting the ablations for {task}", variant_number, len(variants))
    return rankers
