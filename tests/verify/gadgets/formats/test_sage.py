import re

import pytest

from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import GF2, U32
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError, SourceError
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_function, read_sage, write_sage
from maskc.verify.gadgets.formats import sage_reader
from support import gadget_zoo as zoo
from support.gadget_zoo import GF4, Builder

HEAD = "#SHARES 2\n#IN a\n#RANDOMS r\n#OUT c\n"
CLEAN = HEAD + "c0 = a0 + r\nc1 = a1 * r\n"


@pytest.fixture
def read(tmp_path):
    def read(text, field=GF2):
        (tmp_path / "g.sage").write_bytes(text.encode())
        return read_sage(tmp_path / "g.sage", field)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \t\n\n").replace(" = ", "\t=  "),
        CLEAN.rstrip().replace(" + ", "^").replace(" * ", "&").replace(" = ", "="),
        "#order 7\n#shares 2\n#Output c\n#randoms r\n#input a\n#CAR 2\nc0 = a0 + r\nc1 = a1 * r\n",
        "#inputs below\n# in short\n" + CLEAN.replace("\n", " # a + b\n"),
        HEAD + "c0 = a0 + -1 r\nc1 = 1 a1 * r #correction\n",
    ],
)
def test_untidy_files_mean_the_same(read, text):
    assert write_sage(read(text)) == write_sage(read(CLEAN))


def test_a_name_means_its_latest_assignment_and_has_no_role(read):
    netlist = read(HEAD + "c1 = a1\nr10 = a0 + r\nc0 = r10\nr = c1 + r\nc1 = r\nd0 = c0\n")
    assert [wire.operands for wire in netlist.wires[3:]] == [(1,), (0, 2), (4,), (3, 2), (6,), (5,)]
    assert [netlist.wires[wire].line for wire in netlist.outputs[0].wires] == [7, 9]
    assert netlist.random_count == 1


def test_any_number_of_inputs_and_shares_and_no_randoms(read):
    body = "".join(f"out{i} = key{i} + z{i}\n" for i in range(12))
    netlist = read("#SHARES 12\n#IN key y z\n#OUT out\n" + body)
    assert [netlist.wires[port.wires[10]].name for port in netlist.inputs] == ["key10", "y10", "z10"]
    assert check(netlist, Property.PINI, 11).verdict is Verdict.SECURE


def test_complements_and_constants(read):
    gadget = read(HEAD + "t = ~a0 * 1\nc0 = t + 0\nc1 = a1 + 1\n")
    assert check_function(gadget, zoo.build(zoo.refresh, 1)).verdict is Verdict.SECURE
    with pytest.raises(SourceError, match="no one meaning"):
        read(HEAD + "c0 = ~a0\nc1 = a1\n", GF4)


def test_a_register_stops_glitches(read):
    def verdict(first, glitch):
        return check(read(f"{HEAD}t = {first}\nc0 = t + a1\nc1 = r\n"), Property.NI, 1, glitch=glitch).verdict

    assert verdict("a0 + r", glitch=False) is Verdict.SECURE
    assert verdict("a0 + r", glitch=True) is Verdict.INSECURE
    assert verdict("![ a0 + r ]", glitch=True) is Verdict.SECURE


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        (HEAD + "c0 = a0 + r + a1", "5:13", "one operator a line"),
        (HEAD + "c0 = a0 + r a1", "5:13", "expected the line end"),
        (HEAD + "c0 = a0 - r", "5:9", "expected one of"),
        (HEAD + "c0 = (a0 + r)", "5:6", "expected a name"),
        (HEAD + "c0 = a0 +", "5:10", "found the line end"),
        (HEAD + "c0 = ![ a0", "5:11", "expected `]`"),
        (HEAD + "c0 = a0 + 2 r", "5:11", "coefficient"),
        (HEAD + "c0 = a0 + 3", "5:11", "only constants"),
        (HEAD + "c0 = a2", "5:6", "a2 is not an input share"),
        (HEAD + "c0 = A0", "5:6", "A0 is not an input share"),
        (HEAD + "Found by a search.", "5:1", "expected a statement"),
        (HEAD + "c0 = a0", "4:6", "c1 is never assigned"),
        (HEAD.replace("OUT c", "OUT a"), "4:6", "a0 is never assigned"),
        (CLEAN.replace("OUT c", "OUT c c"), "4:8", "declared twice"),
        (CLEAN.replace("RANDOMS r", "RANDOMS r a1"), "3:12", "declared twice"),
        (CLEAN.replace("RANDOMS r", "RANDOMS r, s"), "3:11", "separated by blanks"),
        (CLEAN + "#in the end", "7:1", "a second #IN"),
        ("#CAR 3329\n" + CLEAN, "1:1", "only characteristic 2"),
        ("#characteristic3\n" + CLEAN, "1:1", "only characteristic 2"),
        ("#CARACTERISTIC 3\n" + CLEAN, "1:1", "unknown header"),
        ("#DUPLICATIONS 3\n" + CLEAN, "1:1", "fault analysis"),
        (CLEAN.replace("SHARES 2", "SHARES 100"), "1:9", "from 1 to 99"),
        (CLEAN.replace("SHARES 2", "SHARES " + "9" * 5000), "1:1", "one whole number"),
        (CLEAN.replace("#IN a", "#IN"), "2:1", "no value"),
        ("", "1:1", "no #SHARES"),
    ],
    ids=lambda value: value[-20:],
)
def test_refusals_name_the_place(read, text, place, message):
    with pytest.raises(SourceError, match=rf"g\.sage:{place}: error: .*{re.escape(message)}"):
        read(text)


def test_size_limits(read):
    with pytest.raises(SourceError, match="limit of 20,000 wires"):
        read(CLEAN + "t = r\n" * sage_reader.MOST_WIRES)
    with pytest.raises(MaskcError, match="larger than the limit"):
        read(CLEAN + " " * sage_reader.MOST_BYTES)


@pytest.mark.parametrize("body", [zoo.isw, zoo.refresh, zoo.refreshed_isw, zoo.sharewise_sum])
def test_a_written_gadget_reads_back_the_same(read, body):
    def shape(netlist):
        return [(wire.operation, len(wire.operands)) for wire in netlist.wires if wire.operation]

    original, text = zoo.build(body, 3), write_sage(zoo.build(body, 3, U32))
    assert shape(read(text)) == shape(original)
    assert write_sage(read(text)) == text
    assert check(read(text), Property.PINI, 2).verdict is check(original, Property.PINI, 2).verdict


def test_the_written_form():
    g = Builder()
    a = g.input(2)
    total = g.op(Kind.XOR, g.mul(*a), a[0], registered=True)
    assert write_sage(g.finish([total, a[1]], [total, total])) == (
        "#SHARES 2\n#IN a\n#RANDOMS r0\n#OUT c d\n\n"
        "t0 = a0 * a1\nc0 = ![ t0 + a0 ]\nc1 = a1\nd0 = c0\nd1 = c0\n"
    )


@pytest.mark.parametrize(
    ("netlist", "feature"),
    [
        (zoo.build(zoo.pini1, 2), "operation `constant`"),
        (zoo.build(zoo.pini1, 2, U32), "operation `not`"),
        (zoo.build(zoo.cube, 2), "a product of products"),
        (zoo.build(zoo.triple_product, 2), "one or two inputs"),
        (zoo.build(zoo.sharewise_sum, 33), "more than 32 shares"),
    ],
)
def test_what_ironmask_cannot_read_is_not_written(netlist, feature):
    with pytest.raises(MaskcError, match=feature):
        write_sage(netlist)
