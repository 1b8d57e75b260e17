"""An STM32F405 on unicorn: the core, and models of the registers of its clocks, generator, port and USART.

The models follow the reference manual RM0090. Time passes for the generator when its status is read.
"""

import random
from collections import deque

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

FLASH, RAM, RAM_END = 0x08000000, 0x20000000, 0x2001C000  # SRAM1 alone
RETURN = FLASH + 0xFFFF0
HSEON, HSERDY, HSEBYP, PLLON, PLLRDY = (1 << bit for bit in (16, 17, 18, 24, 25))
DRDY, CECS, SECS, CEIS, SEIS = (1 << bit for bit in (0, 1, 2, 5, 6))
RNGEN = 1 << 2
TRIGGER = 1 << 12
CYCLES_A_READ = 0x01020304  # how far the cycle counter moves between two reads


class Registers:
    """A block whose registers hold what was written."""

    def __init__(self, at_reset=()):
        self.values = dict(at_reset)

    def read(self, offset):
        return self.values.get(offset, 0)

    def write(self, offset, value):
        self.values[offset] = value


class Clocks(Registers):
    CR, PLLCFGR, CFGR, AHB1ENR, AHB2ENR, APB2ENR = 0x00, 0x04, 0x08, 0x30, 0x34, 0x44

    def __init__(self):
        super().__init__({self.CR: 0x83, self.PLLCFGR: 0x24003010})
        self.pll_locks = True
        self.external_hertz = 7_372_800

    def read(self, offset):
        value = super().read(offset)
        if offset == self.CR:
            value &= ~(PLLRDY | HSERDY)
            value |= PLLRDY * bool(value & PLLON and self.pll_locks)
            value |= HSERDY * bool(value & HSEON and value & HSEBYP and self.external_hertz)
        if offset == self.CFGR:
            value = value & ~12 | (value & 3) << 2
        return value

    def write(self, offset, value):
        assert offset != self.PLLCFGR or not self.values[self.CR] & PLLON, "the PLL is set while it runs"
        if offset == self.CR and self.values[offset] & HSEON:  # the bypass can no longer change
            value = value & ~HSEBYP | self.values[offset] & HSEBYP
        super().write(offset, value)

    @property
    def core_hertz(self):
        return {0: 16_000_000, 1: self.external_hertz}[self.read(self.CFGR) & 3]

    @property
    def generator_hertz(self):
        fields = self.values[self.PLLCFGR]
        reference = (self.external_hertz if fields >> 22 & 1 else 16_000_000) / (fields & 63)
        oscillator = reference * (fields >> 6 & 511)
        assert 1e6 <= reference <= 2e6 and 192e6 <= oscillator <= 432e6
        return oscillator / (fields >> 24 & 15) if self.read(self.CR) & PLLRDY else 0


class Generator:
    """`faults` maps the number of a word to what happens in its place. A `lasting` fault comes back."""

    CR, SR, DR = 0, 4, 8

    def __init__(self, clocks, seed):
        self.clocks, self.random = clocks, random.Random(seed)
        self.faults, self.lasting = {}, None
        self.polls_a_word = 2
        self.made = self.restarts = 0
        self.sound = []  # the words that were read and may be used
        self.control = self.status = self.word = self.polls = 0
        self.is_first = self.is_sound = self.fails_at_read = False

    def inject(self, fault, after=0, lasting=False):
        self.faults[self.made + after] = (fault, lasting)

    def read(self, offset):
        if not self.clocks.read(Clocks.AHB2ENR) & 1 << 6:
            return 0
        if offset == self.SR:
            self._tick()
            return self.status
        return self._take() if offset == self.DR else self.control

    def write(self, offset, value):
        if not self.clocks.read(Clocks.AHB2ENR) & 1 << 6:
            return
        if offset == self.SR:
            self.status &= value | ~(CEIS | SEIS)
        elif offset == self.CR:
            if value & ~self.control & RNGEN:
                self.restarts += 1
                self.is_first, self.polls = True, 0
                if not self.status & SEIS:  # the manual's order: clear SEIS, then RNGEN, then set it
                    self.status &= ~SECS
            self.control = value

    def _take(self):
        if not self.status & DRDY:
            return 0
        self.status &= ~DRDY
        if self.fails_at_read:
            self.status |= SECS | SEIS
            self.fails_at_read = False
        if self.is_sound:
            self.sound.append(self.word)
        return self.word

    def _tick(self):
        if not self.control & RNGEN or not self.clocks.generator_hertz or self.status & (DRDY | SECS):
            return
        self.polls += 1
        self.status |= CEIS * bool(self.status & CECS)
        if self.polls < self.polls_a_word:
            return
        fault, lasting = self.faults.pop(self.made, (self.lasting, False))
        self.lasting = fault if lasting else self.lasting
        self.made, self.polls = self.made + 1, 0
        self.status &= ~CECS
        if fault == "clock":
            self.status |= CECS | CEIS
        elif fault != "silence":
            fresh = self.random.getrandbits(32)
            self.word = 0 if fault in ("zero", "withdrawn") else self.word if fault == "repeat" else fresh
            self.is_sound, self.is_first = not fault and not self.is_first, False
            self.fails_at_read = fault in ("late seed", "withdrawn")  # between the poll and the read
            self.status |= DRDY | {"seed": SECS | SEIS, "latched clock": CEIS}.get(fault, 0)


