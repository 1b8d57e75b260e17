// RUN: regroup-bits()
//
// Two bytes are cut from a word, moved up by 8 bits and joined again. That is one mask and one rotation.

!s = !circuit.secret<i32>

"circuit.func"() ({
^bb0(%x: !s):
  %m0 = "circuit.constant"() {amount = 0xff} : () -> i32
  %m1 = "circuit.constant"() {amount = 0xff00} : () -> i32
  %low = "circuit.and"(%x, %m0) : (!s, i32) -> !s
  %high = "circuit.and"(%x, %m1) : (!s, i32) -> !s
  %low8 = "circuit.shl"(%low) {amount = 8} : (!s) -> !s
  %high8 = "circuit.shl"(%high) {amount = 8} : (!s) -> !s
  %y = "circuit.xor"(%low8, %high8) : (!s, !s) -> !s
  "circuit.yield"(%y) : (!s) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s):
// CHECK-NEXT:   %0 = "circuit.constant"() {amount = 65535} : () -> i32
// CHECK-NEXT:   %1 = "circuit.and"(%a, %0) : (!s, i32) -> !s
// CHECK-NEXT:   %2 = "circuit.rotl"(%1) {amount = 8} : (!s) -> !s
// CHECK-NEXT:   "circuit.yield"(%2) : (!s) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
