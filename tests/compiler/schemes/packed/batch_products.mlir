// RUN: batch-products(width=lambda field: 2)
//
// Two layers of two products. Each layer is one product of packings that gives single sharings, and both use
// the one packing of %y0 and %y1.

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
// CHECK-NEXT:   %2, %3 = "gadget.mul"(%0, %1) : (!e2, !e2) -> (!e, !e)
// CHECK-NEXT:   %4 = "gadget.pack"(%2, %3) : (!e, !e) -> !e2
// CHECK-NEXT:   %5, %6 = "gadget.mul"(%4, %1) : (!e2, !e2) -> (!e, !e)
// CHECK-NEXT:   "circuit.yield"(%5, %6) : (!e, !e) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
