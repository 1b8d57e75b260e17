// RUN: repair-packings(repacked=[site("q0", 1)], separated=[value("p0")])
//
// The second product gets a packing of its own, and %p0 gets masks of its own before anything reads it.

!e = !gadget.shared<!circuit.gf<8, 283>, 1>
!e2 = !gadget.shared<!circuit.gf<8, 283>, 2>

"circuit.func"() ({
^bb0(%x: !e2, %y0: !e, %y1: !e):
  %y = "gadget.pack"(%y0, %y1) : (!e, !e) -> !e2
  %p0, %p1 = "gadget.mul"(%x, %y) : (!e2, !e2) -> (!e, !e)
  %q0, %q1 = "gadget.mul"(%x, %y) : (!e2, !e2) -> (!e, !e)
  %sum = "gadget.affine"(%p0, %p1) {map = "xor"} : (!e, !e) -> !e
  "circuit.yield"(%sum, %q0, %q1) : (!e, !e, !e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e2, %b: !e, %c: !e):
// CHECK-NEXT:   %0 = "gadget.pack"(%b, %c) : (!e, !e) -> !e2
// CHECK-NEXT:   %1, %2 = "gadget.mul"(%a, %0) : (!e2, !e2) -> (!e, !e)
// CHECK-NEXT:   %3 = "gadget.separate"(%1) : (!e) -> !e
// CHECK-NEXT:   %4 = "gadget.pack"(%b, %c) : (!e, !e) -> !e2
// CHECK-NEXT:   %5, %6 = "gadget.mul"(%a, %4) : (!e2, !e2) -> (!e, !e)
// CHECK-NEXT:   %7 = "gadget.affine"(%3, %2) {map = "xor"} : (!e, !e) -> !e
// CHECK-NEXT:   "circuit.yield"(%7, %5, %6) : (!e, !e, !e) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
