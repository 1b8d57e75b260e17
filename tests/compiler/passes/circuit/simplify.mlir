// RUN: simplify()
//
// x ^ 0 is x, and the two ANDs are then one. Three steps that are linear in one byte become one map.

!s = !circuit.secret<i32>
!s8 = !circuit.secret<i8>

"circuit.func"() ({
^bb0(%x: !s, %y: !s, %byte: !s8):
  %zero = "circuit.constant"() {amount = 0} : () -> i32
  %same = "circuit.xor"(%x, %zero) : (!s, i32) -> !s
  %p = "circuit.and"(%x, %y) : (!s, !s) -> !s
  %q = "circuit.and"(%same, %y) : (!s, !s) -> !s
  %r1 = "circuit.rotl"(%byte) {amount = 1} : (!s8) -> !s8
  %r2 = "circuit.rotl"(%byte) {amount = 2} : (!s8) -> !s8
  %sum = "circuit.xor"(%r1, %r2) : (!s8, !s8) -> !s8
  "circuit.yield"(%p, %q, %sum) : (!s, !s, !s8) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s, %b: !s, %c: !s8):
// CHECK-NEXT:   %0 = "circuit.and"(%a, %b) : (!s, !s) -> !s
// CHECK-NEXT:   %1 = "circuit.linear"(%c) {table = array<i64: 6, 12, 24, 48, 96, 192, 129, 3>} : (!s8) -> !s8
// CHECK-NEXT:   "circuit.yield"(%0, %0, %1) : (!s, !s, !s8) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
