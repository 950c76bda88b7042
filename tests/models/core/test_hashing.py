import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from models.core.arrays import as_readonly
from models.core.hashing import HashIndex, find_indices, lower_bound

hashes = st.integers(0, 2**63 - 1) | st.integers(0, 20)


@settings(derandomize=True, deadline=None)
@given(st.lists(hashes, max_size=60), hashes)
def test_lower_bound_matches_searchsorted(keys, query):
    keys = as_readonly(np.sort(np.array(keys, np.int64)))
    for key in (query, *keys.tolist()):
        assert lower_bound(keys, key) == keys.searchsorted(key)


@settings(derandomize=True, deadline=None)
@given(st.lists(hashes, max_size=60).map(sorted), st.lists(hashes, max_size=10))
def test_find_indices_returns_first_occurrence(keys, other_queries):
    queries = (other_queries + keys) * 10
    key_array, query_array = (as_readonly(np.array(values, np.int64)) for values in (keys, queries))
    expected_indices = [keys.index(query) if query in keys else -1 for query in queries]
    assert find_indices(key_array, query_array).tolist() == expected_indices
    assert HashIndex(key_array).find_indices(query_array).tolist() == expected_indices
