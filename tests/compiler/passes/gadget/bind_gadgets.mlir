// RUN: bind-gadgets(scheme=scheme("isw", 1))
//
// Each op learns its gadget, and what that claims.

!w = !gadget.shared<i32, 1>

"circuit.func"() ({
^bb0(%x: !w, %y: !w):
  %n = "gadget.affine"(%x) {map = "not"} : (!w) -> !w
  %z = "gadget.mul"(%n, %y) : (!w, !w) -> !w
  "circuit.yield"(%z) : (!w) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !w, %b: !w):
// CHECK-NEXT:   %0 = "gadget.affine"(%a) {map = "not", gadget = "isw.not", claims = ["ni", "pini"]} : (!w) -> !w
// CHECK-NEXT:   %1 = "gadget.mul"(%0, %b) {gadget = "isw.mul", claims = ["sni", "free-sni"]} : (!w, !w) -> !w
// CHECK-NEXT:   "circuit.yield"(%1) : (!w) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
