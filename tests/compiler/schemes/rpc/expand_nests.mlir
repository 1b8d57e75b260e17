// RUN: expand-nests(scheme=scheme("rpc:level=1"))
//
// A sum on three shares. The gadget becomes a function on bundles. The public shares start as 0, are added
// apart, and join share 0 at the end.

!w = !gadget.shared<i32, 1>
!s0 = !share.of<i32, 1>
!s1 = !share.of<i32, 2>
!s2 = !share.of<i32, 4>
!b = !bundle.of<i32, 3>

"circuit.func"() ({
^bb0(%x: !w, %y: !w):
  %z = "gadget.affine"(%x, %y) {map = "xor"} : (!w, !w) -> !w
  "circuit.yield"(%z) : (!w) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i32, array<i64>, 1, "out", 1>,
  #circuit.buffer<"x", i32, array<i64>, 1, "in", 1>,
  #circuit.buffer<"y", i32, array<i64>, 1, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !b, %b: !b):
// CHECK-NEXT:   %0, %1, %2 = "bundle.split"(%a) : (!b) -> (!s0, !s1, !s2)
// CHECK-NEXT:   %3, %4, %5 = "bundle.split"(%b) : (!b) -> (!s0, !s1, !s2)
// CHECK-NEXT:   "share.start"() {gadget = "rpc.add", length = 21} : () -> ()
// CHECK:        %24 = "share.xor"(%10, %19) : (!s0, !s0) -> !s0
// CHECK-NEXT:   %25 = "share.xor"(%13, %22) : (!s1, !s1) -> !s1
// CHECK-NEXT:   %26 = "share.xor"(%14, %23) : (!s2, !s2) -> !s2
// CHECK-NEXT:   %27 = "bundle.join"(%24, %25, %26) : (!s0, !s1, !s2) -> !b
// CHECK-NEXT:   "circuit.yield"(%27) : (!b) -> ()
// CHECK-NEXT: }) {sym_name = "f.rpc.add.1"}
// CHECK-NEXT: "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s0, %b: !s1, %c: !s2, %d: !s0, %e: !s1, %f: !s2):
// CHECK-NEXT:   %0 = "circuit.constant"() {amount = 0} : () -> i32
// CHECK-NEXT:   %1 = "bundle.join"(%a, %b, %c) : (!s0, !s1, !s2) -> !b
// CHECK-NEXT:   %2 = "circuit.constant"() {amount = 0} : () -> i32
// CHECK-NEXT:   %3 = "bundle.join"(%d, %e, %f) : (!s0, !s1, !s2) -> !b
// CHECK-NEXT:   %4 = "circuit.call"(%1, %3) {callee = @f.rpc.add.1} : (!b, !b) -> !b
// CHECK-NEXT:   %5 = "circuit.xor"(%0, %2) : (i32, i32) -> i32
// CHECK-NEXT:   %6, %7, %8 = "bundle.split"(%4) : (!b) -> (!s0, !s1, !s2)
// CHECK-NEXT:   %9 = "share.xor"(%6, %5) : (!s0, i32) -> !s0
// CHECK-NEXT:   "circuit.yield"(%9, %7, %8) : (!s0, !s1, !s2) -> ()
// CHECK-NEXT: }) {sym_name = "f"
