// RUN: avoid-zero-bases()
//
// In GF(16), the AND of the four bits of ~x is D, which is 1 just for x = 0. The power is then taken of x +
// D, which is never 0, and D is added again.

!w = !gadget.shared<i32, 1>
!n = !gadget.shared<!circuit.gf<4, 19>, 1>

"circuit.func"() ({
^bb0(%x: !n):
  %y = "gadget.pow"(%x) {amount = 14} : (!n) -> !n
  "circuit.yield"(%y) : (!n) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !n):
// CHECK-NEXT:   %0 = "gadget.affine"(%a) {map = "convert"} : (!n) -> !w
// CHECK-NEXT:   %1 = "gadget.affine"(%0) {map = "not"} : (!w) -> !w
// CHECK-NEXT:   %2 = "gadget.affine"(%1) {amount = 2, map = "shr"} : (!w) -> !w
// CHECK-NEXT:   %3 = "gadget.mul"(%1, %2) : (!w, !w) -> !w
// CHECK-NEXT:   %4 = "gadget.affine"(%3) {amount = 1, map = "shr"} : (!w) -> !w
// CHECK-NEXT:   %5 = "gadget.mul"(%3, %4) : (!w, !w) -> !w
// CHECK-NEXT:   %6 = "circuit.constant"() {amount = 1} : () -> i32
// CHECK-NEXT:   %7 = "gadget.affine"(%5, %6) {map = "and"} : (!w, i32) -> !w
// CHECK-NEXT:   %8 = "gadget.affine"(%7) {map = "convert"} : (!w) -> !n
// CHECK-NEXT:   %9 = "gadget.affine"(%a, %8) {map = "xor"} : (!n, !n) -> !n
// CHECK-NEXT:   %10 = "gadget.pow"(%9) {amount = 14, nonzero} : (!n) -> !n
// CHECK-NEXT:   %11 = "gadget.affine"(%10, %8) {map = "xor"} : (!n, !n) -> !n
// CHECK-NEXT:   "circuit.yield"(%11) : (!n) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
