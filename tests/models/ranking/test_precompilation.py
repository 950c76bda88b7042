import subprocess
import sys

SCRIPT = """
import gc, sys
from pathlib import Path
from numba.core.registry import CPUDispatcher
from models.ranking.features.precompilation import compile_feature_kernels
from tests.support.toy_wiki import make_toy_pages, train_toy_model

compile_feature_kernels()
model = train_toy_model(Path(sys.argv[1]), make_toy_pages())
model.suggest_targets("New", "[[Cod]] and [[bass]].")
model.propose_links("New", "Cod and Pike.")
kernels = [each for each in gc.get_objects() if type(each) is CPUDispatcher and "models." in each.__module__]
assert len(kernels) > 50
print(*(kernel.__name__ for kernel in kernels if len(kernel.signatures) > 1))
"""


def test_precompiled_kernels_have_the_signatures_that_training_and_scoring_use(tmp_path, pytestconfig):
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert (result.stderr, result.stdout.split()) == ("", [])
