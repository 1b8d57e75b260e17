// RUN: place-draws()
//
// A hundred turns that take one word each are too small to draw for themselves, so one draw serves the loop
// and the gadget after it. That gadget also has a lot of its own, which is drawn just before it.

!s0 = !share.of<i32, 1>

"circuit.func"() ({
^bb0(%x: !s0):
  %y = "circuit.loop"(%x) ({
  ^bb0(%carry: !s0):
    "share.start"() {gadget = "isw.refresh", length = 2} : () -> ()
    %r = "share.random"() {cell = 0} : () -> !s0
    %next = "share.xor"(%carry, %r) : (!s0, !s0) -> !s0
    "circuit.yield"(%next) : (!s0) -> ()
  }) {trips = 100, carries = 1} : (!s0) -> !s0
  "share.start"() {gadget = "isw.refresh", length = 4} : () -> ()
  %t = "share.random"() {cell = 0} : () -> !s0
  %w = "share.xor"(%y, %t) : (!s0, !s0) -> !s0
  %own = "share.random"() {cell = 0, lot = -1000000} : () -> !s0
  %z = "share.xor"(%w, %own) : (!s0, !s0) -> !s0
  "circuit.yield"(%z) : (!s0) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s0):
// CHECK-NEXT:   "share.draw"() {words = 101} : () -> ()
// CHECK-NEXT:   %0 = "circuit.loop"(%a) ({
// CHECK-NEXT:   ^bb0(%b: !s0):
// CHECK-NEXT:     "share.start"() {gadget = "isw.refresh", length = 2} : () -> ()
// CHECK-NEXT:     %1 = "share.random"() {cell = 0} : () -> !s0
// CHECK-NEXT:     %2 = "share.xor"(%b, %1) : (!s0, !s0) -> !s0
// CHECK-NEXT:     "circuit.yield"(%2) : (!s0) -> ()
// CHECK-NEXT:   }) {trips = 100, carries = 1} : (!s0) -> !s0
// CHECK-NEXT:   "share.draw"() {words = 1, lot = -1000000} : () -> ()
// CHECK-NEXT:   "share.start"() {gadget = "isw.refresh", length = 4} : () -> ()
// CHECK-NEXT:   %3 = "share.random"() {cell = 0} : () -> !s0
// CHECK-NEXT:   %4 = "share.xor"(%0, %3) : (!s0, !s0) -> !s0
// CHECK-NEXT:   %5 = "share.random"() {cell = 0, lot = -1000000} : () -> !s0
// CHECK-NEXT:   %6 = "share.xor"(%4, %5) : (!s0, !s0) -> !s0
// CHECK-NEXT:   "circuit.yield"(%6) : (!s0) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
