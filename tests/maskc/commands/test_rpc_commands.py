"""The commands under `rpc`."""

import pytest

from support import toy
from support.compiling import needs_arm


@pytest.mark.parametrize(
    ("name", "base"), [("mul", "rpc.mul"), ("xor", "rpc.add"), ("refresh", "rpc.lin_convert")]
)
def test_the_base_gadgets_can_be_exported_and_checked(cli, name, base):
    assert cli("gadget", name, "--scheme", "rpc:level=2", "-o", "g.sage", "--json").json["gadget"] == base
    assert cli("verify", "g.sage", "--property", "sni", "--order", 1).status == 0


@needs_arm
def test_bench_gives_both_phases(cli):
    figures = cli("bench", "toy.mask", "--fn", "cipher", "--scheme", "rpc", "--effort", 0, "--json").json
    assert figures["online_cycles"] + figures["precompute_cycles"] == figures["cycles"]
    assert figures["online_cycles"] < figures["precompute_cycles"] / 4
    assert figures["context_bytes"] > 8 and figures["refresh_cycles"] == 0


def test_run_drives_both_phases(cli):
    arguments = f"key={toy.KEY.hex()}", f"block={toy.BLOCK.hex()}"
    outcome = cli(
        "run", "toy.mask", "--fn", "cipher", "--scheme", "rpc:online=key", "--target", "c", *arguments
    )
    assert outcome.out.strip() == toy.cipher(toy.KEY, toy.BLOCK).hex()
