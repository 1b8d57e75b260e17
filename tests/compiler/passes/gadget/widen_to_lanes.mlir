// RUN: widen-to-lanes(lanes=2)
//
// Four turns with one product each become two turns with two.

!e = !gadget.shared<!circuit.gf<8, 283>, 1>

"circuit.func"() ({
^bb0(%k: !e, %x0: !e, %x1: !e, %x2: !e, %x3: !e):
  %y0, %y1, %y2, %y3 = "circuit.loop"(%x0, %x1, %x2, %x3) ({
  ^bb0(%x: !e):
    %y = "gadget.mul"(%x, %k) : (!e, !e) -> !e
    "circuit.yield"(%y) : (!e) -> ()
  }) {trips = 4, carries = 0} : (!e, !e, !e, !e) -> (!e, !e, !e, !e)
  "circuit.yield"(%y0, %y1, %y2, %y3) : (!e, !e, !e, !e) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !e, %b: !e, %c: !e, %d: !e, %e: !e):
// CHECK-NEXT:   %0, %1, %2, %3 = "circuit.loop"(%b, %d, %c, %e) ({
// CHECK-NEXT:   ^bb0(%f: !e, %g: !e):
// CHECK-NEXT:     %4 = "gadget.mul"(%f, %a) : (!e, !e) -> !e
// CHECK-NEXT:     %5 = "gadget.mul"(%g, %a) : (!e, !e) -> !e
// CHECK-NEXT:     "circuit.yield"(%4, %5) : (!e, !e) -> ()
// CHECK-NEXT:   }) {trips = 2, carries = 0} : (!e, !e, !e, !e) -> (!e, !e, !e, !e)
// CHECK-NEXT:   "circuit.yield"(%0, %2, %1, %3) : (!e, !e, !e, !e) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
