"""Compiled code on disk: a cache may be slow, but never wrong."""

import os

import pytest

from hil.kernel import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "hil" / "kernels"


def test_each_key_is_built_once(folder):
    asked = [("a", b"first"), ("b", b"second"), ("a", b"third")]
    assert [cache.cached(key, content.strip) for key, content in asked] == [b"first", b"second", b"first"]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_file_is_built_again(folder, damage):
    cache.cached("key", lambda: b"code")
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert cache.cached("key", lambda: b"rebuilt") == b"rebuilt"


def test_a_folder_that_cannot_be_made_does_no_harm(folder):
    folder.parent.touch()
    assert cache.cached("key", lambda: b"code") == b"code"


def test_the_folder_does_not_grow_for_ever(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_FILES", 4)
    for number in range(20):
        cache.cached(str(number), bytes)
    assert 0 < len(os.listdir(folder)) <= 4
