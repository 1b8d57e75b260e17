// RUN: switch-packings(width=lambda field: 2)
//
// Two layers of two products. The second layer takes the packed result of the first as it is, and only the
// last is unpacked, by a mix for each lane.

!e = !gadget.shared<!circuit.gf<8, 283>, 1>
!e2 = !gadget.shared<!circuit.gf<8, 283>, 2>

"circuit.func"() ({
^bb0(%x0: !e, %x1: !e, %y0: !e, %y1: !e):
  %p0 = "gadget.mul"(%x0, %y0) : (!e, !e) -> !e
  %p1 = "gadget.mul"(%x1, %y1) : (!e, !e) -> !e
  %q0 = "gadget.mul"(%p0, %y0) : (!e, !e) -> !e
  %q1 = "gadget.mul"(%p1, %y1) : (!e, !e) -> !e
  "circuit.yield"(%q0, %q1) : (!e, !e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e, %b: !e, %c: !e, %d: !e):
// CHECK-NEXT:   %0 = "gadget.pack"(%a, %b) : (!e, !e) -> !e2
// CHECK-NEXT:   %1 = "gadget.pack"(%c, %d) : (!e, !e) -> !e2
// CHECK-NEXT:   %2 = "gadget.mul"(%0, %1) : (!e2, !e2) -> !e2
// CHECK-NEXT:   %3 = "gadget.mul"(%2, %1) : (!e2, !e2) -> !e2
// CHECK-NEXT:   %4 = "gadget.mix"(%3) {terms = [array<i64: 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128>]} : (!e2) -> !e
// CHECK-NEXT:   %5 = "gadget.mix"(%3) {terms = [array<i64: 0, 0, 1, 1, 2, 4, 8, 16, 32, 64, 128>]} : (!e2) -> !e
// CHECK-NEXT:   "circuit.yield"(%4, %5) : (!e, !e) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
