// RUN: fuse-conversions(scheme=scheme("ipm", 1))
//
// The cast of two bytes to a u16 becomes one mix. The sum of whole codewords stays, and so do the maps of bytes.

!b = !gadget.shared<i8, 1>
!w = !gadget.shared<i16, 1>

"circuit.func"() ({
^bb0(%x: !b, %y: !b, %z: !w):
  %turned = "gadget.affine"(%y) {map = "rotl", amount = 1} : (!b) -> !b
  %low = "gadget.affine"(%x) {map = "convert"} : (!b) -> !w
  %wide = "gadget.affine"(%turned) {map = "convert"} : (!b) -> !w
  %high = "gadget.affine"(%wide) {map = "shl", amount = 8} : (!w) -> !w
  %both = "gadget.affine"(%low, %high) {map = "xor"} : (!w, !w) -> !w
  %sum = "gadget.affine"(%z, %z) {map = "xor"} : (!w, !w) -> !w
  "circuit.yield"(%both, %sum) : (!w, !w) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !b, %b: !b, %c: !w):
// CHECK-NEXT:   %0 = "gadget.affine"(%b) {map = "rotl", amount = 1} : (!b) -> !b
// CHECK-NEXT:   %1 = "gadget.mix"(%a, %0) {terms = [array<i64: 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128>, array<i64: 0, 1, 0, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768>]} : (!b, !b) -> !w
// CHECK-NEXT:   %2 = "gadget.affine"(%c, %c) {map = "xor"} : (!w, !w) -> !w
// CHECK-NEXT:   "circuit.yield"(%1, %2) : (!w, !w) -> ()
// CHECK-NEXT: }) {sym_name = "f"} : () -> ()
