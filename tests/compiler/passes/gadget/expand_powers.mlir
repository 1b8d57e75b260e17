// RUN: expand-powers()
//
// x^7 takes two multiplications. The squarings between them are affine.

!e = !gadget.shared<!circuit.gf<8, 283>, 1>

"circuit.func"() ({
^bb0(%x: !e):
  %y = "gadget.pow"(%x) {amount = 7} : (!e) -> !e
  "circuit.yield"(%y) : (!e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e):
// CHECK-NEXT:   %0 = "gadget.affine"(%a) {amount = 2, map = "pow"} : (!e) -> !e
// CHECK-NEXT:   %1 = "gadget.mul"(%a, %0) : (!e, !e) -> !e
// CHECK-NEXT:   %2 = "gadget.affine"(%1) {amount = 2, map = "pow"} : (!e) -> !e
// CHECK-NEXT:   %3 = "gadget.mul"(%a, %2) : (!e, !e) -> !e
// CHECK-NEXT:   "circuit.yield"(%3) : (!e) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
