// RUN: satisfy-rule(scheme=scheme("isw", 1))
//
// The tight rule rejects the square, whose operands are one sharing. It accepts the other product as it is.

!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%x: !w, %y: !w):
  %p = "gadget.mul"(%x, %x) : (!w, !w) -> !w
  %q = "gadget.mul"(%p, %y) : (!w, !w) -> !w
  "circuit.yield"(%q) : (!w) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i32, array<i64>, 1, "out", 1>,
  #circuit.buffer<"x", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"y", i32, array<i64>, 1, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w):
// CHECK-NEXT:   %0 = "gadget.refresh"(%a) {reason = "{{.*}}"} : (!w) -> !w
// CHECK-NEXT:   %1 = "gadget.mul"(%a, %0) : (!w, !w) -> !w
// CHECK-NEXT:   %2 = "gadget.mul"(%1, %b) : (!w, !w) -> !w
// CHECK-NEXT:   "circuit.yield"(%2) : (!w) -> ()
