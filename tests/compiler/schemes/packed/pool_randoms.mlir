// RUN: pool-randoms()
//
// Two random bytes come from one random word.

!mixed = !share.of<i32, 0>
!byte = !share.of<!circuit.gf<8, 283>, 0>

"circuit.func"() ({
  "share.start"() {gadget = "packed.mul", length = 2} : () -> ()
  %r = "share.random"() {cell = 0} : () -> !byte
  %t = "share.random"() {cell = 0} : () -> !byte
  "circuit.yield"(%r, %t) : (!byte, !byte) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT:   "share.start"() {gadget = "packed.mul", length = 8} : () -> ()
// CHECK-NEXT:   %0 = "share.random"() {cell = 0} : () -> !mixed
// CHECK-NEXT:   %1 = "circuit.constant"() {amount = 255} : () -> i32
// CHECK-NEXT:   %2 = "share.and"(%0, %1) : (!mixed, i32) -> !mixed
// CHECK-NEXT:   %3 = "share.convert"(%2) : (!mixed) -> !byte
// CHECK-NEXT:   %4 = "share.shr"(%0) {amount = 8} : (!mixed) -> !mixed
// CHECK-NEXT:   %5 = "circuit.constant"() {amount = 255} : () -> i32
// CHECK-NEXT:   %6 = "share.and"(%4, %5) : (!mixed, i32) -> !mixed
// CHECK-NEXT:   %7 = "share.convert"(%6) : (!mixed) -> !byte
// CHECK-NEXT:   "circuit.yield"(%3, %7) : (!byte, !byte) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
