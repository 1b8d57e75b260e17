// RUN: place-refreshes(placements=[Placement((site("p", 1), site("q", 1)), "why")])
//
// One refresh serves both sites. The other readers of %x keep the old sharing.

!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%x: !w, %y: !w):
  %p = "gadget.mul"(%x, %x) : (!w, !w) -> !w
  %q = "gadget.mul"(%y, %x) : (!w, !w) -> !w
  "circuit.yield"(%p, %q, %x) : (!w, !w, !w) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w):
// CHECK-NEXT:   %0 = "gadget.refresh"(%a) {reason = "why"} : (!w) -> !w
// CHECK-NEXT:   %1 = "gadget.mul"(%a, %0) : (!w, !w) -> !w
// CHECK-NEXT:   %2 = "gadget.mul"(%b, %0) : (!w, !w) -> !w
// CHECK-NEXT:   "circuit.yield"(%1, %2, %a) : (!w, !w, !w) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
