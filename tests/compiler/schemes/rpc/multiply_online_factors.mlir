// RUN: multiply-online-factors()
//
// The AND with a public parameter becomes a multiplication. That with a constant can be precomputed, and is
// left.

!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%x: !w, %p: i32):
  %c = "circuit.constant"() {amount = 15} : () -> i32
  %y = "gadget.affine"(%x, %c) {map = "and"} : (!w, i32) -> !w
  %z = "gadget.affine"(%y, %p) {map = "and"} : (!w, i32) -> !w
  "circuit.yield"(%z) : (!w) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i32, array<i64>, 1, "out", 1>,
  #circuit.buffer<"x", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"p", i32, array<i64>, 0, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: i32):
// CHECK-NEXT:   %0 = "circuit.constant"() {amount = 15} : () -> i32
// CHECK-NEXT:   %1 = "gadget.affine"(%a, %0) {map = "and"} : (!w, i32) -> !w
// CHECK-NEXT:   %2 = "gadget.affine"(%b) {map = "convert"} : (i32) -> !w
// CHECK-NEXT:   %3 = "gadget.mul"(%1, %2) : (!w, !w) -> !w
// CHECK-NEXT:   "circuit.yield"(%3) : (!w) -> ()
// CHECK-NEXT: }) {sym_name = "f"
