// RUN: expand-gadgets(scheme=scheme("isw", 1))
//
// One multiplication on two shares. The random is added to the first cross product before the second one is.
// !mixed is of no single share index.

!w = !gadget.shared<i32, 1>
!s0 = !share.of<i32, 1>
!s1 = !share.of<i32, 2>
!mixed = !share.of<i32, 0>

"circuit.func"() ({
^bb0(%x: !w, %y: !w):
  %z = "gadget.mul"(%x, %y) : (!w, !w) -> !w
  "circuit.yield"(%z) : (!w) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i32, array<i64>, 1, "out", 1>,
  #circuit.buffer<"x", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"y", i32, array<i64>, 1, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s0, %b: !s1, %c: !s0, %d: !s1):
// CHECK-NEXT:   "share.start"() {gadget = "isw.mul", length = 11} : () -> ()
// CHECK-NEXT:   %0 = "share.and"(%a, %c) : (!s0, !s0) -> !s0
// CHECK-NEXT:   %1 = "share.and"(%b, %d) : (!s1, !s1) -> !s1
// CHECK-NEXT:   %2 = "share.random"() {cell = 3} : () -> !s0
// CHECK-NEXT:   %3 = "share.xor"(%0, %2) : (!s0, !s0) -> !s0
// CHECK-NEXT:   %4 = "share.and"(%a, %d) : (!s0, !s1) -> !mixed
// CHECK-NEXT:   %5 = "share.xor"(%2, %4) : (!s0, !mixed) -> !mixed
// CHECK-NEXT:   %6 = "share.and"(%b, %c) : (!s1, !s0) -> !mixed
// CHECK-NEXT:   %7 = "share.xor"(%5, %6) : (!mixed, !mixed) -> !s1
// CHECK-NEXT:   %8 = "share.xor"(%1, %7) : (!s1, !s1) -> !s1
// CHECK-NEXT:   "share.group"(%a, %d, %2, %4, %5) : (!s0, !s1, !s0, !mixed, !mixed) -> ()
// CHECK-NEXT:   "share.group"(%b, %c, %5, %6, %7) : (!s1, !s0, !mixed, !mixed, !s1) -> ()
// CHECK-NEXT:   "circuit.yield"(%3, %8) : (!s0, !s1) -> ()
// CHECK-NEXT: }) {sym_name = "f"
