"""Holds the written code of a control program against its model."""

import random
from collections import Counter

from maskc.core.control import Home, Store
from maskc.core.control_layout import PRIVILEGE, REFRESH_EVERY
from support.control_machines import MEMORY_BYTES
from support.control_model import Model, Trace


def _passed(routine, linkage, rng, start, memory):
    """Lays random arguments into `memory`, a copy of the machine's, with some bytes between them."""
    views, words, end = {}, [], MEMORY_BYTES // 2
    for store in (*routine.outputs, *routine.inputs):
        if store.home is Home.VALUE:
            words.append(rng.choice((0, 3, rng.getrandbits(31))))
            views[store] = words[-1].to_bytes(4, "little")
            continue
        count = store.count or (
            rng.choice((0, 1, 2, 2, 2, 3, 3)) if store.row else rng.choice((0, 15, *range(16, 40)))
        )
        size = count * (linkage.sharing_bytes[store.row] if store.row else 1)
        offset = end + 8 - end % 4 + (0 if store.row else rng.randrange(4))
        views[store], end = memoryview(memory)[offset : offset + size], offset + size
        words += [start + offset, *[count] * (store.count is None)]
    return views, words


def compare(machine, program, linkage, seed, calls):
    """Calls entries in a random order, as a wrapper would. Gives how often each status came."""
    rng, statuses = random.Random(seed), Counter()
    (context,) = program.contexts
    model, layout, start = Model(context, linkage), machine.code.contexts[context], machine.memory
    at = start + 16
    machine.write(start, b"\x77" * (MEMORY_BYTES // 2))
    machine.write(at, bytes(layout.size))
    for _ in range(calls):
        export = "set_key" if rng.random() < 0.2 else rng.choice(list(program.entries))
        routine = program.entries[export].routine
        model.refresh_every = rng.choice((0, 0, 1, 2))
        machine.write(at + REFRESH_EVERY, model.refresh_every.to_bytes(4, "little"))
        memory = bytearray(machine.read(start, MEMORY_BYTES // 2) + rng.randbytes(MEMORY_BYTES // 2))
        machine.write(start, memory)
        views, words = _passed(routine, linkage, rng, start, memory)
        failure = rng.randrange(8) if rng.random() < 0.3 else -1, rng.choice((1, 3, PRIVILEGE))
        expected, trace = Trace(*failure), Trace(*failure)
        status = model.call(routine, views, expected)
        assert machine.call(export, at, words, trace) == status
        assert trace.calls == expected.calls
        statuses[status] += 1
        if status:  # a kernel may have written some of its outputs
            for store in routine.outputs:
                address = words[[*_firsts(routine)].index(store)]
                views[store][:] = machine.read(address, len(views[store]))
            model.forget(Home.KEY)
            machine.write(at, bytes(layout.size))
            if rng.random() < 0.9:
                model.call(program.entries["set_key"].routine, {}, Trace())
                machine.call("set_key", at, [], Trace())
        memory[16 : 16 + layout.size] = machine.read(at, layout.size)
        assert machine.read(start, MEMORY_BYTES) == memory
        for member in context.members:
            if isinstance(member, Store):
                offset, size = layout.stores[member]
                assert machine.read(at + offset, size) == model.kept[member]
    return statuses


def _firsts(routine):
    return (store for store in routine.outputs for _ in range(1 + (store.count is None)))
