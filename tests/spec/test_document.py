"""The YAML reader: text as people type it, its limits, and any text at all."""

import contextlib
import io
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from helpers import write
from hil.spec import document
from hil.spec.errors import InputError

FILE = Path("file.yaml")
quickly = settings(
    derandomize=True, max_examples=120, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: no\nb: 010\nc: 1:30\nd: 1e-3", {"a": "no", "b": "010", "c": "1:30", "d": "1e-3"}),
        ("Motor: {LAG: 1 ms}\nexpect: {Jerk: {MAX: 1}}", {"motor": {"lag": "1 ms"}, "expect": {"Jerk": {"max": "1"}}}),
        ("a:\t1\t# b\n\t\n\t# c\nd: [1,\t2]\t\ne: 'x\ty'", {"a": "1", "d": ["1", "2"], "e": "x\ty"}),
        ("a:\u00a01\u202fm\nb\u200b:\n\u00a0\u00a0c: 2", {"a": "1 m", "b": {"c": "2"}}),
        ("a: “x y”\n\u2018b\u2019: „z“\nc: “big” one", {"a": "x y", "b": "z", "c": "“big” one"}),
        ("a:\n  \u2013 b\n  • c", {"a": ["b", "c"]}),
        ("a: None\nb: 'None'", {"a": "none", "b": "None"}),
        ("a: {b: 1,5 kg, c: 0,25}", {"a": {"b": "1,5 kg", "c": "0,25"}}),
        ("a: [1,2]\nb: [0,0,1, 0,1,0]\nc: [0,0.5, 1]", {"a": ["1", "2"], "b": list("001010"), "c": ["0", "0.5", "1"]}),
        ("a: [0,0,-1]\nb: [0,0,-1, 1]", {"a": ["0", "0", "-1"], "b": ["0", "0", "-1", "1"]}),
        ("b: {<<: [{x: 1}, {x: 2, y: 2, z: 2}], z: 3}", {"b": {"x": "1", "y": "2", "z": "3"}}),
        ("%YAML 1.2\n---\na: 1\r\n\r\n...\n---\n# nothing\n", {"a": "1"}),
    ],
)
def test_text_as_people_type_it(text, expected):
    assert document.parse(text, FILE) == expected


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a: 1\nchoice: [0,5 kg, 1 kg]", 2, "'0,5 kg' could be two values, or have a decimal comma"),
        ("a: [0, -1,5]", 1, "decimal comma"),
        ("mass: 1\n\nMass: 2", 3, "already given on line 1"),
        ("a: 1\n---\nb: 2", 2, "a second document"),
        ("```yaml\na: 1\n```", 1, "Markdown"),
        ("a:\n\tb: 1", 2, "not tabs"),
        ("a: [“b, c”]", 1, "a straight one"),
        ("a: 1\nb: !include c.yaml", 2, "write 'extends'"),
        ("a: 1\nname: gust: strong", 2, "in quotes"),
        ('a: "C:\\dev"', 1, "single quotes"),
        ('a: "\\UFFFFFFFF"', 1, "not valid YAML"),
        ("%YAML 1.9\n---\na: 1", 1, "not valid YAML"),
        ("a: {<<: 1}", 1, "takes a section"),
        ("a: &a [*a]", 1, "has no &a"),
        ("a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(99)), 33, "nested more than 32"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30)), 15, "aliases inc"),
        (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 500}]", 2, "aliases included"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_is_ambiguous_or_too_much_is_refused_at_its_line(text, line, message):
    with pytest.raises(InputError, match=message) as caught:
        document.parse(text, FILE)
    assert caught.value.place == (FILE, line)


def test_extends_cannot_blow_up(tmp_path):
    write(tmp_path, "30.yaml", "a: 1")
    for level in range(30):
        write(tmp_path, f"{level}.yaml", f"extends: [{level + 1}.yaml, {level + 1}.yaml]")
    assert document.load(tmp_path / "26.yaml") == {"a": "1"}
    with pytest.raises(InputError, match="more than 64 files"):
        document.load(tmp_path / "0.yaml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"#" * (document.MAX_BYTES + 1), "larger than 2 MB"),
        (b"a: 1\nb: 60\xb0", r"yaml:2: this is not UTF-8"),
        (b"extends:\n", "give a file name"),
        (b'extends: "a\\0b"', "cannot read"),
        (b"extends: .", "cannot read"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read(tmp_path, content, message):
    (file := tmp_path / "file.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        document.load(file)


def test_a_changed_file_is_read_again(tmp_path):
    assert [document.load(write(tmp_path, "file.yaml", f"a: {n}"))["a"] for n in "121"] == list("121")


PIECES = [*"[]{},:-#&*!|>'\"?%@\\ \t\n\r\x00\x85\ufeff“", "a", "1", ": ", "- ", "\n  ", "<<", "---", "&a ", "*a", "!!"]


@quickly
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from(["", "a: ", "a: [", "a: {b: 1"]))
def test_any_text_is_a_section_or_a_clear_error(text, start):
    with contextlib.suppress(InputError):
        assert isinstance(document.parse(start + text, FILE), document.Section)


KEYS = st.text("abc_", min_size=1, max_size=3)
TREES = st.recursive(
    st.text("ab1 ,.:#-'\"[\\\t°😀", max_size=6),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(KEYS, parts, max_size=3),
    max_leaves=6,
)


@quickly
@given(st.dictionaries(KEYS, TREES, min_size=1, max_size=3))
def test_what_another_program_writes_reads_back(tree):
    stream = io.StringIO()
    YAML().dump(tree, stream)
    for text in (stream.getvalue(), json.dumps(tree), json.dumps(tree, indent=2).replace("\n", "\r\n")):
        assert document.parse(text, FILE) == tree
