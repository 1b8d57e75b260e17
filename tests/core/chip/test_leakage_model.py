import pytest

from maskc.core.chip.leakage import OPCODES, Group, Opcode, Tap
from maskc.core.chip.model_file import BUNDLED, load_model
from maskc.core.support.errors import MaskcError, SourceError

SMALL = """format = 1
register_overwrite = true
memory_overwrite = false
[latches]
"bus" = ["loaded_word", "stored_word"]
"""
FAMILY = """format = 2
register_overwrite = true
memory_overwrite = false
flash_cache = false
source_leaks = false
[chips.mine]
source = "A manual"
[latches]
"port" = {}
[[feed]]
latches = ["port"]
taps = ["first"]
instructions = ["registers"]
sure = true
source = "Page 1"
[[feed]]
latches = ["port"]
taps = ["base"]
instructions = ["load.w"]
sure = false
chips = ["mine"]
source = "Page 2"
"""


def feeds(model, group, is_wide=True):
    """By latch and tap, whether the feed is sure."""
    routes = model.routes[Opcode(group, is_wide)]
    return {(model.latches[n].name, tap.value): feed.is_sure for tap in routes for n, feed in routes[tap]}


def read(folder, content):
    path = folder / "chip.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_model(str(path))


def test_value_has_no_transitions():
    assert not load_model("value").has_transitions


def test_all_that_clears_an_operand_latch():
    model = load_model("transition")
    sure = {
        (latch, tap, opcode.group.value)
        for opcode in OPCODES
        for (latch, tap), is_sure in feeds(model, *opcode).items()
        if is_sure and latch.startswith("operand")
    }
    assert sure == {
        ("operand A", "first", "registers"),
        ("operand A", "first", "immediate"),
        ("operand B", "second", "registers"),
        ("operand B", "second", "move"),
        ("operand B", "data", "store"),
    }


def test_a_feed_depends_on_the_encoding():
    model, old = load_model("transition"), ("operand B", "destination")
    assert feeds(model, Group.LOAD)[old] is False
    assert old not in feeds(model, Group.LOAD, is_wide=False) | feeds(model, Group.LOAD_INDEXED)


def test_strict_has_all_of_the_default():
    default, strict = load_model("transition"), load_model("strict")
    assert all(own.covers(latch) for own, latch in zip(strict.latches, default.latches, strict=False))
    assert len(strict.latches) > len(default.latches) and strict.flash_cache
    assert not default.latches[0].covers(strict.latches[0])


@pytest.mark.parametrize("name", BUNDLED)
def test_every_feed_has_a_source_and_a_named_chip_has_no_doubt(name):
    model = load_model(name)
    assert all(feed.source for latch in model.latches for feed in latch.feeds)
    assert all(feed.is_sure for latch in model.members().latches for feed in latch.feeds)


def test_the_named_chips():
    maps, uelmo = (load_model("transition").members(name) for name in ("maps", "uelmo"))
    assert [latch.name for latch in maps.latches] == ["operand A", "operand B"]
    assert feeds(maps, Group.SHIFT, is_wide=False) == {("operand B", "second"): True}
    assert feeds(uelmo, Group.SHIFT, is_wide=False) == {
        ("operand A", "second"): True,
        ("result", "result"): True,
    }
    assert {tap for latch, tap in feeds(uelmo, Group.STORE) if latch == "store bus"} == {"value"}
    with pytest.raises(MaskcError, match="no chip `m0`; it has maps, uelmo, stm32f4"):
        load_model("transition").members("m0")


def test_a_copy_of_the_bundled_file(tmp_path):
    assert read(tmp_path, BUNDLED["transition"].read_bytes()).latches == load_model("transition").latches


@pytest.mark.parametrize(
    "content",
    [
        SMALL,
        SMALL.replace("\n", "\r\n"),
        "\ufeff" + SMALL,
        SMALL.rstrip(),
        SMALL.replace(" = ", "\t=\t").replace("\n", "  # a remark\n\n"),
        SMALL.replace('"bus"', "bus").replace('"', "'"),
    ],
)
def test_a_file_however_it_is_saved(tmp_path, content):
    model = read(tmp_path, content)
    assert (model.register_overwrite, model.memory_overwrite, model.flash_cache) == (True, False, False)
    assert feeds(model, Group.LOAD) == feeds(model, Group.STORE_MULTIPLE, False) == {("bus", "word"): True}
    assert feeds(model, Group.REGISTERS) == {}


