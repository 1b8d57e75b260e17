// RUN: group-lanes(lanes=2)
//
// Four secrets become two codewords, and two products one. The second operands are crossed, so a mix first
// swaps their lanes. Its terms are: target lane, operand, lane, and the columns of the identity.

!e = !gadget.shared<!circuit.gf<8, 283>, 1>
!e2 = !gadget.shared<!circuit.gf<8, 283>, 2>

"circuit.func"() ({
^bb0(%x0: !e, %x1: !e, %y0: !e, %y1: !e):
  %z0 = "gadget.mul"(%x0, %y1) : (!e, !e) -> !e
  %z1 = "gadget.mul"(%x1, %y0) : (!e, !e) -> !e
  "circuit.yield"(%z0, %z1) : (!e, !e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e2, %b: !e2):
// CHECK-NEXT:   %0 = "gadget.mix"(%b) {terms = [array<i64: 0, 0, 1, 1, 2, 4, 8, 16, 32, 64, 128>, array<i64: 1, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128>]} : (!e2) -> !e2
// CHECK-NEXT:   %1 = "gadget.mul"(%a, %0) : (!e2, !e2) -> !e2
// CHECK-NEXT:   "circuit.yield"(%1) : (!e2) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
