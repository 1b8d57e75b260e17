"""A model of the Cortex-M4 that works from a linked ELF alone.

image        what the ELF holds: memory and symbols
instruction  the record of one instruction;  decoder  makes them, through capstone
opcodes      its group in the leakage model
state        what a reading of the machine supplies;  semantics  what each instruction does with it
concrete     the reading in plain integers, on `memory`;  calls  calls functions with it
timing       what a run costs in cycles
"""

from maskc.verify.machine.calls import Machine, Run
from maskc.verify.machine.decoder import UnknownInstruction
from maskc.verify.machine.image import Image, Segment, Symbol
from maskc.verify.machine.state import Fault
from maskc.verify.machine.timing import DEFAULT, PESSIMISTIC, Rules

__all__ = [
    "DEFAULT",
    "PESSIMISTIC",
    "Fault",
    "Image",
    "Machine",
    "Rules",
    "Run",
    "Segment",
    "Symbol",
    "UnknownInstruction",
]
