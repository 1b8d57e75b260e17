// RUN: copy-fan-out()
//
// %x has three readers, and so two copies. Every turn of the loop reads %k, which therefore becomes a carry
// that each turn copies.

!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%x: !w, %k: !w):
  %p = "gadget.mul"(%x, %x) : (!w, !w) -> !w
  %q = "circuit.loop"(%p) ({
  ^bb0(%carry: !w):
    %next = "gadget.mul"(%carry, %k) : (!w, !w) -> !w
    "circuit.yield"(%next) : (!w) -> ()
  }) {trips = 3, carries = 1} : (!w) -> !w
  "circuit.yield"(%q, %x) : (!w, !w) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w):
// CHECK-NEXT:   %0, %1 = "gadget.copy"(%a) : (!w) -> (!w, !w)
// CHECK-NEXT:   %2, %3 = "gadget.copy"(%1) : (!w) -> (!w, !w)
// CHECK-NEXT:   %4 = "gadget.mul"(%0, %2) : (!w, !w) -> !w
// CHECK-NEXT:   %5, %6 = "circuit.loop"(%4, %b) ({
// CHECK-NEXT:   ^bb0(%c: !w, %d: !w):
// CHECK-NEXT:     %7, %8 = "gadget.copy"(%d) : (!w) -> (!w, !w)
// CHECK-NEXT:     %9 = "gadget.mul"(%c, %7) : (!w, !w) -> !w
// CHECK-NEXT:     "circuit.yield"(%9, %8) : (!w, !w) -> ()
// CHECK-NEXT:   }) {trips = 3, carries = 2} : (!w, !w) -> (!w, !w)
// CHECK-NEXT:   "circuit.yield"(%5, %3) : (!w, !w) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