class Port(Registers):
    MODER, PUPDR, BSRR, AFRH = 0x00, 0x0C, 0x18, 0x24

    def __init__(self):
        super().__init__({self.MODER: 0xA8000000, self.PUPDR: 0x64000000})  # the debug pins
        self.is_triggered, self.pulses = False, 0

    def mode(self, pin):
        return self.read(self.MODER) >> 2 * pin & 3

    def write(self, offset, value):
        super().write(offset, value)
        if offset == self.BSRR:
            assert value in (TRIGGER, TRIGGER << 16)
            self.is_triggered = value == TRIGGER and self.mode(12) == 1
            self.pulses += self.is_triggered


class Usart(Registers):
    SR, DR, BRR, CR1 = 0x00, 0x04, 0x08, 0x0C

    def __init__(self, on_idle):
        super().__init__()
        self.received, self.sent = deque(), bytearray()
        self._on_idle, self._idle_polls = on_idle, 0

    def read(self, offset):
        if offset == self.SR:
            self._idle_polls += not self.received
            if self._idle_polls > 10:
                self._idle_polls = 0
                self._on_idle()
            return 0xC0 | 0x20 * bool(self.received)
        return self.received.popleft() if offset == self.DR else super().read(offset)

    def write(self, offset, value):
        super().write(offset, value)
        if offset == self.DR:
            assert self.values[self.CR1] == 0x200C  # on, with eight bits and no parity
            self.sent.append(value)
            self._idle_polls = 0


class Core(Registers):
    """The core's own registers, at 0xe0000000."""

    DWT_CTRL, DWT_CYCCNT, DEMCR = 0x1000, 0x1004, 0xEDFC

    def read(self, offset):
        if offset == self.DWT_CYCCNT and self.read(self.DEMCR) & 1 << 24 and self.read(self.DWT_CTRL) & 1:
            self.values[offset] = (self.values.get(offset, 0xFE000000) + CYCLES_A_READ) % 2**32
        return super().read(offset)


class Chip:
    def __init__(self, elf, seed=0):
        self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self.cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        self.cpu.mem_map(FLASH, 1 << 20, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.cpu.mem_map(RAM, RAM_END - RAM)
        self.cpu.mem_write(RAM, b"\xa5" * (RAM_END - RAM))
        with elf.open("rb") as file:
            image = ELFFile(file)
            for segment in image.iter_segments("PT_LOAD"):
                self.cpu.mem_write(segment["p_paddr"], segment.data())
            symbols = image.get_section_by_name(".symtab").iter_symbols()
            self.symbols = {symbol.name: symbol["st_value"] for symbol in symbols}
        self.clocks, self.port, self.usart = Clocks(), Port(), Usart(self._stop)
        self.generator = Generator(self.clocks, seed)
        self._map(0x40023000, 0x800, self.clocks)
        self._map(0x50060000, 0x800, self.generator)
        self._map(0x40020000, 0, self.port, lambda: self.clocks.read(Clocks.AHB1ENR) & 1)
        self._map(0x40011000, 0, self.usart, lambda: self.clocks.read(Clocks.APB2ENR) & 1 << 4)
        self._map(0xE0000000, 0, Core(), size=0x10000)
        stack, self._resume = self.words(FLASH, 2)
        self.cpu.reg_write(arm_const.UC_ARM_REG_SP, stack)

    def _map(self, page, start, block, is_clocked=lambda: True, size=0x1000):
        def read(_cpu, offset, width, _):
            assert width == 4 and is_clocked()
            return block.read(offset - start)

        def write(_cpu, offset, width, value, _):
            assert width == 4 and is_clocked()
            block.write(offset - start, value)

        self.cpu.mmio_map(page, size, read, None, write, None)

    def _stop(self):
        self._is_idle = True
        self.cpu.emu_stop()

    def words(self, address, count):
        data = self.cpu.mem_read(address, 4 * count)
        return [int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4)]

    def call(self, symbol, *arguments):
        """Calls one function, without the start-up code. It must return."""
        for number, argument in enumerate(arguments):
            self.cpu.reg_write(arm_const.UC_ARM_REG_R0 + number, argument)
        self.cpu.reg_write(arm_const.UC_ARM_REG_LR, RETURN | 1)
        self.cpu.emu_start(self.symbols[symbol], RETURN, count=3_000_000)
        assert self.cpu.reg_read(arm_const.UC_ARM_REG_PC) == RETURN, f"{symbol} hangs"
        return self.cpu.reg_read(arm_const.UC_ARM_REG_R0)

    def exchange(self, request=b""):
        """Runs the firmware until it waits for more than `request`. Gives what it sent."""
        self.usart.received.extend(request)
        self._is_idle = False
        self.cpu.emu_start(self._resume, RETURN, count=200_000_000)
        assert self._is_idle, "the firmware hangs"
        self._resume = self.cpu.reg_read(arm_const.UC_ARM_REG_PC) | 1
        answer, self.usart.sent = bytes(self.usart.sent), bytearray()
        return answer

    @property
    def stack_used(self):
        free = bytes(
            self.cpu.mem_read(self.symbols["maskc_bss_end"], RAM_END - self.symbols["maskc_bss_end"])
        )
        return len(free.lstrip(b"\xa5"))
