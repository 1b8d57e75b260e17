"""The concrete reading of the machine: a word is a Python integer."""

from maskc.verify.machine.armv7m.instruction import REGISTER_COUNT, SP, WORD
from maskc.verify.machine.memory import Memory
from maskc.verify.machine.state import Fault, State


class Core(State[int]):
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.registers = [0] * REGISTER_COUNT
        self.pc = self.it_state = self.n = self.z = self.c = self.v = self.ge = 0
        self.lowest_sp = WORD

    def constant(self, value: int) -> int:
        return value

    def xor(self, a: int, b: int) -> int:
        return a ^ b

    def and_(self, a: int, b: int) -> int:
        return a & b

    def or_(self, a: int, b: int) -> int:
        return a | b

    def add(self, a: int, b: int) -> int:
        return (a + b) & WORD

    def mul(self, a: int, b: int) -> int:
        return a * b & WORD

    def mul_high(self, a: int, b: int) -> int:
        return a * b >> 32

    def divide(self, a: int, b: int) -> int:
        return a // b if b else 0

    def lsl(self, a: int, amount: int) -> int:
        return a << amount & WORD

    def lsr(self, a: int, amount: int) -> int:
        return a >> amount

    def asr(self, a: int, amount: int) -> int:
        return ((a ^ 0x80000000) - 0x80000000) >> amount & WORD

    def ror(self, a: int, amount: int) -> int:
        return (a << 32 | a) >> (amount & 31) & WORD

    def below(self, a: int, b: int) -> int:
        return int(a < b)

    def leading_zeros(self, a: int) -> int:
        return 32 - a.bit_length()

    def decide(self, value: int) -> int:
        return value

    def read(self, register: int) -> int:
        return self.registers[register]

    def write(self, register: int, value: int) -> None:
        self.registers[register] = value
        if register == SP and value < self.lowest_sp:
            self.lowest_sp = value

    def load(self, address: int, size: int, alignment: int) -> int:
        if address % alignment:
            raise Fault(f"unaligned read at {address:#010x}")
        return int.from_bytes(self.memory.read(address, size), "little")

    def store(self, address: int, size: int, alignment: int, value: int) -> None:
        if address % alignment:
            raise Fault(f"unaligned write at {address:#010x}")
        self.memory.write(address, value.to_bytes(4, "little")[:size])

    def result(self, value: int) -> None:
        """Latches have no bearing on what a program computes."""
