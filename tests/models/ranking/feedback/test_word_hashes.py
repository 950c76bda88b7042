import re
from zlib import crc32

from hypothesis import given, settings
from hypothesis import strategies as st

from models.ranking.feedback.word_hashes import hash_words


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(st.sampled_from("a_ .é²日\0\u0301\ud800𝐀😀") | st.characters()))
def test_hash_words_equals_crc32_of_regex_matches(text):
    assert hash_words(text).tolist() == [crc32(word.encode()) for word in re.findall(r"\w+", text)]
