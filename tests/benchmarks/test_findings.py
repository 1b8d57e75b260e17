"""docs/results/findings.md shows what was recorded."""

import maskc
from benchmarks import findings
from benchmarks.findings import counter


def test_the_page_shows_the_record():
    assert findings.filled_page() == findings.PAGE.read_text(encoding="utf-8")
    assert all(findings.plot_path(name).is_file() for name in findings.names())


def test_one_mask_from_a_counter_is_uniform_and_sixteen_are_found():
    none, isw = maskc.mutual_information(["none", "isw"], noise=[0.1, 2], jobs=1).curves
    alone = counter.information(2, masks=1)
    assert abs(alone.bits - isw.points[1].bits) < 4 * alone.error < alone.bits / 10
    assert isw.points[0].bits * 1.5 < counter.information(0.1, masks=16).bits < none.points[0].bits
