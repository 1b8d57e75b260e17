// RUN: lower-to-gadgets()
//
// AND with a public word is affine, and with a secret one a multiplication. The public NOT is left alone. The
// result is declared public, so it is refreshed and decoded.

!s = !circuit.secret<i32>
!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%x: !s, %y: !s, %m: i32):
  %n = "circuit.not"(%m) : (i32) -> i32
  %p = "circuit.and"(%x, %n) : (!s, i32) -> !s
  %q = "circuit.and"(%p, %y) : (!s, !s) -> !s
  "circuit.yield"(%q) : (!s) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i32, array<i64>, 0, "out", 1>,
  #circuit.buffer<"x", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"y", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"m", i32, array<i64>, 0, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w, %c: i32):
// CHECK-NEXT:   %0 = "circuit.not"(%c) : (i32) -> i32
// CHECK-NEXT:   %1 = "gadget.affine"(%a, %0) {map = "and"} : (!w, i32) -> !w
// CHECK-NEXT:   %2 = "gadget.mul"(%1, %b) : (!w, !w) -> !w
// CHECK-NEXT:   %3 = "gadget.refresh"(%2) {reason = "the value is unmasked here, which lays its shares open"} : (!w) -> !w
// CHECK-NEXT:   %4 = "gadget.decode"(%3) : (!w) -> i32
// CHECK-NEXT:   "circuit.yield"(%4) : (i32) -> ()
// CHECK-NEXT: }) {sym_name = "f"
