// RUN: compute-twice(scheme=scheme("code:check=1", 1))
//
// The public argument gets a twin. After the first guard the sum is made again from that, and the product from
// the new sum. The two products are compared, and last the codewords that went into them are tested.

!gf = !circuit.gf<2, 7>
!e = !gadget.shared<!circuit.gf<2, 7>, 1>

"circuit.func"() ({
^bb0(%x: !e, %y: !e, %p: !gf):
  %sum = "gadget.affine"(%x, %p) {map = "xor"} : (!e, !gf) -> !e
  %z = "gadget.mul"(%sum, %y) : (!e, !e) -> !e
  "circuit.yield"(%z) : (!e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e, %b: !e, %c: !gf, %d: !gf):
// CHECK-NEXT:   %0 = "gadget.affine"(%a, %c) {map = "xor"} : (!e, !gf) -> !e
// CHECK-NEXT:   %1 = "gadget.mul"(%0, %b) : (!e, !e) -> !e
// CHECK-NEXT:   %2 = "circuit.constant"() {amount = 0} : () -> i32
// CHECK-NEXT:   "gadget.guard"(%2) : (i32) -> ()
// CHECK-NEXT:   %3 = "gadget.affine"(%a, %d) {map = "xor"} : (!e, !gf) -> !e
// CHECK-NEXT:   %4 = "gadget.mul"(%3, %b) : (!e, !e) -> !e
// CHECK-NEXT:   %5 = "gadget.check"(%4, %1) {terms = [array<i64: 0, 0, 0, 1, 2>, array<i64: 0, 1, 0, 1, 2>]} : (!e, !e) -> !gf
// CHECK-NEXT:   %6 = "circuit.convert"(%5) : (!gf) -> i32
// CHECK-NEXT:   %7 = "gadget.check"(%a) {terms = []} : (!e) -> !gf
// CHECK-NEXT:   %8 = "circuit.convert"(%7) : (!gf) -> i32
// CHECK-NEXT:   %9 = "circuit.or"(%6, %8) : (i32, i32) -> i32
// CHECK-NEXT:   %10 = "gadget.check"(%b) {terms = []} : (!e) -> !gf
// CHECK-NEXT:   %11 = "circuit.convert"(%10) : (!gf) -> i32
// CHECK-NEXT:   %12 = "circuit.or"(%9, %11) : (i32, i32) -> i32
// CHECK-NEXT:   "gadget.guard"(%12) : (i32) -> ()
// CHECK-NEXT:   "circuit.yield"(%1) : (!e) -> ()
// CHECK-NEXT: }) {sym_name = "f"} : () -> ()
