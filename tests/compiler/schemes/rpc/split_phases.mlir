// RUN: split-phases()
//
// The key belongs to the precomputation, since its buffer is `inout`. Its rotation is done ahead and kept in
// the context; the online kernel fetches that and adds the block.

!s0 = !share.of<i32, 1>

"circuit.func"() ({
^bb0(%key: !s0, %block: i32):
  %r = "share.rotl"(%key) {amount = 5} : (!s0) -> !s0
  %z = "share.xor"(%r, %block) : (!s0, i32) -> !s0
  "circuit.yield"(%z, %key) : (!s0, !s0) -> ()
}) {sym_name = "f", purpose = "export", interface = [
  #circuit.buffer<"result", i32, array<i64>, 1, "out", 1>,
  #circuit.buffer<"key", i32, array<i64>, 1, "inout", 1>,
  #circuit.buffer<"block", i32, array<i64>, 0, "in", 1>
]} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s0):
// CHECK-NEXT:   %0 = "share.rotl"(%a) {amount = 5} : (!s0) -> !s0
// CHECK-NEXT:   "bundle.keep"(%0) : (!s0) -> ()
// CHECK-NEXT:   "circuit.yield"(%a) : (!s0) -> ()
// CHECK-NEXT: }) {sym_name = "f", purpose = "precompute", interface = [#circuit.buffer<".context", i32, array<i64: 1>, 1, "out", 1>, #circuit.buffer<"key", i32, array<i64>, 1, "inout", 1>]}
// CHECK-NEXT: "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: i32):
// CHECK-NEXT:   %0 = "bundle.fetch"() : () -> !s0
// CHECK-NEXT:   %1 = "share.xor"(%0, %a) : (!s0, i32) -> !s0
// CHECK-NEXT:   "circuit.yield"(%1) : (!s0) -> ()
// CHECK-NEXT: }) {sym_name = "f.online", purpose = "export", interface = [#circuit.buffer<"result", i32, array<i64>, 1, "out", 1>, #circuit.buffer<".context", i32, array<i64: 1>, 1, "in", 1>, #circuit.buffer<"block", i32, array<i64>, 0, "in", 1>]}
