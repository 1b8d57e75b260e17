// RUN: widen-byte-products()
//
// The product of bytes moves to half words, and that of half words stays.

!b = !gadget.shared<i8, 1>
!h = !gadget.shared<i16, 1>

"circuit.func"() ({
^bb0(%x: !b, %y: !b, %u: !h, %v: !h):
  %z = "gadget.mul"(%x, %y) : (!b, !b) -> !b
  %w = "gadget.mul"(%u, %v) : (!h, !h) -> !h
  "circuit.yield"(%z, %w) : (!b, !h) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !b, %b: !b, %c: !h, %d: !h):
// CHECK-NEXT:   %0 = "gadget.affine"(%a) {map = "convert"} : (!b) -> !h
// CHECK-NEXT:   %1 = "gadget.affine"(%b) {map = "convert"} : (!b) -> !h
// CHECK-NEXT:   %2 = "gadget.mul"(%0, %1) : (!h, !h) -> !h
// CHECK-NEXT:   %3 = "gadget.affine"(%2) {map = "convert"} : (!h) -> !b
// CHECK-NEXT:   %4 = "gadget.mul"(%c, %d) : (!h, !h) -> !h
// CHECK-NEXT:   "circuit.yield"(%3, %4) : (!b, !h) -> ()
// CHECK-NEXT: }) {sym_name = "f"} : () -> ()
