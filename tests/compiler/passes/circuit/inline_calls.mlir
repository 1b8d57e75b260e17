// RUN: inline-calls()
//
// With no budget, `once` is inlined and `twice` keeps its calls.

!s = !circuit.secret<i32>

"circuit.func"() ({
^bb0(%x: !s):
  %y = "circuit.not"(%x) : (!s) -> !s
  "circuit.yield"(%y) : (!s) -> ()
}) {sym_name = "once"} : () -> ()
"circuit.func"() ({
^bb0(%x: !s):
  %y = "circuit.rotl"(%x) {amount = 1} : (!s) -> !s
  "circuit.yield"(%y) : (!s) -> ()
}) {sym_name = "twice"} : () -> ()
"circuit.func"() ({
^bb0(%x: !s):
  %p = "circuit.call"(%x) {callee = @once} : (!s) -> !s
  %q = "circuit.call"(%p) {callee = @twice} : (!s) -> !s
  %r = "circuit.call"(%q) {callee = @twice} : (!s) -> !s
  "circuit.yield"(%r) : (!s) -> ()
}) {sym_name = "f"} : () -> ()

// After the pass, with the arguments lettered and the results numbered:
// CHECK:      "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s):
// CHECK-NEXT:   %0 = "circuit.rotl"(%a) {amount = 1} : (!s) -> !s
// CHECK-NEXT:   "circuit.yield"(%0) : (!s) -> ()
// CHECK-NEXT: }) {sym_name = "twice"}
// CHECK-NEXT: "circuit.func"() ({
// CHECK-NEXT: ^bb0(%a: !s):
// CHECK-NEXT:   %0 = "circuit.not"(%a) : (!s) -> !s
// CHECK-NEXT:   %1 = "circuit.call"(%0) {callee = @twice} : (!s) -> !s
// CHECK-NEXT:   %2 = "circuit.call"(%1) {callee = @twice} : (!s) -> !s
// CHECK-NEXT:   "circuit.yield"(%2) : (!s) -> ()
// CHECK-NEXT: }) {sym_name = "f"}
