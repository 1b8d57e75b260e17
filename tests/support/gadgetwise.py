"""Compiles a small export, and checks its machine code gadget by gadget, with or without an edit."""

from maskc.compiler.gadget_graph import build_graph
from maskc.core.chip.model_file import load_model
from maskc.core.support.run import Run
from maskc.verify.binary import arguments_of, check_binary
from maskc.verify.binary.by_events.by_contract import check_by_contract
from maskc.verify.binary.by_gadgets import check_gadgetwise
from maskc.verify.machine import Image
from support.compiling import translate
from support.thumb import link


class Compiled:
    def __init__(self, folder, source, **options):
        self.folder = folder
        self.translation = translate(folder, source, **{"order": 2, **options})
        self.kernel = self.translation.kernels[0]
        self.graph = self.translation.masked[self.kernel.symbol].graph.flat
        self.scheme = self.translation.masked[self.kernel.symbol].scheme
        self.lines = self.translation.code.split("\n")
        self._settings = self.translation.options.order, load_model(self.translation.options.model)

    def where(self, text):
        """The numbers of the export's lines that hold `text`."""
        start = self.lines.index(f"{self.kernel.symbol}:")
        end = next(n for n, line in enumerate(self.lines) if f".size {self.kernel.symbol}," in line)
        return [number for number in range(start, end) if text in self.lines[number]]

    def image(self, edits=None):
        """`edits` maps the number of a line to its new text."""
        lines = [(edits or {}).get(number, line) for number, line in enumerate(self.lines)]
        (self.folder / "edited.S").write_text("\n".join(lines))
        return Image.load(link(self.folder / "edited.S", self.folder / "edited.elf"))

    def check(self, edits=None, hint=None, kernel=None, **limits):
        kernel = kernel or self.kernel
        hint = hint or self.translation.masked[kernel.symbol].graph.flat
        return check_gadgetwise(self.image(edits), kernel, hint, self.scheme.rule, *self._settings, **limits)

    def peeled_graph(self, kernel=None):
        return build_graph(self.translation.peeled[(kernel or self.kernel).symbol], self.scheme)

    def by_contracts(self, edits=None, contracts=None, hint=None, kernel=None):
        """Gadget by gadget, with each routine and loop proved once."""
        kernel = kernel or self.kernel
        return self.check(
            edits, hint or self.peeled_graph(kernel), kernel, contracts=contracts or kernel.contracts
        )

    def events_by_contracts(self, edits=None, contracts=None):
        subject = self.kernel, self.graph.sharing, contracts or self.kernel.contracts, self._settings[1]
        return check_by_contract(self.image(edits), *subject, least_saving=0)

    def enumerate(self, edits=None):
        """The verdict of the checker that tries every set of probes, and knows no graph."""
        arguments = arguments_of(self.kernel, self.graph.sharing)
        return check_binary(
            self.image(edits), self.kernel.symbol, arguments, *self._settings, run=Run(jobs=1)
        )
