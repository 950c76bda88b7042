"""The methods that a report compares."""

from typing import NamedTuple


class Method(NamedTuple):
    name: str
    family: str
    description: str


DABSMITH = "full"

METHODS = {
    DABSMITH: Method("dabsmith", "dabsmith", "The ranker, its second stage and the linker."),
    "no_second_stage": Method("No second stage", "ablation", "The first ranker's order is kept."),
    "no_wiki_features": Method(
        "No wiki features", "ablation", "Without LTTM, relatedness and what is already linked."
    ),
    "lttm": Method("LTTM alone", "lttm", "The topic model's posterior."),
    "prior": Method(
        "Most frequent for the anchor", "baseline", "The target that this anchor most often has."
    ),
    "most_frequent": Method("Most frequent", "baseline", "The candidate with the most inlinks."),
    "random_walk": Method(
        "Random walk with restart", "baseline", "Where a walk along links from the page spends most time."
    ),
    "relatedness": Method(
        "Link relatedness", "baseline", "Shared inlinks with the page, or with any one of its links."
    ),
    "tf_idf": Method("tf-idf", "baseline", "The cosine between the page and the candidate's article."),
    "jaccard": Method("Jaccard", "baseline", "The share of their words that the two articles both have."),
    "word_lda": Method(
        "Word LDA", "baseline", "The similarity of the two articles' mixtures of word topics."
    ),
}

LINK_VARIANTS = ("full", "no_second_stage", "no_wiki_features", "lttm", "prior")
NEW_LINK_VARIANTS = ("full", "no_second_stage", "no_wiki_features", "prior")
