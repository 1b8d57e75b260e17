"""The disk cache stays within its bound."""

import os

from maskc.core.support import cache


def test_the_entries_unused_for_longest_go_first(monkeypatch, tmp_path):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_MOST_BYTES", 3 * cache._LEAST_ENTRY_BYTES)
    for time, key in enumerate("abc"):
        cache.store(key, key)
        os.utime(cache._path(key), (time, time))
    stranger = tmp_path / "v1" / "notes.txt"
    stranger.write_text("not an entry")
    cache.load("a")
    cache.store("d", "d")
    assert [cache.load(key) for key in "abcd"] == ["a", None, "c", "d"]

    cache.store("large", "x" * 4 * cache._LEAST_ENTRY_BYTES)
    assert cache.load("large") is None
    assert stranger.exists()
