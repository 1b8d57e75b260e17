// RUN: fold-words()
//
// Only the low half of the product reaches the result, so it is taken on half words.

!w = !gadget.shared<i32, 1>
!h = !gadget.shared<i16, 1>

"circuit.func"() ({
^bb0(%x: !w, %y: !w):
  %p = "gadget.mul"(%x, %y) : (!w, !w) -> !w
  %z = "gadget.affine"(%p) {map = "convert"} : (!w) -> !h
  "circuit.yield"(%z) : (!h) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i16, array<i64>, 1, "out", 1>,
  #circuit.buffer<"x", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"y", i32, array<i64>, 1, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w):
// CHECK-NEXT:   %0 = "gadget.affine"(%a) {map = "convert"} : (!w) -> !h
// CHECK-NEXT:   %1 = "gadget.affine"(%b) {map = "convert"} : (!w) -> !h
// CHECK-NEXT:   %2 = "gadget.mul"(%0, %1) : (!h, !h) -> !h
// CHECK-NEXT:   %3 = "gadget.affine"(%2) {map = "convert"} : (!h) -> !w
// CHECK-NEXT:   %4 = "gadget.affine"(%3) {map = "convert"} : (!w) -> !h
// CHECK-NEXT:   "circuit.yield"(%4) : (!h) -> ()
// CHECK-NEXT: }) {sym_name = "f"
