// RUN: check-codewords(scheme=scheme("code:check=1", 1), syndromes=1)
//
// The sum carries a fault along, so only what the multiplication reads is checked. One guard reads both
// syndromes.

!gf = !circuit.gf<8, 283>
!e = !gadget.shared<!circuit.gf<8, 283>, 1>

"circuit.func"() ({
^bb0(%x: !e, %y: !e):
  %sum = "gadget.affine"(%x, %y) {map = "xor"} : (!e, !e) -> !e
  %z = "gadget.mul"(%sum, %y) : (!e, !e) -> !e
  "circuit.yield"(%z) : (!e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e, %b: !e):
// CHECK-NEXT:   %0 = "gadget.affine"(%a, %b) {map = "xor"} : (!e, !e) -> !e
// CHECK-NEXT:   %1 = "gadget.check"(%0) : (!e) -> !gf
// CHECK-NEXT:   %2 = "circuit.convert"(%1) : (!gf) -> i8
// CHECK-NEXT:   %3 = "gadget.check"(%b) : (!e) -> !gf
// CHECK-NEXT:   %4 = "circuit.convert"(%3) : (!gf) -> i8
// CHECK-NEXT:   %5 = "circuit.or"(%2, %4) : (i8, i8) -> i8
// CHECK-NEXT:   %6 = "gadget.mul"(%0, %b) : (!e, !e) -> !e
// CHECK-NEXT:   "gadget.guard"(%5) : (i8) -> ()
// CHECK-NEXT:   "circuit.yield"(%6) : (!e) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
