// RUN: insert-copies()
//
// The joined bundle can be made where the caller wants it. The argument already has a place, so a routine
// copies it.

!s0 = !share.of<i32, 1>
!s1 = !share.of<i32, 2>
!b2 = !bundle.of<i32, 2>

"circuit.func"() ({
^bb0(%x: !b2, %y0: !s0, %y1: !s1):
  %y = "bundle.join"(%y0, %y1) : (!s0, !s1) -> !b2
  "circuit.yield"(%x, %y) : (!b2, !b2) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !b2):
// CHECK-NEXT:   %0, %1 = "bundle.split"(%a) : (!b2) -> (!s0, !s1)
// CHECK-NEXT:   %2 = "bundle.join"(%0, %1) : (!s0, !s1) -> !b2
// CHECK-NEXT:   "circuit.yield"(%2) : (!b2) -> ()
// CHECK-NEXT: }) {sym_name = "f.move.1"}
// CHECK-NEXT: "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !b2, %b: !s0, %c: !s1):
// CHECK-NEXT:   %0 = "bundle.join"(%b, %c) : (!s0, !s1) -> !b2
// CHECK-NEXT:   %1 = "circuit.call"(%a) {callee = @f.move.1} : (!b2) -> !b2
// CHECK-NEXT:   "circuit.yield"(%1, %0) : (!b2, !b2) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
