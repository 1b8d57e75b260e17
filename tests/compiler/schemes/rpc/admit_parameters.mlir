// RUN: admit-parameters(online=frozenset({"block"}))
//
// The block arrives online and is admitted. The key is copied, and one copy goes back into its buffer, which
// is now `inout`.

!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%key: !w, %block: !w):
  %z = "gadget.mul"(%key, %block) : (!w, !w) -> !w
  "circuit.yield"(%z) : (!w) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i32, array<i64>, 1, "out", 1>,
  #circuit.buffer<"key", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"block", i32, array<i64>, 1, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w):
// CHECK-NEXT:   %0, %1 = "gadget.copy"(%a) : (!w) -> (!w, !w)
// CHECK-NEXT:   %2 = "gadget.admit"(%b) : (!w) -> !w
// CHECK-NEXT:   %3 = "gadget.mul"(%0, %2) : (!w, !w) -> !w
// CHECK-NEXT:   "circuit.yield"(%3, %1) : (!w, !w) -> ()
// CHECK-NEXT: }) {sym_name = "f", purpose = "export", interface = [#circuit.buffer<"result", i32, array<i64>, 1, "out", 1>, #circuit.buffer<"key", i32, array<i64>, 1, "inout", 1>, #circuit.buffer<"block", i32, array<i64>, 1, "in", 1>]}
