// RUN: mark-related(products=[op("p")])
//
// Only the product that is named gets the gadget for related operands.

!e = !gadget.shared<!circuit.gf<8, 283>, 1>

"circuit.func"() ({
^bb0(%x: !e, %y: !e):
  %square = "gadget.affine"(%x) {map = "pow", amount = 2} : (!e) -> !e
  %p = "gadget.mul"(%x, %square) : (!e, !e) -> !e
  %q = "gadget.mul"(%p, %y) : (!e, !e) -> !e
  "circuit.yield"(%q) : (!e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e, %b: !e):
// CHECK-NEXT:   %0 = "gadget.affine"(%a) {map = "pow", amount = 2} : (!e) -> !e
// CHECK-NEXT:   %1 = "gadget.mul"(%a, %0) {related} : (!e, !e) -> !e
// CHECK-NEXT:   %2 = "gadget.mul"(%1, %b) : (!e, !e) -> !e
// CHECK-NEXT:   "circuit.yield"(%2) : (!e) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