@pytest.mark.parametrize("content", [FAMILY, "\ufeff" + FAMILY.replace("\n", " # a remark\r\n\r\n")])
def test_a_family(tmp_path, content):
    model = read(tmp_path, content)
    assert feeds(model, Group.REGISTERS, False) == {("port", "first"): True}
    assert (feeds(model, Group.LOAD), feeds(model, Group.LOAD, False)) == ({("port", "base"): False}, {})
    assert model.members().routes[Opcode(Group.LOAD, True)][Tap.BASE][0].feed.is_sure


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("flash_cache = false", "", 1, "`flash_cache` must be set"),
        ("format = 2", 'format = 2\nextends = "value"', 2, "extends 'transition' or 'strict'"),
        ("format = 2", 'format = 2\nextends = "strict"', 7, "has that one's chips"),
        ('source = "A manual"', "", 6, "`source` must say"),
        ('"port" = {}', '"port" = ["operand_a"]', 9, "in format 2"),
        ('"port" = {}', '"port" = {}\n"idle" = {}', 10, "no .* names the latch `idle`"),
        ('"port" = {}', '"port" = { per_memory = true }', 9, "those of a transfer"),
        ('["base"]', '["result"]', 18, "none of these instructions has the tap `result`"),
        ('["registers"]', '["halfword.n"]', 12, "none of these instructions has the tap `first`"),
        ('"port" = {}', '"port" = { chips = [] }', 21, "the chip `mine` has no latch `port`"),
        ('"port" = {}', '"port" = {}\n"or" = {}', 10, "names the latch `or`"),
        ('"port" = {}', '"port" = { lag = true }', 9, "`lag` is no part of a latch"),
        ('["base"]', '["Base"]', 18, "`taps` must be a list out of: pc, named, base"),
        ('["load.w"]', '["load.x"]', 19, "perhaps with .n or .w"),
        ('["load.w"]', "[]", 19, "`instructions` must be a list"),
        ('["mine"]', '["yours"]', 21, "`chips` must be a list out of: mine"),
        ("sure = true", "", 10, "`sure` must be set"),
        ("sure = false", "sure = true", 20, "happens on every chip"),
        ("sure = false", "sure = false\ninstead = true", 9, "only `value` can come instead"),
        ('source = "Page 2"', 'sources = "Page 2"', 22, "`sources` is no part of a feed"),
        ('source = "Page 1"', "", 10, "`source` must say"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_family(tmp_path, old, new, line, message):
    with pytest.raises(SourceError, match=message) as error:
        read(tmp_path, FAMILY.replace(old, new))
    assert error.value.location.line == line


def test_a_model_without_latches(tmp_path):
    model = read(tmp_path, SMALL.partition('"bus"')[0])
    assert (model.latches, model.has_transitions) == ((), True)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("format = 1", "format = 3", 1, "format = 1"),
        ("format = 1", "format = true", 1, "format = 1"),
        ("format = 1", "", 1, "format = 1"),
        ("register_overwrite", "register_overwrites", 2, "`register_overwrites` is no part of a model"),
        ("memory_overwrite = false", "", 1, "`memory_overwrite` must be set"),
        ("false", '"false"', 3, "true or false"),
        ("false", "False", 3, "not TOML"),
        ("[latches]", "[latch]", 4, "`latch` is no part of a model"),
        ('"stored_word"', '"stored"', 5, "a list of taps"),
        ('"stored_word"', '["stored_word"]', 5, "a list of taps"),
        ('["loaded_word", "stored_word"]', "[]", 5, "a list of taps"),
        ('["loaded_word", "stored_word"]', '"result"', 5, "a list of taps"),
        ("[latches]", '[latches]\nbus = ["result"]', 6, "not TOML"),
        ("[latches]", "[latches]" + "".join(f'\nl{n} = ["result"]' for n in range(32)), 4, "at most 32"),
        ('["loaded_word", "stored_word"]', "[" * 20000, 6, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_file(tmp_path, old, new, line, message):
    with pytest.raises(SourceError, match=message) as error:
        read(tmp_path, SMALL.replace(old, new))
    assert error.value.location.line == line


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\x00", b"#" * 70000], ids=["empty", "binary", "large"])
def test_what_is_no_model_file(tmp_path, content):
    with pytest.raises(MaskcError, match=r"chip\.toml"):
        read(tmp_path, content)


def test_a_name_that_is_no_model(tmp_path):
    with pytest.raises(MaskcError, match=r"`value`, `transition`, `strict` or a \.toml file"):
        load_model("transitions")
    with pytest.raises(MaskcError, match=r"absent\.toml"):
        load_model(str(tmp_path / "absent.toml"))
