"""The disk cache answers only what it was asked before, and stays within its bound."""

import os
from functools import partial
from itertools import count

from maskc.core.support import cache


def test_the_entries_unused_for_longest_go_first(monkeypatch, tmp_path):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_MOST_BYTES", 3 * cache._LEAST_ENTRY_BYTES)
    for time, key in enumerate("abc"):
        cache._store(key, key)
        os.utime(cache._path(key), (time, time))
    stranger = tmp_path / "v1" / "notes.txt"
    stranger.write_text("not an entry")
    cache._load("a")
    cache._store("d", "d")
    assert [cache._load(key) for key in "abcd"] == [["a"], [], ["c"], ["d"]]

    cache._store("large", "x" * 4 * cache._LEAST_ENTRY_BYTES)
    assert cache._load("large") == []
    assert stranger.exists()


def test_what_is_kept_and_reused(monkeypatch, tmp_path):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path))
    ask = partial(cache.memoized, compute=count().__next__)
    assert [ask("a"), ask("a"), ask("b")] == [0, 0, 1]
    assert [ask("c", keep=lambda answer: False), ask("c"), ask("c")] == [2, 3, 3]
    assert [ask("a", reuse=lambda answer: answer != 0), ask("a")] == [4, 4]


def test_an_answer_about_one_file_outlives_a_change_to_the_others(monkeypatch, tmp_path):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path))
    ask = partial(cache.memoized, "a", count().__next__)
    assert [ask(), ask(code=__file__), ask(code=cache.__file__)] == [0, 1, 2]
    monkeypatch.setattr(cache, "source_digest", lambda: "another release")
    assert [ask(), ask(code=__file__)] == [3, 1]
