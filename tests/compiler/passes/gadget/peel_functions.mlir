// RUN: peel-functions(scheme=scheme("isw", 9), budget=100)
//
// Two sharings of ten shares do not fit the registers. The NOT before the multiplication and the rotation
// after it move to both callers.

!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%x: !w, %y: !w):
  %n = "gadget.affine"(%x) {map = "not"} : (!w) -> !w
  %p = "gadget.mul"(%n, %y) : (!w, !w) -> !w
  %r = "gadget.affine"(%p) {map = "rotl", amount = 3} : (!w) -> !w
  "circuit.yield"(%r) : (!w) -> ()
}) {sym_name = "g"} : () -> ()
"circuit.func"() ({
^bb0(%x: !w, %y: !w, %z: !w):
  %p = "circuit.call"(%x, %y) {callee = @g} : (!w, !w) -> !w
  %q = "circuit.call"(%p, %z) {callee = @g} : (!w, !w) -> !w
  "circuit.yield"(%q) : (!w) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w):
// CHECK-NEXT:   %0 = "gadget.mul"(%a, %b) : (!w, !w) -> !w
// CHECK-NEXT:   "circuit.yield"(%0) : (!w) -> ()
// CHECK-NEXT: }) {sym_name = "g"}
// CHECK-NEXT: "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w, %c: !w):
// CHECK-NEXT:   %0 = "gadget.affine"(%a) {map = "not"} : (!w) -> !w
// CHECK-NEXT:   %1 = "circuit.call"(%0, %b) {callee = @g} : (!w, !w) -> !w
// CHECK-NEXT:   %2 = "gadget.affine"(%1) {map = "rotl", amount = 3} : (!w) -> !w
// CHECK-NEXT:   %3 = "gadget.affine"(%2) {map = "not"} : (!w) -> !w
// CHECK-NEXT:   %4 = "circuit.call"(%3, %c) {callee = @g} : (!w, !w) -> !w
// CHECK-NEXT:   %5 = "gadget.affine"(%4) {map = "rotl", amount = 3} : (!w) -> !w
// CHECK-NEXT:   "circuit.yield"(%5) : (!w) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
