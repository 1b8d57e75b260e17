// RUN: split-wide-values()
//
// A share in GF(2^64) becomes two words. The sum is spelt out word by word, and the product becomes the call
// of a leaf.

!s0 = !share.of<i32, 1>
!wide = !share.of<!circuit.gf<64, 18446744073709551643>, 1>

"circuit.func"() ({
^bb0(%x: !wide, %y: !wide):
  %sum = "share.xor"(%x, %y) : (!wide, !wide) -> !wide
  %z = "share.mul"(%sum, %y) : (!wide, !wide) -> !wide
  "circuit.yield"(%z) : (!wide) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s0, %b: !s0, %c: !s0, %d: !s0):
// CHECK-NEXT:   %0 = "share.xor"(%a, %c) : (!s0, !s0) -> !s0
// CHECK-NEXT:   %1 = "share.xor"(%b, %d) : (!s0, !s0) -> !s0
// CHECK-NEXT:   %2, %3 = "wide.leaf"(%0, %1, %c, %d) : (!s0, !s0, !s0, !s0) -> (!s0, !s0)
// CHECK-NEXT:   "circuit.yield"(%2, %3) : (!s0, !s0) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
